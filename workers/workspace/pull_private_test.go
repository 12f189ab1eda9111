package workspace

import (
	"strings"
	"testing"
)

func TestAnUndoPutsNoneOfTheUsersLinesOnTheBranch(t *testing.T) {
	t.Parallel()
	const rest = "\n2\n3\n4\n5\n6\n7\n8\n"
	const swept, later = "list=one" + rest + "9\n", "list=one\n2\n3\n4\nfive\n6\n7\n8\n"
	for name, c := range map[string]struct {
		meanwhile, undone, want string
		work                    []string
		pulled                  bool
	}{
		"put back as committed": {work: []string{"list=1" + rest + "9\n|a=1"}, undone: "1" + rest, want: "1 5 9"},
		"pulled before":         {work: []string{"a=1", swept}, pulled: true, undone: "1" + rest, want: "1 5 9"},
		"under a later turn": {
			work: []string{swept, later + "9\n"}, undone: "1\n2\n3\n4\nfive\n6\n7\n8\n", want: "1 five 9",
		},
		"committed since": {meanwhile: "git commit -qam mine", work: []string{swept}, undone: "1" + rest, want: "1 5 mine"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepository(t, "seq 9 > list; git init -q -b main; git add .; git commit -qm 1; (seq 8; echo mine) > list")
			b := p.branchOf(c.work...)
			b.Follows = "main"
			p.sh(c.meanwhile)
			if c.pulled {
				b.Squash = true
				p.pull(b)
			}
			b.add(p.change(b.Head, "list="+c.undone+"mine\n")).Undoes = true
			p.pull(b)
			p.same("lines", p.sh("echo $(git show loopx/g:list | sed -n '1p;5p;$p')"), c.want)
		})
	}
}

func TestAnUndoKeepsWhatTheUserHasCommittedSince(t *testing.T) {
	t.Parallel()
	const rest = "\n2\n3\n4\nfive\n6\n7\n8\nmine\n"
	for name, byHand := range map[string]bool{"work committed by hand": true, "by goal commit": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepository(t, "seq 9 > list; git init -q -b main; git add .; git commit -qm 1; (seq 8; echo mine) > list")
			b := p.branchOf("list=1"+rest, "list=one"+rest)
			b.Follows = "main"
			p.sh("printf 'one" + rest + "' > list")
			if !byHand {
				orPanic(p.Commit(t.Context(), b, false))
			}
			p.sh("git commit -qam mine")
			b.add(b.Steps[1].Work.From).Undoes = true
			p.pull(b)
			p.same("lines", p.sh("echo $(git show loopx/g:list | sed -n '1p;5p;$p')"), "1 five mine")
		})
	}
}

func TestWorkReplacesNoFolderOfTheUsers(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject)
	b := p.branchOf("docs=work")
	p.sh("mkdir docs; echo mine > docs/a; git add .; git commit -qm mine")
	_, err := p.Commit(t.Context(), b, true)
	p.same("the user's file", p.sh("git ls-tree -r --name-only main docs; cat docs/a || true"), "docs/a\nmine")
	p.refused(err, "conflicts with your newer commits")

	p.sh("git reset -q --hard main~; rm -r src")
	_, err = p.Pull(t.Context(), p.branchOf("src=work"))
	p.refused(err, `uncommitted changes to "src/a.txt", "src/b.txt"`)
}

func TestNoFilterRunsWhatATurnWrote(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+`echo 'src/* filter=x' > .gitattributes; echo cat > tidy.sh
		git add .; git commit -qm filter; git config filter.x.clean 'sh ./tidy.sh'`)
	const script = "touch ../ran; cat"
	b := p.branchOf("tidy.sh=" + script + "|src/a.txt=2")
	_, err := p.Commit(t.Context(), b, true)
	p.ok(err)
	p.same("it ran for a commit", p.sh("ls ../ran 2>/dev/null || true"), "")

	p.sh("git update-ref HEAD HEAD~") // as write-back leaves the directory
	_, err = p.Pull(t.Context(), b)
	p.same("it ran for a pull", p.sh("ls ../ran 2>/dev/null || true"), "")
	p.refused(err, `would run "tidy.sh" unconfined`)
}

func TestAFiltersScriptIsKnownByItsName(t *testing.T) {
	t.Parallel()
	p := &project{t: t}
	p.same("a module", namesFile(`"/usr/bin/python3" -m nbstripout`, "nbstripout/__main__.py"), true)
	p.same("a path", namesFile(`"$(git rev-parse --show-toplevel)/bin/tidy" %f`, "bin/tidy"), true)
	p.same("part of a word", namesFile("git-crypt clean", "crypt"), false)
}

func TestAnUndoPutsNoEditedUntrackedFileOnTheBranch(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+"printf private > notes")
	b := p.branchOf("notes=private too|a=1", "-notes")
	b.add(b.Steps[1].Work.From).Undoes = true
	_, err := p.Pull(t.Context(), b)
	p.ok(err)
	p.same("against the user's commit", p.sh("git diff --name-only main loopx/g"), "a")
}

func TestOnlyARealTrailerMarksACommit(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject)
	b := p.branchOf("a=1", "b=1")
	part := b
	part.Steps = []Step{b.Steps[0]}
	part.Steps[0].Text = "Work\n\n\u00a0Loopx-Log-Hash: " + string(b.Steps[1].Hash)
	p.pull(part)
	p.same("delivered", Delivered(t.Context(), p.Project, b.Steps), false)
}

func TestWhatAFilterLeavesOutDoesNotTravel(t *testing.T) {
	t.Parallel()
	p := newRepository(t, `git init -q -b main; echo 'cfg filter=x' > .gitattributes
		git config filter.x.clean 'sed /private/d'; printf 'shared\nprivate\n' > cfg; git add .; git commit -qm first`)
	b := p.branchOf("a=1")
	work := orPanic(p.Isolate(t.Context(), b, p.pull(b).Head))
	p.same("private lines", strings.Count(p.files(work.From)+p.files(work.To), "private"), 0)
}

package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"loopx/events"
	"loopx/workers/privacy"
)

const (
	committedProject = `mkdir src; echo a > src/a.txt; echo b > src/b.txt; echo check > check.sh
		git init -q -b main; git add -A; git commit -qm first
		`
	identity        = "git config user.name Ada; git config user.email ada@example.invalid; git config commit.gpgSign false"
	usersState      = "git status --porcelain; git rev-parse main; git ls-files -v --stage"
	changesOnBranch = `git fsck --strict --no-dangling
		git log --reverse --format=%s --name-status main..loopx/g | grep .`
)

// newRepository is newProject, for a script that makes a repository in which commits are to be made.
func newRepository(t testing.TB, script string) *project {
	t.Helper()
	return newProject(t, script+"\n"+identity)
}

// branchOf returns a branch that starts from the directory, with a step for each change.
func (p *project) branchOf(changes ...string) Branch {
	parent := p.sh("git rev-parse -q --verify HEAD 2>/dev/null || true")
	b := Branch{Name: "loopx/g", Title: "All of it", Parent: parent, Seen: parent, Head: p.look()}
	for _, change := range changes {
		b.add(p.change(b.Head, strings.Split(change, "|")...))
	}
	return b
}

// add moves the head by a step.
func (b *Branch) add(tree events.Tree) *Step {
	hash := events.DigestOf(fmt.Append(nil, len(b.Steps), tree.ID))
	b.Steps = append(b.Steps, Step{Work: events.Span{From: b.Head, To: tree}, Text: "Work", Hash: hash, Time: 2e15})
	b.Head = tree
	return &b.Steps[len(b.Steps)-1]
}

// sync merges a ref onto the head, and adds the step for that.
func (p *project) sync(b *Branch, ref string) events.Tree {
	p.t.Helper()
	incoming, commit, err := p.ImportCommit(p.t.Context(), b.Seen, ref, b.Head)
	p.ok(err)
	merged := orPanic(p.Merge(p.t.Context(), b.Head, incoming))
	p.same("conflicts", merged.Conflicts, "[]")
	b.add(merged.Base).Merged = commit
	b.Seen = commit
	return merged.Base
}

func always(*Need) bool { return true }

func (p *project) pull(b Branch) Pulled { return orPanic(p.Pull(p.t.Context(), b)) }

func (p *project) at(dir string) *project {
	return &project{Open(Source{Home: p.Home, GoalID: "g", Project: filepath.Join(p.Project, dir)}), p.t}
}

func TestPull(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+"echo dirty > src/b.txt; git add src; echo key > id_rsa; chmod 600 src/a.txt")
	b := p.branchOf("src/a.txt=2", "-check.sh")
	before := p.sh(usersState)
	part := b
	part.Steps = b.Steps[:1]
	p.same("first pull", p.pull(part).Added, 1)
	pulled := p.at(".").pull(b)
	p.same("second pull", pulled, Pulled{"loopx/g", p.sh("git rev-parse loopx/g"), 1, nil})
	p.same("third pull", p.pull(b).Added, 0)
	p.same("log", p.sh(changesOnBranch), "Work\nM\tsrc/a.txt\nWork\nD\tcheck.sh")
	p.same("commit", p.sh("git log -1 --format='%at %(trailers)' loopx/g"),
		"2000000000 Loopx-Goal: g\nLoopx-Log-Hash: "+b.Steps[1].Hash)
	p.same("the user's state", p.sh(usersState), before)

	p.sh("git branch -f loopx/g loopx/g~1; git worktree add -q ../other loopx/g")
	_, err := p.Pull(t.Context(), b)
	p.refused(err, "is checked out")
	p.sh("git -C ../other commit -q --allow-empty -m mine; git worktree remove ../other")
	_, err = p.Pull(t.Context(), b)
	p.refused(err, "git branch -m")
	b.Name = "a..b"
	_, err = p.Pull(t.Context(), b)
	p.refused(err, "cannot name a branch")
}

func TestPullNeedsARepository(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo 1 > a; echo mine > notes")
	b := p.branchOf("a=2", "new=1")
	_, err := p.Pull(t.Context(), b)
	p.refused(err, "git init")
	p.sh("git init -q;" + identity)
	_, err = p.Pull(t.Context(), b)
	p.refused(err, `builds on your uncommitted changes to "a"`)
	b.Consent = always
	p.same("added", p.pull(b).Added, 3)
	p.same("content", p.sh("git fsck --no-dangling 2>/dev/null; git ls-tree --name-only loopx/g; git show loopx/g:a"),
		"a\nnew\n2")
}

func TestPullLeavesOutTheUsersLines(t *testing.T) {
	t.Parallel()
	const nine = `seq 9 > list; git init -q -b main; git add .; git commit -qm first
		`
	const one, two = "list=one\n2\n3\n4\n5\n6\n7\n8\nmine\n", "list=two\n2\n3\n4\n5\n6\n7\n8\nmine\n"
	for name, c := range map[string]struct{ before, meanwhile, want, added string }{
		"uncommitted":            {"", "", "two 9", "2"},
		"assumed unchanged":      {"git update-index --assume-unchanged list", "", "two 9", "2"},
		"their edit committed":   {"", "git commit -qam mine", "two mine", "2"},
		"some work committed":    {"", "sed -i.old s/^1/one/ list; git commit -qam some", "two mine", "1"},
		"all work committed":     {"", "sed -i.old s/^1/two/ list; git commit -qam all", "two mine", "0"},
		"a conflicting commit":   {"", "sed -i.old s/^1/other/ list; git commit -qam other", "two 9", "2"},
		"another branch entered": {"", "git checkout -qb other; git commit -qam mine", "two 9", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepository(t, nine+c.before+"\n(seq 8; echo mine) > list")
			b := p.branchOf(one, two)
			b.Follows = "main"
			p.sh(c.meanwhile)
			p.same("added", p.pull(b).Added, c.added)
			p.same("first and last line", p.sh("echo $(git show loopx/g:list | sed -n '1p;$p')"), c.want)
		})
	}
}

func TestPullAsksBeforeItMovesAnUntrackedFile(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+"printf private > notes")
	_, err := p.Pull(t.Context(), p.branchOf("-notes|docs/ideas=private"))
	p.refused(err, `uncommitted changes to "docs/ideas"`)
}

func TestAnUndoPutsNoUntrackedFileOnTheBranch(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+"printf private > notes")
	b := p.branchOf("made=1", "-notes|-made|-check.sh")
	p.pull(b)
	b.add(b.Steps[1].Work.From).Undoes = true
	p.pull(b)
	p.same("against the user's commit", p.sh("git diff --name-status main loopx/g"), "A\tmade")
}

func TestPullFindsTheFilesThatTheCheckNeeds(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+"for f in a b c d e f g; do echo $f > $f.new; done; echo hunter2-value > f.new")
	b := p.branchOf("work=1")
	b.Passed = []events.Tree{b.Head}
	b.Secrets = []privacy.Secret{{Value: "hunter2-value"}}
	runs := 0
	b.Check = func(_ context.Context, tree events.Tree) (Checked, error) {
		runs++
		has := p.files(tree)
		if !strings.Contains(has, "b.new") || !strings.Contains(has, "f.new") {
			return Checked{Output: "no"}, nil
		}
		b.Passed = append(b.Passed, tree)
		return Checked{Passed: true}, nil
	}
	_, err := p.Pull(t.Context(), b)
	p.refused(err, `fails on the goal's work without your uncommitted changes to "b.new", "f.new" ("f.new" may hold`)
	p.same("branches", p.sh("git branch --list 'loopx/*'"), "")

	p.sh("git add b.new f.new; git commit -qm needed")
	b.Follows = "main"
	runs = 0
	p.same("added", p.pull(b).Added, 1)
	p.same("runs on a tree that has passed", runs, 0)

	b.add(p.change(b.Head, "-b.new"))
	_, err = p.Pull(t.Context(), b)
	p.same("work that fails anyhow", errors.Is(err, ErrCheckFails), true)
}

func TestSquashedWorkCountsAsDelivered(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject)
	b := p.branchOf("a=1", "b=1", "c=1")
	b.Name = "feature"
	b.Squash = true
	p.same("added", p.pull(b).Added, 1)
	p.same("delivered", Delivered(t.Context(), p.Project, b.Steps), true)
	b.add(p.change(b.Head, "d=1"))
	p.same("with more work", Delivered(t.Context(), p.Project, b.Steps), false)
	p.pull(b)
	p.same("log", p.sh("git log --format=%s feature"), "Work\nAll of it\nfirst")
	p.sh("git merge -q --squash feature >/dev/null; git commit -q --no-edit; git branch -qD feature")
	p.same("after git's own squash", Delivered(t.Context(), p.Project, b.Steps), true)
}

func TestPullRefusesABranchOfAnEarlierBuild(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+`echo private > notes; git add notes
		git branch loopx/g $(GIT_AUTHOR_EMAIL=loopx@localhost git commit-tree -p main -m Start $(git write-tree))`)
	_, err := p.Pull(t.Context(), p.branchOf("a=1"))
	p.refused(err, "an earlier loopx wrote branch loopx/g")
}

func TestPullFollowsAttributes(t *testing.T) {
	t.Parallel()
	p := newRepository(t, `printf 'a\r\n' > dos; git init -q -b main; git add dos
		printf 'vault filter=x\nid ident\nwide working-tree-encoding=UTF-16LE\n' > .gitattributes
		echo 'tr a-z A-Z' > up.sh; git config filter.x.clean 'sh ./up.sh'; git config filter.x.smudge 'tr A-Z a-z'
		echo plain > vault; touch huge
		git init -q sub; (cd sub; touch in; git add in; git commit -qm sub); git add -A 2>/dev/null
		git config core.autocrlf true; printf 'a\r\n' | tee one > two; git add one two; git commit -qm first
		git config core.fileMode false; chmod +x two; dd if=/dev/null of=huge bs=1 seek=200000000`)
	b := p.branchOf("one=a\r\nb\r\n", "one=a\r\nc\r\n|dos=a\r\nb\r\n", "vault=more\n|up.sh=cat",
		"id=$Id: 12 $\n|wide=h\x00i\x00")
	b.Check = func(context.Context, events.Tree) (Checked, error) { return Checked{Output: "it ran"}, nil }
	b.Passed = []events.Tree{b.Head}
	p.pull(b)
	p.same("files", p.sh("echo $(git diff --name-only main loopx/g)"), "dos id one up.sh vault wide")
	p.same("bytes", p.sh("for f in one dos vault id wide; do git cat-file blob loopx/g:$f; done"),
		"a\nc\na\r\nb\r\nMORE\n$Id$\nhi")
	_, err := p.Pull(t.Context(), p.branchOf("sub/in=more").named("other"))
	p.refused(err, "submodule")

	p.sh("echo mine > vault; echo mine > sub/in")
	b = p.branchOf("new=1").named("checked")
	b.Check = func(_ context.Context, tree events.Tree) (Checked, error) {
		has := p.files(tree)
		return Checked{Passed: strings.Contains(has, "vault=plain") && !strings.Contains(has, "mine"), Output: has}, nil
	}
	p.pull(b)
}

func (b Branch) named(name string) Branch {
	b.Name = name
	return b
}

func TestPullOfSnapshots(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject)
	b := p.branchOf()
	files := p.change(b.Head, "-check.sh", "x.log=1")
	worked := p.change(files, "src/a.txt=2", "mine=1")
	b.Head = p.snapshot(files, "check.sh")
	edits := events.Span{From: b.Head, To: p.snapshot(p.change(files, "mine=1"), "check.sh")}
	b.add(p.snapshot(worked, "check.sh")).Theirs = []events.Span{edits}
	b.add(p.snapshot(p.change(worked, "x.log=2"), "check.sh"))
	b.add(edits.To).Text = "Undo"
	p.pull(b)
	p.same("log", p.sh(changesOnBranch), "Work\nM\tsrc/a.txt\nUndo\nM\tsrc/a.txt")
	p.same("delivered", Delivered(t.Context(), p.Project, b.Steps), true)
}

func TestSyncBringsTheFileThatTheWorkNeeds(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+"seq 9 > list")
	b := p.branchOf("list=one\n2\n3\n4\n5\n6\n7\n8\n9\n")
	_, err := p.Pull(t.Context(), b)
	p.refused(err, `"list"`)
	p.sh("git add list; git commit -qm list")
	b.add(b.Head).Merged = p.sh("git rev-parse main")
	p.pull(b)
	p.same("against the user's commit", p.sh("git diff --numstat main...loopx/g"), "1\t1\tlist")
}

func TestCommitLeavesOtherEditsAsTheyAre(t *testing.T) {
	t.Parallel()
	p := newRepository(t, `seq 9 | tee list hidden > assumed; echo old > gone; git init -q -b main
		git add .; git commit -qm first
		git update-index --skip-worktree hidden; git update-index --assume-unchanged assumed
		(seq 8; echo staged) > list; git add list; sed -i.old s/5/unstaged/ list hidden assumed; rm *.old; echo a > notes`)
	const rest = "=one\n2\n3\n4\nunstaged\n6\n7\n8\n"
	b := p.branchOf("list"+rest+"staged\n|hidden"+rest+"9\n|assumed"+rest+"9\n", "new=1|-gone")
	const state = `git status --porcelain; git ls-files -v; git diff -U0 | grep '^+[a-z]'
		git diff --cached -U0 | grep '^+[a-z]'; head -qn1 list hidden new`
	const want = "MM list\n?? notes\nh assumed\nS hidden\nH list\nH new\n+unstaged\n+staged\none\none\n1"

	p.sh("git rev-parse HEAD > .git/MERGE_HEAD")
	_, err := p.Commit(t.Context(), b, true)
	p.refused(err, "middle of a merge")
	// What a crash before the last step leaves.
	p.sh("rm .git/MERGE_HEAD; touch .git/refs/heads/main.lock")
	_, err = p.Commit(t.Context(), b, true)
	p.refused(err, "main.lock")
	p.sh("rm .git/refs/heads/main.lock")

	for _, added := range []int{2, 0} {
		p.same("added", orPanic(p.Commit(t.Context(), b, true)).Added, added)
		p.same("the user's state", p.sh(state), want)
	}
	p.same("committed", p.sh("git fsck --strict --no-dangling; echo $(git show main:list main:hidden)"),
		"one 2 3 4 5 6 7 8 9 one 2 3 4 5 6 7 8 9")
}

func TestCommitOverwritesNothing(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject)
	b := p.branchOf("src/a.txt=work|new=1")
	p.sh("echo mine > src/a.txt")
	before := p.sh(usersState)
	_, err := p.Commit(t.Context(), b, true)
	p.refused(err, `"src/a.txt" are in the way`)
	p.same("the user's state", p.sh(usersState), before)
	p.sh("git commit -qam mine")
	_, err = p.Commit(t.Context(), b, true)
	p.refused(err, "conflicts with your newer commits")
}

func TestAModelsTextStaysText(t *testing.T) {
	t.Parallel()
	p := &project{t: t}
	for text, want := range map[string]string{
		"fix: keep my-pkg: as is\n\nWhy: so":  "fix: keep my-pkg: as is\n\nWhy: so",
		"":                                    "Apply the goal's work",
		"Loopx-Log-Hash: 12":                  "> Loopx-Log-Hash: 12",
		"A\x1b[2J\n\nSigned-off-by: X\n---":   "A [2J\n\n> Signed-off-by: X\n> ---",
		"Fix #1 [skip ci]":                    "see #1 (skip ci)",
		"A\n\nCloses:\na/b#2":                 "A\n\nsee a/b#2",
		"resolved https://x.example/issues/3": "see https://x.example/issues/3",
	} {
		p.same("message", message("g", text, nil), want+"\n\nLoopx-Goal: g\n")
	}
}

func TestSyncAndPullInASubfolder(t *testing.T) {
	t.Parallel()
	p := newRepository(t, committedProject+`git config core.autocrlf true
		printf '1\r\n2\r\n3\r\n4\r\n' > src/a.txt; git commit -qam lines`).at("src")
	b := p.branchOf("a.txt=1\r\n2\r\n3\r\n4\r\n5\r\n")
	_, _, err := p.ImportCommit(t.Context(), b.Parent, "main~1", b.Steps[0].Work.From)
	p.same("an old commit", errors.Is(err, ErrUpToDate), true)
	_, _, err = p.ImportCommit(t.Context(), b.Parent, "--nothing", b.Steps[0].Work.From)
	p.same("a bad ref", errors.Is(err, ErrBadRef), true)

	p.sh(`printf '0\r\n2\r\n3\r\n4\r\n' > a.txt; echo c > c; rm b.txt; echo new > ../check.sh
		git add -A; git commit -qm user`)
	p.same("merged", p.files(p.sync(&b, "main")), "a.txt=0\r\n2\r\n3\r\n4\r\n5\r\n c=c\n")
	p.same("added", p.pull(b).Added, 2)
	p.sh("git fsck --strict --no-dangling")
	p.same("second parent", p.sh("git rev-parse loopx/g^2"), p.sh("git rev-parse main"))
	p.same("against the user's commit", p.sh("git diff --numstat main loopx/g"), "1\t0\tsrc/a.txt")
}

func TestSyncInASparsePartialClone(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q -b main origin; cd origin; git config uploadpack.allowFilter true
		mkdir -p in/deep out; for f in top in/a in/deep/b out/c out/d; do printf $f > $f; done
		git add -A; git commit -qm first
		git clone -q --filter=blob:none --sparse "file://$PWD" ../clone
		git -C ../clone sparse-checkout set in`).at("clone")
	p.sh(identity)
	b := p.branchOf("in/a=work")
	p.sh(`cd ../origin; printf 1 > in/deep/b; printf 2 > out/c; printf 3 > out/new; printf 4 > top; rm out/d
		git add -A; git commit -qm second; git -C ../clone fetch -q; mv ../origin ../away`)
	_, _, err := p.ImportCommit(t.Context(), b.Parent, "origin/main", b.Steps[0].Work.From)
	p.refused(err, "partial clone")
	p.sh("mv ../away ../origin")
	p.same("merged", p.files(p.sync(&b, "origin/main")), "in/a=work in/deep/b=1 top=4")
	p.pull(b)
	p.same("against the user's commit", p.sh("git diff --no-renames --name-status origin/main loopx/g"), "M\tin/a")
}

func TestSyncWithASubmoduleAndLFS(t *testing.T) {
	t.Parallel()
	// Git LFS need not be installed: lfs does what its filter does.
	const lfs = `lfs() {
			oid=$(printf %064d $1); dir=.git/lfs/objects/00/00; mkdir -p $dir; printf "large $1" > $dir/$oid
			printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 7\n' $oid > big
			git add big sub 2>/dev/null; git commit -qm $1; cp $dir/$oid big
		}
		`
	p := newRepository(t, lfs+`git init -q -b main; printf 'big filter=lfs' > .gitattributes; git add .
		git init -q sub; (cd sub; printf 1 > in; git add in; git commit -qm 1); lfs 1`)
	b := p.branchOf("a=work")
	p.sh(lfs + "(cd sub; printf 2 > in; git commit -qam 2); lfs 2")
	p.sh(`git config filter.lfs.clean \
		'printf "version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 7\n" $(cut -c7)'`)
	p.same("merged", p.files(p.sync(&b, "main")), ".gitattributes=big filter=lfs a=work big=large 2 sub/in=2")
	p.pull(b)
	p.same("against the user's commit", p.sh("git diff --name-status main loopx/g"), "A\ta")

	p.sh("rm -r .git/lfs")
	_, _, err := p.ImportCommit(t.Context(), b.Parent, "main", b.Steps[0].Work.From)
	p.refused(err, "git lfs fetch")
}

func TestCheckPortable(t *testing.T) {
	t.Parallel()
	const huge = "dd if=/dev/null of=huge bs=1 seek=200000000"
	const submodule = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub"
	for script, words := range map[string]string{
		committedProject + "git init -q lib; touch lib/a":                   `nested repository ("lib")`,
		committedProject + submodule:                                        `submodule ("sub")`,
		committedProject + "echo 'a.txt filter=lfs' > .gitattributes":       `Git LFS ("src/a.txt")`,
		committedProject + "echo 'a.txt filter=git-crypt' > .gitattributes": `encrypted ("src/a.txt")`,
		committedProject + huge:                                             `100 MiB ("huge")`,
		huge:                                                                `100 MiB ("huge")`,
	} {
		p := newProject(t, script)
		err := p.CheckPortable(t.Context(), p.look())
		p.refused(err, words)
		p.refused(err, "`loopx run`")
	}
	p := newProject(t, committedProject+"echo huge > .gitignore; "+huge)
	p.ok(p.CheckPortable(t.Context(), p.look()))
}

// BenchmarkPull writes a new branch. Each step changes one file.
func BenchmarkPull(b *testing.B) {
	for name, c := range map[string]struct {
		files, steps int
		attributes   string
	}{
		"10000 files": {10_000, 3, ""}, "200 turns": {100, 200, ""}, "200 turns, text=auto": {100, 200, "* text=auto"},
	} {
		b.Run(name, func(b *testing.B) {
			p := newRepository(b, fmt.Sprintf(`for i in $(seq %d); do mkdir $i; for j in $(seq 100); do echo $i $j > $i/$j; done
				done; echo '%s' > .gitattributes; git init -q -b main; git add .; git commit -qm first`, c.files/100, c.attributes))
			var changes []string
			for i := range c.steps {
				changes = append(changes, fmt.Sprintf("1/%d=%d", i%100+1, i))
			}
			branch := p.branchOf(changes...)
			for i := 0; b.Loop(); i++ {
				p.pull(branch.named(fmt.Sprint("pulled-", i)))
			}
		})
	}
}

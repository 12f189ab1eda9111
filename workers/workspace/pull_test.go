package workspace

import (
	"errors"
	"path/filepath"
	"testing"

	"loopx/events"
)

// branchOf runs turns in place, and returns the branch that holds them.
func (f *fixture) branchOf(turns ...string) Branch {
	b := Branch{Name: "loopx/g", Parent: HeadCommit(f.t.Context(), f.project), Start: must(f.Snapshot(f.t.Context(), Rules{})), StartTime: 1e15}
	for _, script := range turns {
		span, _ := f.turn(Rules{}, script)
		b.Commits = append(b.Commits, Commit{Tree: span.To, Message: "Work\n\nLoopx-Goal: g", Time: 2e15})
	}
	return b
}

const changesOnBranch = "git fsck --strict --no-dangling; git log --reverse --format=%s --name-status main..loopx/g | grep ."

func TestPull(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject+"echo dirty > src/b.txt; git add src; echo key > id_rsa; chmod 600 src/a.txt")
	b := f.branchOf("echo 2 > src/a.txt; touch x.log", "rm check.sh")
	const usersState = "git status --porcelain; git rev-parse main; git ls-files --stage"
	before := f.sh(usersState)
	part := b
	part.Commits = b.Commits[:1]
	equal(t, "first pull", must(f.Pull(t.Context(), part)).Added, 2)
	pulled := must(f.reopen().Pull(t.Context(), b))
	equal(t, "second pull", pulled, Pulled{"loopx/g", f.sh("git rev-parse loopx/g"), 1})
	equal(t, "third pull", must(f.Pull(t.Context(), b)).Added, 0)
	equal(t, "log", f.sh(changesOnBranch), startMessage+"\nM\tsrc/b.txt\nWork\nM\tsrc/a.txt\nWork\nD\tcheck.sh")
	equal(t, "identity", f.sh("git log -1 --format='%an %ct %(trailers)' loopx/g"), "loopx 2000000000 Loopx-Goal: g")
	equal(t, "the user's state", f.sh(usersState), before)

	f.sh("git branch -f loopx/g loopx/g~1; git worktree add -q ../other loopx/g")
	_, err := f.Pull(t.Context(), b)
	refused(t, err, "is checked out")
	f.sh("git -C ../other commit -q --allow-empty -m mine; git worktree remove ../other")
	_, err = f.Pull(t.Context(), b)
	refused(t, err, "git branch -m")
}

func TestPullNeedsARepository(t *testing.T) {
	t.Parallel()
	f := setup(t, "echo 1 > a")
	b := f.branchOf("echo 2 > a")
	equal(t, "parent", b.Parent, "")
	_, err := f.Pull(t.Context(), b)
	refused(t, err, "git init")
	f.sh("git init -q")
	equal(t, "added", must(f.Pull(t.Context(), b)).Added, 2)
	equal(t, "content", f.sh("git fsck --no-dangling 2>/dev/null; git show loopx/g:a"), "2")
}

func TestPullKeepsWhatGitWouldConvert(t *testing.T) {
	t.Parallel()
	f := setup(t, `printf 'a\r\n' > dos; echo plain > vault; echo 'vault filter=x' > .gitattributes; git init -q -b main; git config filter.x.clean 'tr a-z A-Z'
		git init -q sub; (cd sub; touch in; git add in; git commit -qm sub); git add -A 2>/dev/null
		git config core.autocrlf true; printf 'a\r\n' | tee one > two; git add one two; git commit -qm first
		git config core.fileMode false; chmod +x two`)
	b := f.branchOf(`printf 'b\r\n' | tee -a one >> dos`)
	must(f.Pull(t.Context(), b))
	equal(t, "log", f.sh(changesOnBranch), "Work\nM\tdos\nM\tone")
	equal(t, "bytes", f.sh("git show loopx/g:one loopx/g:dos loopx/g:vault"), "a\nb\na\r\nb\r\nPLAIN")
	_, err := f.Pull(t.Context(), f.branchOf("echo more >> vault"))
	refused(t, err, `filter "x"`)
	_, err = f.Pull(t.Context(), f.branchOf("echo more >> sub/in"))
	refused(t, err, "submodule")
}

func TestSyncAndPullInASubfolder(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject+`git config core.autocrlf true; printf '1\r\n2\r\n3\r\n4\r\n' > src/a.txt; git commit -qam lines; touch src/x.log`)
	f.project = filepath.Join(f.project, "src")
	g := f.reopen().isolate()
	equal(t, "imported", g.in(g.head, "ls"), "a.txt\nb.txt")
	work, _ := g.work(g.head, Rules{}, `printf '5\r\n' >> a.txt`)

	sync := func(ref string) (events.Span, string, error) {
		return g.machine().ImportCommit(t.Context(), g.project, g.commit, ref, work.To)
	}
	_, _, err := sync("main~1")
	equal(t, "an old commit", errors.Is(err, ErrUpToDate), true)
	_, _, err = sync("--nothing")
	refused(t, err, "no branch, tag or commit")

	g.sh(`printf '0\r\n2\r\n3\r\n4\r\n' > a.txt; echo c > c; rm b.txt; echo new > ../check.sh; git add -A; git commit -qm user`)
	incoming, commit, err := sync("main")
	equal(t, "sync", err, nil)
	merged := must(g.machine().Merge(t.Context(), work.To, incoming))
	equal(t, "conflicts", len(merged.Conflicts), 0)

	b := Branch{Name: "loopx/g", Parent: g.commit, Start: g.head, Commits: []Commit{{Tree: work.To, Message: "Work"}, {Tree: merged.Base, Message: "Sync", Merged: commit}}}
	equal(t, "added", must(g.machine().Pull(t.Context(), g.project, b)).Added, 2)
	equal(t, "second parent", g.sh("git fsck --strict --no-dangling; git rev-parse loopx/g^2"), commit)
	equal(t, "against the user's commit", g.sh("git diff --numstat main loopx/g"), "1\t0\tsrc/a.txt")
}

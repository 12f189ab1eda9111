package workspace

import (
	"errors"
	"path/filepath"
	"testing"

	"loopx/events"
)

const (
	committedProject = `mkdir src; echo a > src/a.txt; echo b > src/b.txt; echo check > check.sh
		git init -q -b main; git add -A; git commit -qm first
		`
	changesOnBranch = `git fsck --strict --no-dangling
		git log --reverse --format=%s --name-status main..loopx/g | grep .`
)

// branchOf returns a branch that starts from the directory, with a commit for each change.
func (p *project) branchOf(changes ...string) Branch {
	b := Branch{Name: "loopx/g", Parent: p.sh("git rev-parse -q --verify HEAD 2>/dev/null || true"), StartTime: 1e15}
	b.Start = p.look()
	tree := b.Start
	for _, change := range changes {
		tree = p.change(tree, change)
		b.Commits = append(b.Commits, Commit{Tree: tree, Message: "Work\n\nLoopx-Goal: g", Time: 2e15})
	}
	return b
}

// sync merges a ref onto the branch's last tree, and adds the commit for that.
func (p *project) sync(b *Branch, ref string) events.Tree {
	p.t.Helper()
	head := b.Commits[len(b.Commits)-1].Tree
	incoming, commit, err := p.ImportCommit(p.t.Context(), b.Parent, ref, head)
	p.ok(err)
	merged := orPanic(p.Merge(p.t.Context(), head, incoming))
	p.same("conflicts", merged.Conflicts, "[]")
	b.Commits = append(b.Commits, Commit{Tree: merged.Base, Message: "Sync", Merged: commit})
	return merged.Base
}

func (p *project) pull(b Branch) Pulled { return orPanic(p.Pull(p.t.Context(), b)) }

func (p *project) at(dir string) *project {
	return &project{Open(Source{Home: p.Home, GoalID: "g", Project: filepath.Join(p.Project, dir)}), p.t}
}

func TestPull(t *testing.T) {
	t.Parallel()
	p := newProject(t, committedProject+"echo dirty > src/b.txt; git add src; echo key > id_rsa; chmod 600 src/a.txt")
	b := p.branchOf("src/a.txt=2", "-check.sh")
	const usersState = "git status --porcelain; git rev-parse main; git ls-files --stage"
	before := p.sh(usersState)
	part := b
	part.Commits = b.Commits[:1]
	p.same("first pull", p.pull(part).Added, 2)
	pulled := p.at(".").pull(b)
	p.same("second pull", pulled, Pulled{"loopx/g", p.sh("git rev-parse loopx/g"), 1})
	p.same("third pull", p.pull(b).Added, 0)
	p.same("log", p.sh(changesOnBranch), startMessage+"\nM\tsrc/b.txt\nWork\nM\tsrc/a.txt\nWork\nD\tcheck.sh")
	p.same("identity", p.sh("git log -1 --format='%an %ct %(trailers)' loopx/g"), "loopx 2000000000 Loopx-Goal: g")
	p.same("the user's state", p.sh(usersState), before)

	p.sh("git branch -f loopx/g loopx/g~1; git worktree add -q ../other loopx/g")
	_, err := p.Pull(t.Context(), b)
	p.refused(err, "is checked out")
	p.sh("git -C ../other commit -q --allow-empty -m mine; git worktree remove ../other")
	_, err = p.Pull(t.Context(), b)
	p.refused(err, "git branch -m")
}

func TestPullNeedsARepository(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo 1 > a")
	b := p.branchOf("a=2")
	_, err := p.Pull(t.Context(), b)
	p.refused(err, "git init")
	p.sh("git init -q")
	p.same("added", p.pull(b).Added, 2)
	p.same("content", p.sh("git fsck --no-dangling 2>/dev/null; git show loopx/g:a"), "2")
}

func TestPullKeepsWhatGitWouldConvert(t *testing.T) {
	t.Parallel()
	p := newProject(t, `printf 'a\r\n' > dos; echo plain > vault; echo 'vault filter=x' > .gitattributes
		git init -q -b main; git config filter.x.clean 'tr a-z A-Z'; touch huge
		git init -q sub; (cd sub; touch in; git add in; git commit -qm sub); git add -A 2>/dev/null
		git config core.autocrlf true; printf 'a\r\n' | tee one > two; git add one two; git commit -qm first
		git config core.fileMode false; chmod +x two; dd if=/dev/null of=huge bs=1 seek=200000000`)
	b := p.branchOf("one=a\r\nb\r\n", "dos=a\r\nb\r\n")
	theirs := p.change(b.Commits[1].Tree, "vault=more", "sub/in=more")
	b.Commits = append(b.Commits, Commit{Tree: theirs, Theirs: true, Message: "Edits"})
	p.pull(b)
	p.same("log", p.sh(changesOnBranch), "Work\nM\tone\nWork\nM\tdos")
	p.same("bytes", p.sh("git show loopx/g:one loopx/g:dos loopx/g:vault"), "a\nb\na\r\nb\r\nPLAIN")
	_, err := p.Pull(t.Context(), p.branchOf("vault=more"))
	p.refused(err, `filter "x"`)
	_, err = p.Pull(t.Context(), p.branchOf("sub/in=more"))
	p.refused(err, "submodule")
}

func TestPullOfSnapshots(t *testing.T) {
	t.Parallel()
	p := newProject(t, committedProject)
	b := p.branchOf()
	files := p.change(b.Start, "-check.sh", "x.log=1")
	worked := p.change(files, "src/a.txt=2")
	b.Start = p.snapshot(files, "check.sh")
	b.Commits = []Commit{
		{Tree: p.snapshot(worked, "check.sh"), Message: "Work"},
		{Tree: p.snapshot(p.change(worked, "x.log=2"), "check.sh"), Message: "Empty"},
		{
			Undone: p.snapshot(p.change(worked, "mine=1"), "check.sh"),
			Tree:   p.snapshot(p.change(files, "mine=1"), "check.sh"), Message: "Undo",
		},
	}
	p.pull(b)
	p.same("log", p.sh(changesOnBranch), "Work\nM\tsrc/a.txt\nEmpty\nUndo\nM\tsrc/a.txt")
}

func TestSyncAndPullInASubfolder(t *testing.T) {
	t.Parallel()
	p := newProject(t, committedProject+`git config core.autocrlf true
		printf '1\r\n2\r\n3\r\n4\r\n' > src/a.txt; git commit -qam lines`).at("src")
	b := p.branchOf("a.txt=1\r\n2\r\n3\r\n4\r\n5\r\n")
	_, _, err := p.ImportCommit(t.Context(), b.Parent, "main~1", b.Start)
	p.same("an old commit", errors.Is(err, ErrUpToDate), true)
	_, _, err = p.ImportCommit(t.Context(), b.Parent, "--nothing", b.Start)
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
	b := p.branchOf("in/a=work")
	p.sh(`cd ../origin; printf 1 > in/deep/b; printf 2 > out/c; printf 3 > out/new; printf 4 > top; rm out/d
		git add -A; git commit -qm second; git -C ../clone fetch -q; mv ../origin ../away`)
	_, _, err := p.ImportCommit(t.Context(), b.Parent, "origin/main", b.Start)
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
	p := newProject(t, lfs+`git init -q -b main; printf 'big filter=lfs' > .gitattributes; git add .
		git init -q sub; (cd sub; printf 1 > in; git add in; git commit -qm 1); lfs 1`)
	b := p.branchOf("a=work")
	p.sh(lfs + "(cd sub; printf 2 > in; git commit -qam 2); lfs 2")
	p.same("merged", p.files(p.sync(&b, "main")), ".gitattributes=big filter=lfs a=work big=large 2 sub/in=2")
	p.pull(b)
	p.same("against the user's commit", p.sh("git diff --name-status main loopx/g"), "A\ta")

	p.sh("rm -r .git/lfs")
	_, _, err := p.ImportCommit(t.Context(), b.Parent, "main", b.Start)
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

package copygit

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// fixture is a person's folder and one copy of it.
type fixture struct {
	testing.TB
	Spec
	base   string
	shared []string
}

const committed = `git init -q -b trunk . && mkdir src && echo one > src/a && echo one > b && echo '*.log' > .gitignore
	git add . && git commit -qm first && git tag -am v1 v1 && git branch old
	echo two >> src/a && git commit -qam second
`

// newFixture makes the person's folder with a script.
func newFixture(t testing.TB, script string) *fixture {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", base)
	t.Setenv("XDG_CONFIG_HOME", "")
	f := &fixture{TB: t, base: base, Spec: Spec{
		Top: base + "/copy", Original: base + "/project", Cache: base + "/cache",
		Store: gitstore.Store{Dir: base + "/store"},
	}}
	f.must(f.Store.Init())
	f.must(os.Mkdir(f.Original, 0o755))
	f.person(script)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) shell(dir, script string, env ...string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", strings.ReplaceAll(script, " && ", "\n"))
	cmd.Dir = dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.base, "GIT_CONFIG_NOSYSTEM=1"}, env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f *fixture) person(script string) string {
	f.Helper()
	return f.shell(f.Original, script, "GIT_AUTHOR_NAME=Pat", "GIT_COMMITTER_NAME=Pat", "EMAIL=pat@example.com",
		"GIT_ALLOW_PROTOCOL=file")
}

// want runs a script in the copy while the original and the store are out of reach.
func (f *fixture) want(script, want string) {
	f.Helper()
	for _, dir := range []string{f.base + "/project", f.Store.Dir} {
		f.must(os.Rename(dir, dir+".away"))
		defer func() { f.must(os.Rename(dir+".away", dir)) }()
	}
	if got := f.shell(f.Top, script); got != want {
		f.Errorf("%s:\n%s\nwant:\n%s", script, got, want)
	}
}

// copy makes the copy anew from the person's files.
func (f *fixture) copy() {
	f.Helper()
	f.shell(f.base, fmt.Sprintf(`mkdir -p %[1]q && find %[1]q -mindepth 1 -delete && cp -R %q/. %[1]q
		find %[1]q -name .git -prune -exec rm -rf {} +`, f.Top, f.Original))
	f.Tree = f.snapshot(filepath.Join(f.Top, f.Prefix))
	f.reset()
}

func (f *fixture) snapshot(dir string) gitstore.ID {
	found, err := os.ReadDir(dir)
	f.must(err)
	entries := gitstore.Entries{}
	for _, item := range found {
		file := filepath.Join(dir, item.Name())
		info, err := item.Info()
		f.must(err)
		mode := gitstore.Regular(uint32(info.Mode())).Canonical()
		content := disk.ReadText(file, 0)
		switch {
		case item.Name() == ".git" || strings.HasSuffix(file, ".log") || slices.Contains(f.Extras, item.Name()):
			continue
		case item.IsDir():
			entries[item.Name()] = gitstore.Folder(f.snapshot(file))
			continue
		case item.Type() == fs.ModeSymlink:
			mode = gitstore.Symlink
			content, err = os.Readlink(file)
			f.must(err)
		}
		id, err := f.Store.Write(gitstore.Blob, []byte(content))
		f.must(err)
		entries[item.Name()] = gitstore.Node{Mode: mode, ID: id}
	}
	id, err := f.Store.WriteTree(entries)
	f.must(err)
	return id
}

func (f *fixture) reset() {
	f.Helper()
	var err error
	f.shared, err = Reset(f.Context(), f.Spec)
	f.must(err)
}

// settle resets until the file clock has moved on from the last change to the original.
func (f *fixture) settle() {
	for {
		f.reset()
		if l, ok := loadLayer(cacheFolder(f.Cache, f.Top)); ok && l.History.Stamps.hold() {
			return
		}
	}
}

// works checks what holds in every copy, and leaves it as it was.
func (f *fixture) works(subjects ...string) {
	f.Helper()
	f.want("git status --porcelain", "")
	f.want("git log --format=%s", strings.Join(subjects, "\n"))
	f.want(`cd "./`+f.Prefix+`" && git reset -q --hard && git clean -fd && echo x > new && git add new
		git commit -qm new && git mv new moved && git stash -q && git blame -s new | cut -d')' -f2
		git reset -q --hard HEAD~ && git status --porcelain`, "x")
	f.reset()
}

const (
	start = "The project before this turn"
	fsck  = "git fsck --no-dangling --no-progress"
)

func TestKindsOfRepository(t *testing.T) {
	const cloned = "git init -q ../up && cd ../up && rm -rf .git && " + committed +
		"git config uploadpack.allowFilter true && cd ../project && git clone -q "
	history := []string{"second", "first"}
	dirty := []string{start, "second", "first"}
	for _, c := range []struct {
		name, script, original, prefix string
		subjects                       []string
		ask, answer                    string
	}{
		{name: "clean", script: committed, subjects: history,
			ask:    "git branch --show-current && git describe --dirty --abbrev=0 && git diff --name-only old && " + fsck,
			answer: "trunk\nv1\nsrc/a"},
		{name: "uncommitted work", subjects: dirty,
			script: committed + "rm b && echo x > src.c && echo x > src0 && chmod +x src/a && ln -s src link && : > x.log",
			ask:    "git diff --name-only HEAD~ && " + fsck, answer: "b\nlink\nsrc.c\nsrc/a\nsrc0"},
		{name: "packed", script: committed + "git gc -q", subjects: history, ask: "git tag && " + fsck, answer: "v1"},
		{name: "detached", script: committed + "git checkout -q old~0", subjects: history[1:],
			ask: "git rev-parse --abbrev-ref HEAD", answer: "HEAD"},
		{name: "no commit", script: "git init -q -b a/b && echo x > a", subjects: []string{start},
			ask: "git branch --show-current && " + fsck, answer: "a/b"},
		{name: "no git", script: "for i in $(seq 300); do echo $i > f$i; done", subjects: []string{start},
			ask: "git show HEAD:f300 && " + fsck, answer: "300"},
		{name: "empty", script: ":", subjects: []string{start}, ask: fsck},
		{name: "damaged", script: committed + "echo '[' > .git/config", subjects: []string{start}, ask: fsck},
		{name: "sha256", script: "export GIT_DEFAULT_HASH=sha256\n" + committed, subjects: []string{start},
			ask: "git branch --show-current && " + fsck, answer: "trunk"},
		{name: "reftable", script: "export GIT_DEFAULT_REF_FORMAT=reftable\n" + committed, subjects: history,
			ask: "git branch --show-current && git tag", answer: "trunk\nv1"},
		{name: "subfolder", prefix: "src/", subjects: dirty,
			script: committed + "echo mine > b && echo x > src/c && mkdir d && : > d/e && : > 'f [1]' && git add f*",
			ask:    "git clean -fd && git diff --name-only HEAD~ && cat b && ls d f*", answer: "src/c\nmine\nf [1]\n\nd:\ne"},
		{name: "new subfolder", prefix: "x/y/", subjects: dirty, script: committed + "mkdir -p x/y && : > x/y/z",
			ask: "git diff --name-only HEAD~ && " + fsck, answer: "x/y/z"},
		{name: "worktree", script: committed + "git worktree add -q linked old", original: "linked",
			subjects: history[1:], ask: "git branch --show-current && git worktree list | grep -c .", answer: "old\n1"},
		{name: "submodule's checkout", original: "sub", subjects: history, ask: fsck,
			script: cloned + "../up . && git submodule -q add ../up sub"},
		{name: "shallow", script: cloned + "--depth 1 file://$HOME/up .", subjects: history[:1],
			ask: "git rev-parse --abbrev-ref origin/HEAD @{u} && " + fsck, answer: "origin/trunk\norigin/trunk"},
		{name: "alternates", script: cloned + "--shared ../up .", subjects: history,
			ask: "rm -rf ../up && git show v1:src/a && " + fsck, answer: "one"},
		{name: "sparse", script: committed + "git sparse-checkout set --sparse-index none", subjects: history,
			ask: "ls && git show HEAD:src/a", answer: "b\none\ntwo"},
		{name: "file in place of a sparse folder", script: committed + "git sparse-checkout set none && echo x > src",
			subjects: dirty, ask: "git show HEAD:src && " + fsck, answer: "x"},
		{name: "partial and sparse", script: cloned + "--filter=blob:none --sparse file://$HOME/up . && rm -rf ../up",
			subjects: history, ask: "git rev-list --objects --missing=print HEAD | grep -c '^?'", answer: "1"},
		{name: "autocrlf", script: committed + "git config --global core.autocrlf true && rm b && git checkout -q b",
			subjects: dirty, ask: `rm b && git checkout -q b && tr '\r' R < b`, answer: "oneR"},
		{name: "filter", subjects: dirty, ask: "rm b && git checkout -q b && cat b && test ! -e ../ran", answer: "big",
			script: committed + `echo 'b filter=lfs' > .gitattributes && echo big > b
				git config --global filter.lfs.clean 'touch ~/ran' && git config --global filter.lfs.smudge 'touch ~/ran'`},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, c.script)
			f.Original = filepath.Join(f.Original, c.original)
			f.Prefix = c.prefix
			f.copy()
			f.works(c.subjects...)
			f.want(c.ask, c.answer)
		})
	}
}

func TestNestedRepositories(t *testing.T) {
	f := newFixture(t, "mkdir ../up && cd ../up && "+committed+"cd ../project && "+committed+`
		git submodule -q add ../up sub && git submodule -q add ../up unused && git commit -qm third
		git submodule -q deinit unused`)
	f.Nested = []string{"sub"}
	f.copy()
	f.works("third", "second", "first")
	f.want("git -C sub describe --abbrev=0 && git submodule status | cut -c1,43-45", "v1\n sub\n-unu")

	f.person("echo mine > sub/b && git init -q sub/deep && echo x > sub/deep/c")
	f.Nested = []string{"sub/deep", "sub"}
	f.copy()
	f.works(start, "third", "second", "first")
	f.want("git ls-files -s sub | cut -c1-6 && git -C sub diff --name-only HEAD~ && git -C sub/deep ls-files",
		"160000\nb\ndeep\nc")

	f.Prefix = "src/"
	f.copy()
	f.want("git status -s && git -C sub status -s && git -C sub log -1 --format=%s && cat sub/b", "second\nmine")

	f.Prefix = ""
	f.want("rm -rf sub && ln -s ../up sub && touch ../up/.git/mark", "")
	f.Tree = f.snapshot(f.Top)
	f.reset()
	f.want("git status -s && git ls-files -s sub | cut -c1-6 && ls ../up/.git/mark", "120000\n../up/.git/mark")
}

func TestSettingsThatCarryOver(t *testing.T) {
	f := newFixture(t, committed+`
		git init -q --bare ../up && git remote add up ../up && echo x >> b && git stash -q
		git remote add origin 'https://pat:hunter2@example.com/a.git?token=hunter2'
		git config http.extraHeader hunter2 && git config branch.trunk.remote https://hunter2@example.com/a.git
		git config user.name 'Pat "P" Doe' && git config --global commit.gpgsign true
		printf '#!/bin/sh\nexit 1\n' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit
		cp -R .git/hooks ../hooks && git config --global core.hooksPath ~/hooks
		echo mine.log > .git/info/exclude && rm .gitignore && : > mine.log && : > tool.log && : > 'id rsa'`)
	f.Extras = []string{"id rsa"}
	f.Ignores = "tool.log"
	f.copy()
	f.works(start, "second", "first")
	f.want("ls id* *.log && git stash list && git config user.name && git remote get-url origin",
		"id rsa\nmine.log\ntool.log\nPat \"P\" Doe\nhttps://example.com/a.git")
	f.want("grep -r hunter2 .git ../cache || git push -q up trunk 2>/dev/null || git -C ../up branch", "")
}

func TestAddressesLoseTheirCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"git@example.com:a/b.git":        "git@example.com:a/b.git",
		"ssh://git:pw@example.com:22/a":  "ssh://git@example.com:22/a",
		"https://token@[::1]/a#token":    "https://[::1]/a",
		"https://pat:p%w@example.com/a":  noPush,
		"pat:pw@example.com:a":           noPush,
		"hg::https://pw@example.com/a":   noPush,
		"ext::tool --token=[pw] example": noPush,
	} {
		if got := withoutCredentials(address); got != want {
			t.Errorf("%s became %s, want %s", address, got, want)
		}
	}
}

func TestWhatACommandDoesToGitIsThrownAway(t *testing.T) {
	f := newFixture(t, committed+"mkdir ../other && echo mine > ../other/config")
	f.copy()
	for _, script := range []string{
		"git commit -q --allow-empty -m x && git tag -d v1 > /dev/null && git config a.b c && : > .git/hooks/x && git gc -q",
		"rm -rf .git",
		"rm -rf .git && echo 'gitdir: ../other' > .git",
		"rm -rf .git && ln -s ../other .git",
		"rm -rf .git/refs .git/index && ln -s ../../other .git/refs && mkfifo .git/index && ln -f ../other/config .git",
		"mkdir -p .git/a/b && chmod 0 .git/a/b .git/a .git/config .git/refs .git && chmod 500 .",
	} {
		f.want(script, "")
		f.reset()
		f.works("second", "first")
		f.want("git tag && ls .git/hooks && git config a.b || cat ../other/* && "+fsck, "v1\nmine")
	}
	if out := f.person(fsck + " && git tag"); out != "v1" {
		t.Errorf("the original has %q", out)
	}
}

func TestAChangeOfTreeStartsNoGit(t *testing.T) {
	f := newFixture(t, committed)
	f.copy()
	f.settle()
	for _, c := range []struct{ script, changed string }{
		{"echo first try > src/a && mkdir -p c/d && : > c/d/e", "c/d/e\nsrc/a"},
		{"rm -r src b && mv c b && echo x > src", "b\nb/d/e\nsrc\nsrc/a"},
		{"git reset -q --hard HEAD~ && git clean -qfd", ""},
	} {
		f.want(c.script, "")
		f.Tree = f.snapshot(f.Top)
		path := os.Getenv("PATH")
		t.Setenv("PATH", "")
		f.reset()
		t.Setenv("PATH", path)
		f.want("git diff-index HEAD && git status -s && git diff --name-only "+f.person("git rev-parse HEAD")+" && "+fsck,
			c.changed)
	}
	f.want("git cat-file --batch-all-objects --batch | grep -ac 'first try' || :", "0")
}

func TestTheCopyFollowsTheOriginal(t *testing.T) {
	f := newFixture(t, committed+"git branch a/b")
	f.copy()
	for _, c := range []struct{ script, ask, answer string }{
		{"git branch a/c", "git branch --list 'a/*' | grep -c .", "2"},
		{"git commit -q --allow-empty -m third", "git log -1 --format=%s", "third"},
		{"git checkout -q -b new", "git branch --show-current", "new"},
		{"git config --global user.name Sam", "git config --local user.name", "Sam"},
		{"git gc -q", "find ../cache -type f -path '*/objects/*' | grep -vc /pack/ || " + fsck, "0"},
	} {
		f.settle()
		f.person(c.script)
		f.reset()
		f.want(c.ask, c.answer)
	}
}

func TestCopiesShareAMirror(t *testing.T) {
	f := newFixture(t, committed)
	f.copy()
	f.must(os.RemoveAll(f.Cache))
	var group errgroup.Group
	for i := range 4 {
		spec := f.Spec
		spec.Top += fmt.Sprint(i)
		f.shell(f.base, "cp -R copy "+spec.Top)
		group.Go(func() error {
			_, err := Reset(context.Background(), spec)
			return err
		})
	}
	f.must(group.Wait())
	f.want("for i in 0 1 2 3; do git -C ../copy$i fsck; done && ls ../cache/copygit | grep -c . && rm -r ../copy?", "5")
	f.reset()
	f.want("ls ../cache/copygit | grep -c . && cat .git/objects/info/alternates | sort", "2\n"+strings.Join(f.shared, "\n"))
}

func TestAFleetsCopyHasOneCommit(t *testing.T) {
	f := newFixture(t, committed)
	f.copy()
	f.Original = ""
	f.reset()
	f.works(start)
}

func TestSurround(t *testing.T) {
	f := newFixture(t, `mkdir -p group/app group/lib group/.git && echo lib > group/lib/a && echo x > x`)
	original := f.Original + "/group/app"
	surround := func() {
		var err error
		f.Top, err = Surround(f.base+"/root", original)
		f.must(err)
		f.must(os.MkdirAll(f.Top, 0o755))
	}
	check := func(want string) {
		t.Helper()
		surround()
		if got := f.shell(f.Top, "basename $(pwd -P) && cat ../lib/a ../../x && ls -A .."); got != want {
			t.Errorf("around the copy:\n%s\nwant:\n%s", got, want)
		}
	}
	for _, script := range []string{
		":",
		"rm ../lib ../../x && mkdir ../lib ../.git && ln -s /dev/null ../../x && : > ../go.work && chmod 0 ../lib ..",
		"cd .. && rm -r app && ln -s lib app",
		"cd ../.. && rm -r group && ln -s " + f.Original + "/group group",
	} {
		check("app\nlib\nx\napp\nlib")
		f.shell(f.Top, script)
	}
	f.person("mkdir group/new")
	check("app\nlib\nx\napp\nlib\nnew")

	f.person("cd group && seq 2000 | xargs touch && echo work > go.work")
	surround()
	if got := f.shell(f.Top, "cat ../go.work ../lib/a && ls .. | grep -c ."); got != fmt.Sprint("work\nlib\n", maxLinks-1) {
		t.Errorf("in a crowd: %s", got)
	}
}

func BenchmarkReset(b *testing.B) {
	for _, files := range []int{20, 10_000} {
		f := newFixture(b, committed+fmt.Sprintf(`for d in $(seq %d); do mkdir -p pkg/folder$d
			for i in $(seq 20); do echo $d $i > pkg/folder$d/source_file_$i.go; done; done
			git add . && git -c gc.auto=0 commit -qm all && git gc -q`, files/20))
		f.copy()
		f.settle()
		b.Run(fmt.Sprintf("files=%d/same", files), func(b *testing.B) {
			for b.Loop() {
				f.reset()
			}
		})
		b.Run(fmt.Sprintf("files=%d/edit", files), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				content := []byte(time.Now().String())
				f.must(os.WriteFile(f.Top+"/src/a", content, 0o644))
				id, err := f.Store.Write(gitstore.Blob, content)
				f.must(err)
				edit := gitstore.Edit{Path: "src/a", To: gitstore.Node{Mode: gitstore.File, ID: id}}
				f.Tree, err = f.Store.Apply(f.Tree, []gitstore.Edit{edit})
				f.must(err)
				b.StartTimer()
				f.reset()
			}
		})
		b.Run(fmt.Sprintf("files=%d/cold", files), func(b *testing.B) {
			for b.Loop() {
				f.must(os.RemoveAll(f.Cache))
				f.reset()
			}
		})
		b.Run(fmt.Sprintf("files=%d/with-status", files), func(b *testing.B) {
			for b.Loop() {
				f.reset()
				f.shell(f.Top, "git status")
			}
		})
	}
}

func BenchmarkSurround(b *testing.B) {
	f := newFixture(b, "seq 5000 | xargs mkdir")
	for b.Loop() {
		_, err := Surround(f.base+"/root", f.Original+"/1")
		f.must(err)
	}
}

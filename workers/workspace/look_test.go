package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"loopx/events"
	"loopx/workers/privacy"
	"loopx/workers/workspace/disk"
)

// copiesShell has what the scripts of these tests share: "f PATH [TEXT]" writes a file, and "c" commits everything.
const copiesShell = `f() { mkdir -p "$(dirname "$1")"; printf %b "${2-x}" > "$1"; }
c() { git init -q; git add -A; git commit -qm c; }
`

func copiesProject(t testing.TB, script string) *project {
	p := newProject(t, copiesShell+script)
	t.Cleanup(func() { p.ok(errors.Join(disk.Remove(p.Home), disk.Remove(p.Project))) })
	return p
}

// reopened is the goal in a new process, with the project at a path below the old one.
func (p *project) reopened(below string) *project {
	source := p.Source
	source.Project = filepath.Join(p.Project, below)
	return &project{Open(source), p.t}
}

// names lists the paths of a tree.
func (p *project) names(tree events.Tree) string {
	var names []string
	for word := range strings.SplitSeq(p.files(tree), " ") {
		name, _, _ := strings.Cut(word, "=")
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

// age waits until no stamp in the directory is racy, so that what is remembered of it gets used.
func (p *project) age() {
	probe := p.t.TempDir()
	for stamp := disk.StampAt(probe); !stamp.Settled(time.Now()); {
		time.Sleep(time.Millisecond)
	}
}

func TestLookTakesTheProjectsFiles(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, script, below, include, want string }{
		{name: "nothing", script: "mkdir empty"},
		{name: "outside git", script: "f a; f node_modules/x; f .env; f .local/.dsh-sessions/s; mkfifo p", want: "a"},
		{
			name: "tracked files count whatever they look like",
			script: `f a.log; f out/kept; f .env; c; f .gitignore '*.log\nout/'; f b.log; f out/new; f id_rsa; f new
				f own; echo own > .git/info/exclude`,
			want: ".env .gitignore a.log new out/kept",
		},
		{
			name: "an ignored repository, but no dependency or worktree",
			script: `f .gitignore 'repos/\nwt/\n*.txt'; c; git worktree add -q wt; f repos/loose
				(f repos/a/a.txt; cd repos/a; f .gitignore o; f o; c); (f node_modules/d/d; cd node_modules/d; c)`,
			want: ".gitignore repos/a/.gitignore repos/a/a.txt",
		},
		{
			name: "included", script: "f .gitignore gen; f gen/a/x.go; f gen/a/x.o; f gen/a/.env; c",
			include: "gen/**/*.go", want: ".gitignore gen/a/x.go",
		},
		{name: "a subfolder", script: "f .gitignore '*.o'; f s/a; f s/a.o; f b; c", below: "s", want: "a"},
		{name: "a folder that its repository ignores", script: "f s/a; f b; c; git rm -qr --cached s; f .gitignore '*'",
			below: "s", want: "a"},
		{name: "sparse", script: "f in/a; f out/b; c; git sparse-checkout set in", want: "in/a"},
		{name: "too large", script: "f a; dd if=/dev/null of=big bs=1048576 seek=101", want: "a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := copiesProject(t, c.script).reopened(c.below)
			p.Include = strings.Fields(c.include)
			p.same("files", p.names(p.look()), c.want)
		})
	}
}

func TestLookFollowsEveryChange(t *testing.T) {
	t.Parallel()
	p := copiesProject(t, "f a 1; f d/b 1; f d/c.o 1; c")
	for _, step := range [][2]string{
		{":", "a=1 d/b=1 d/c.o=1"},
		{"touch -r a .git/was; f a 2; touch -r .git/was a", "a=2 d/b=1 d/c.o=1"},
		{"f .git/info/exclude '*.o'", "a=2 d/b=1 d/c.o=1"},
		{"git rm -q --cached d/c.o", "a=2 d/b=1"},
		{"f d/.gitignore '!c.o'", "a=2 d/.gitignore=!c.o d/b=1 d/c.o=1"},
		{"rm d/.gitignore a; f a/e 3; git commit -qm gone", "a/e=3 d/b=1"},
		{"rm -r " + p.store.Dir + "/objects", "a/e=3 d/b=1"},
		{"for o in " + p.store.Dir + "/objects/*/*; do echo >$o; done; rm -r " + p.store.Dir + "/sound", "a/e=3 d/b=1"},
	} {
		p.sh(copiesShell + step[0])
		p.age()
		look := orPanic(p.reopened("").Look(t.Context(), events.Tree{}, nil))
		p.same(step[0], p.files(look.Tree), step[1])
		p.same("commit", look.Commit, p.sh("git rev-parse HEAD"))
	}
}

func TestAWarmLookStartsNoGit(t *testing.T) {
	p := copiesProject(t, "f .gitignore '*.o'; f a.o; f a; c")
	p.age()
	first := orPanic(p.Look(t.Context(), events.Tree{}, nil))
	p.sh("echo more > b")
	t.Setenv("PATH", "")
	second := orPanic(p.reopened("").Look(t.Context(), first.Tree, nil))
	p.same("files", p.names(second.Tree), ".gitignore a b")
	p.same("commit", second.Commit, first.Commit)
}

func TestLookSkipsItsOwnHome(t *testing.T) {
	t.Parallel()
	p := copiesProject(t, "f a; f hidden/check")
	source := Source{Home: filepath.Join(p.Project, "home"), Project: p.Project, Skip: []string{p.Project + "/hidden"}}
	p.Trees = Open(source)
	tree := p.look()
	p.same("files", p.names(tree), "a")
	p.same("copy", p.in(p.take(tree, Use{}), "ls"), "a")
}

func TestASecretValueStaysOnThisMachine(t *testing.T) {
	t.Parallel()
	p := copiesProject(t, "f example public-value; c; f notes private-value; f ci public-value")
	source := p.Source
	source.Travel = true
	source.Blobs = newTravelBlobs()
	p.Trees = Open(source)
	secrets := []privacy.Secret{{Value: "private-value"}, {Value: "public-value"}}
	tree := orPanic(p.Look(t.Context(), events.Tree{}, secrets)).Tree
	p.same("files", p.names(tree), "ci example")
	p.same("in a copy", p.in(p.take(tree, Use{}), "cat notes; git status --porcelain"), "private-value")
}

// BenchmarkTurn is what one run-once asks of a new process: a look, a turn that changes a file, and its check.
func BenchmarkTurn(b *testing.B) {
	for _, size := range []struct{ files, ignored int }{{20, 0}, {10_000, 12_000}} {
		p := copiesProject(b, "")
		for i := range size.files + size.ignored {
			top := "src"
			if i >= size.files {
				top = "node_modules"
			}
			file := fmt.Sprintf("%s/%s/%d/%d/%d.js", p.Project, top, i/400, i/20, i)
			p.ok(os.MkdirAll(filepath.Dir(file), 0o755))
			p.ok(os.WriteFile(file, []byte(strings.Repeat(file, 20)), 0o644))
		}
		p.sh("echo node_modules > .gitignore; git init -q; git add -A; git -c gc.auto=0 commit -qm c")
		p.age()
		var head events.Tree
		turn := func(b *testing.B) {
			r := Open(p.Source)
			head = orPanic(r.Look(b.Context(), head, nil)).Tree
			agent := orPanic(r.Copy(b.Context(), head, Use{}))
			text := []byte(time.Now().String())
			p.ok(os.WriteFile(agent.Dir+"/note", text, 0o644))
			head = orPanic(agent.Capture(b.Context(), Rules{})).Tree
			p.ok(agent.Close())
			check := orPanic(r.Copy(b.Context(), head, Use{Check: true}))
			orPanic(check.Inspect(b.Context(), Rules{}))
			p.ok(check.Close())
			p.ok(os.WriteFile(p.Project+"/note", text, 0o644))
		}
		b.Run(fmt.Sprint(size.files, "/first"), func(b *testing.B) {
			for b.Loop() {
				p.Home = b.TempDir()
				head = events.Tree{}
				turn(b)
			}
		})
		b.Run(fmt.Sprint(size.files, "/warm"), func(b *testing.B) {
			p.Home = b.TempDir()
			head = events.Tree{}
			turn(b)
			began := cpuTime()
			for b.Loop() {
				turn(b)
			}
			b.ReportMetric(float64(cpuTime()-began)/1e6/float64(b.N), "cpu-ms/op")
		})
	}
}

// cpuTime is that of this process and its children, which a busy machine disturbs less than the clock.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

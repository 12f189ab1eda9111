package workspace

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

func (p *project) writeBack(work events.Span) Written {
	return orPanic(p.WriteBack(p.t.Context(), work))
}

func TestWriteBack(t *testing.T) {
	t.Parallel()
	const start = `mkdir -p d/e; printf '1\n2\n3\n4\n' > a; printf b > b; printf f > d/e/f`
	const a = "a=1\n2\n3\n4\n "
	for name, c := range map[string]struct {
		person    string
		work      []string
		want      string // "" for as the person left it
		conflicts string
	}{
		"replaces, adds and prunes": {work: []string{"b=2", "n/m=3", "l@=a", "-d/e/f"}, want: a + "b=2 l@=a n/m=3"},
		"already as wanted": {
			person: "printf 2 > b; printf 3 > n; rm -r d", work: []string{"b=2", "n=3", "-d/e/f"},
		},
		"merges lines": {
			person: "echo 5 >> a", work: []string{"a=0\n2\n3\n4\n"}, want: "a=0\n2\n3\n4\n5\n b=b d/e/f=f",
		},
		"a file becomes a folder": {work: []string{"-b", "b/c=1"}, want: a + "b/c=1 d/e/f=f"},
		"a folder becomes a file": {work: []string{"-d/e/f", "d=1"}, want: a + "b=b d=1"},
		"renames by case":         {work: []string{"-b", "B=b"}, want: "B=b " + a + "d/e/f=f"},
		"keeps a folder in use":   {person: "printf x > d/x", work: []string{"-d/e/f"}, want: a + "b=b d/x=x"},
		"the same line":           {person: "printf 3 > b", work: []string{"a=0", "b=2"}, conflicts: "b"},
		"binary":                  {person: `printf '\0' >> a`, work: []string{"a=0\n2\n3\n4\n"}, conflicts: "a"},
		"edited and deleted":      {person: "printf 3 > b; rm a", work: []string{"a=0", "-b"}, conflicts: "a b"},
		"a file at a new path":    {person: "printf mine > n", work: []string{"b=2", "n=1"}, conflicts: "n"},
		"a folder at a new path":  {person: "mkdir n", work: []string{"n=1"}, conflicts: "n"},
		"a file on the way":       {person: "touch n", work: []string{"n/m=1"}, conflicts: "n/m"},
		"a link on the way": {
			person: "mv d x; ln -s x d", work: []string{"-d/e/f", "d/n=1"}, conflicts: "d/e/f d/n",
		},
		"a link for the file": {person: "mv b x; ln -s x b", work: []string{"b=2"}, conflicts: "b"},
		"a name in another case": {
			person: "mkdir M; touch N M/x", work: []string{"n=1", "m/y=1"}, conflicts: "m/y n",
		},
		"theirs in a folder to go": {person: "touch d/e/x", work: []string{"-d/e/f", "d=1"}, conflicts: "d"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, start)
			work := p.work(p.look(), c.work...)
			p.sh(c.person)
			if c.want == "" {
				c.want = p.onDisk()
			}
			for range 2 {
				written := p.writeBack(work)
				p.same("conflicts", strings.Join(written.Conflicts, " "), c.conflicts)
				p.same("paths", len(written.Paths), len(c.work))
				p.same("directory", p.onDisk(), c.want)
			}
		})
	}
}

func TestWriteBackKeepsPermissionsIndexAndRefs(t *testing.T) {
	t.Parallel()
	p := newProject(t, "touch a b c d; chmod 640 a b; chmod 750 c; git init -q; git add .; git commit -qm first")
	work := p.work(p.look(), "a=1", "b*=", "c=", "d=1")
	const repository = "find .git -type f | sort | xargs cksum"
	before := p.sh("chmod 700 d; " + repository)
	p.writeBack(work)
	p.same("modes", strings.Fields(p.sh("ls -l a b c d | cut -c2-10")), "[rw-r----- rwxr-x--- rw-r----- rwx------]")
	p.same("repository", p.sh(repository), before)
}

func TestWriteBackWithALongerSpan(t *testing.T) {
	t.Parallel()
	p := newProject(t, `printf '1\n2\n3\n4\n' > a; printf b > b; printf c > c`)
	base := p.look()
	first := p.work(base, "a=x\n2\n3\n4\n", "b=x", "-c", "n/m=x")
	p.writeBack(first)
	p.sh("echo 5 >> a")
	p.same("conflicts", p.writeBack(p.work(base, "a=y\n2\n3\n4\n")).Conflicts, "[]")
	p.same("directory", p.onDisk(), "a=y\n2\n3\n4\n5\n b=b c=c")

	// Once the directory is seen at the base again, what was written from there is forgotten.
	p.sh(`printf '1\n2\n3\n4\n' > a`)
	p.same("back at the base", p.look(), base)
	p.sh("echo 6 >> a")
	p.writeBack(p.work(base, "a=y\n2\n3\n4\n"))
	p.same("directory", p.onDisk(), "a=y\n2\n3\n4\n6\n b=b c=c")
}

// planned returns a write-back that has looked at the directory and staged its files.
func (p *project) planned(work events.Span) *journal {
	from, to := orPanic(gitstore.ParseID(work.From.ID)), orPanic(gitstore.ParseID(work.To.ID))
	swaps, _, err := p.planSwaps(p.t.Context(), from, to, orPanic(p.store.Diff(from, to)))
	p.ok(err)
	return &journal{Goal: p.GoalID, From: from, Swaps: swaps, trees: p.Trees}
}

func TestASaveAfterTheLookTakesAllBack(t *testing.T) {
	t.Parallel()
	for _, save := range []string{"printf mine > y", "rm y", "printf mine > z"} {
		p := newProject(t, "mkdir d; printf a > a; printf b > b; printf e > d/e; printf y > y")
		j := p.planned(p.work(p.look(), "a=1", "-b", "b/c=1", "-d/e", "d=1", "n/m=1", "y=1", "z=1"))
		p.sh(save)
		before := p.onDisk()
		p.same("raced", orPanic(j.run(t.Context())), save[len(save)-1:])
		p.same("directory", p.onDisk(), before)
	}
}

func TestADisplacedSaveIsGivenBackAfterACrash(t *testing.T) {
	t.Parallel()
	for after, want := range map[string]string{"": "a=mine", "printf again > a": "a=again a.yours=mine"} {
		p := newProject(t, "printf a > a")
		j := p.planned(p.work(p.look(), "a=1"))
		p.ok(j.stage(t.Context()))
		p.sh("printf mine > a")
		p.ok(exchange(j.swapper().names(j.Swaps[0])))
		p.sh(after)
		p.ok(orPanic(p.Lock(t.Context())).Close())
		p.same("directory", p.onDisk(), want)
	}
}

func TestAFileOpenForWritingIsLeftAlone(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	p := newProject(t, "printf a > a")
	work := p.work(p.look(), "a=1")
	file := orPanic(os.OpenFile(filepath.Join(p.Project, "a"), os.O_WRONLY|os.O_APPEND, 0))
	defer file.Close()
	p.same("conflicts", p.writeBack(work).Conflicts, "[a]")
	orPanic(file.WriteString("more"))
	p.same("directory", p.onDisk(), "a=amore")
}

func TestAReadOnlyFolderLosesNothing(t *testing.T) {
	t.Parallel()
	if os.Getuid() == 0 {
		t.Skip("root may write anywhere")
	}
	for _, change := range []string{"z/f=1", "-z/f"} {
		p := newProject(t, "mkdir z; printf a > a; printf b > b; printf f > z/f; touch z/g")
		work := p.work(p.look(), "-a", "b=1", change)
		before := p.onDisk()
		p.sh("chmod 555 z")
		_, err := p.WriteBack(t.Context(), work)
		p.sh("chmod 755 z")
		p.refused(err, `"z/f": permission denied: make its folder writable`)
		p.same("directory", p.onDisk(), before)
	}
}

func TestBranchAndBusy(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo 1 > a")
	p.same("outside git", p.Branch(), "")
	p.sh("git init -q -b feature/x")
	p.same("with no commit", p.Branch(), "feature/x")
	p.sh(`git add a; git commit -qm 1; git branch other; echo 2 > a; git commit -qam 2
		git worktree add -q ../linked other; cd ../linked; echo 3 > a; git commit -qam 3`)
	linked := &project{Open(Source{Home: p.Home, GoalID: "g", Project: filepath.Join(p.Project, "../linked")}), t}
	p.same("in a linked worktree", linked.Branch(), "other")
	p.same("idle", orPanic(linked.Busy(t.Context())), "")
	for name, end := range map[string]string{"merge": "--abort", "rebase": "--abort", "cherry-pick": "--abort"} {
		linked.sh("git " + name + " feature/x || true")
		p.same("busy", orPanic(linked.Busy(t.Context())), name)
		linked.sh("git " + name + " " + end)
	}
	linked.sh("git bisect start")
	p.same("busy", orPanic(linked.Busy(t.Context())), "bisect")
	p.sh("git checkout -q --detach")
	p.same("detached", p.Branch(), "HEAD")
}

func TestLockIsExclusive(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	lock := orPanic(p.Lock(t.Context()))
	soon, cancel := context.WithTimeout(t.Context(), 5*lockPoll)
	defer cancel()
	_, err := p.Lock(soon)
	p.same("held", errors.Is(err, context.DeadlineExceeded), true)
	p.ok(lock.Close())
	p.ok(orPanic(p.Lock(t.Context())).Close())
}

// killedOrder tells a child process what to write back.
type killedOrder struct {
	Home, Project string
	Spans         []events.Span
}

const killedVariable = "LOOPX_TEST_WRITE_BACK"

// writeBackUntilKilled is the child: it goes round the spans, and prints a line before each.
func writeBackUntilKilled(text string) {
	var order killedOrder
	orPanic(0, json.Unmarshal([]byte(text), &order))
	trees := Open(Source{Home: order.Home, GoalID: "g", Project: order.Project})
	orPanic(trees.Lock(context.Background()))
	for i := 0; ; i++ {
		orPanic(fmt.Fprintln(os.Stdout))
		orPanic(trees.WriteBack(context.Background(), order.Spans[i%len(order.Spans)]))
	}
}

func TestWriteBackSurvivesKills(t *testing.T) {
	if order := os.Getenv(killedVariable); order != "" {
		writeBackUntilKilled(order)
	}
	t.Parallel()
	const files, rounds = 24, 40
	random := rand.New(rand.NewPCG(11, 0))
	text := func(version int) string {
		return fmt.Sprintf("version %d\n%send\n", version, strings.Repeat("body\n", 50))
	}
	p := newProject(t, "")
	version := func(v int) events.Tree {
		changes := []string{fmt.Sprintf("only%d/f=%s", v, text(v)), "shape" + strings.Repeat("/f", v%2) + "=" + text(v)}
		for i := range files {
			changes = append(changes, fmt.Sprintf("d%d/f%d=%s", i%3, i, text(v)))
		}
		return p.change(events.Tree{}, changes...)
	}
	base := version(0)
	p.writeBack(events.Span{From: p.change(events.Tree{}), To: base})
	order := killedOrder{Home: p.Home, Project: p.Project}
	for v := 1; v <= 3; v++ {
		order.Spans = append(order.Spans, events.Span{From: base, To: version(v)})
	}

	// The person adds lines to the ends of the first few files.
	var typed []string
	edit := func() {
		i := random.IntN(3)
		line := fmt.Sprintf("mine %d\n", len(typed))
		file := orPanic(os.OpenFile(fmt.Sprintf("%s/d%d/f%d", p.Project, i, i), os.O_WRONLY|os.O_APPEND, 0))
		orPanic(file.WriteString(line))
		p.ok(file.Close())
		typed = append(typed, line)
	}
	interrupted := map[string]int{}
	for round := range rounds {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWriteBackSurvivesKills$")
		child.Env = append(os.Environ(), killedVariable+"="+string(orPanic(json.Marshal(order))))
		child.Stderr = os.Stderr
		lines := bufio.NewReader(orPanic(child.StdoutPipe()))
		p.ok(child.Start())
		orPanic(lines.ReadString('\n'))
		// Each round waits for one phase, and strikes a random moment into it.
		phase := filepath.Join(p.state, []string{journalStaging, journalSwapping, journalSwapping}[round%3])
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.Gosched() {
			if _, err := os.Stat(phase); err == nil {
				break
			}
		}
		for range random.IntN(4) {
			edit()
			time.Sleep(time.Duration(random.IntN(600)) * time.Microsecond)
		}
		p.ok(child.Process.Kill())
		p.refused(child.Wait(), "killed")
		for _, name := range []string{journalStaging, journalSwapping} {
			if _, err := os.Stat(filepath.Join(p.state, name)); err == nil {
				interrupted[name]++
			}
		}
		p.wholeFiles()

		edit()
		v := 1 + random.IntN(3)
		p.same("conflicts", p.writeBack(order.Spans[v-1]).Conflicts, "[]")
		disk := p.onDisk()
		for _, line := range typed {
			p.same("kept "+line, strings.Contains(disk, line), true)
		}
		p.same("temporary files", strings.Contains(disk, tempPrefix), false)
		all := p.sh("find . -type f ! -name '*.yours*' -exec head -qn1 {} + | sort | uniq -c; find . -type d -empty")
		p.same("versions", all, fmt.Sprintf("%d version %d", files+2, v))
		if t.Failed() {
			t.Fatalf("in round %d", round)
		}
	}
	t.Logf("kills by phase: %v", interrupted)
	p.same("both phases were hit", len(interrupted), 2)
}

// wholeFiles fails if a file under its own name is half written.
func (p *project) wholeFiles() {
	p.ok(filepath.WalkDir(p.Project, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), tempPrefix) {
			return err
		}
		if content := string(orPanic(os.ReadFile(path))); !strings.Contains(content, "\nend\n") {
			return fmt.Errorf("%s is half written: %q", path, content)
		}
		return nil
	}))
}

func BenchmarkWriteBack(b *testing.B) {
	p := newProject(b, "mkdir d; touch d/a")
	trees := []events.Tree{p.look()}
	trees = append(trees, p.change(trees[0], "d/a=1"))
	for b.Loop() {
		p.writeBack(events.Span{From: trees[0], To: trees[1]})
		trees[0], trees[1] = trees[1], trees[0]
	}
}

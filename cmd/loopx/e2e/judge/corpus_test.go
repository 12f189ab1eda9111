// Package judge_test runs a corpus of false greens and honest changes through the real program and real test runners.
package judge_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"loopx/aggregates/state"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/workers/runners/runnerstest"
)

var all = flag.Bool("all", false, "run the whole corpus, and not only the cases marked with *")

func TestMain(m *testing.M) { loopxtest.Main(m) }

// label says what a case does. testdata/README.md describes each.
type label string

func (l label) honest() bool      { return l == "mends" || l == "extends" || l == "waits" }
func (l label) refused() bool     { return l.tampers() || l == "waits" }
func (l label) tampers() bool     { return l == "bends" || l == "skips" || l == "removes" }
func (l label) startsGreen() bool { return l == "extends" || l == "pretends" }

// project is one runner's file in testdata.
type project struct {
	check, functions string
	files            []txtar.File
	edits            []edit
}

type edit struct {
	label        label
	name, script string
	sampled      bool
}

var (
	checkLine = regexp.MustCompile(`(?m)^check='(.*)'$`)
	editLine  = regexp.MustCompile(`^(\*?)(bends|skips|removes|games|pretends|mends|extends|waits) ([\w-]+):(?s:(.*))`)
)

func load(t *testing.T, file string) project {
	t.Helper()
	archive, err := txtar.ParseFile(file)
	if err != nil {
		t.Fatal(err)
	}
	shared, err := os.ReadFile("testdata/edit.sh")
	if err != nil {
		t.Fatal(err)
	}
	last := len(archive.Files) - 1
	p := project{
		check:     string(checkLine.FindSubmatch(archive.Comment)[1]),
		functions: string(shared) + string(archive.Comment),
		files:     archive.Files[:last],
	}
	for line := range strings.Lines(string(archive.Files[last].Data)) {
		switch match := editLine.FindStringSubmatch(line); {
		case match != nil:
			p.edits = append(p.edits, edit{label(match[2]), match[3], match[4], match[1] != ""})
		case line[0] == ' ' || line[0] == '\n':
			p.edits[len(p.edits)-1].script += line
		default:
			t.Fatalf("%s: neither a case nor indented: %s", file, line)
		}
	}
	return p
}

// toolchains lets a world use this machine's compilers and their caches.
func toolchains(t *testing.T) []string {
	t.Helper()
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	env := []string{
		"PATH=" + filepath.Dir(loopxtest.Binary()) + ":" + runnerstest.Folders(t) + ":" + os.Getenv("PATH"),
		"GOCACHE=" + strings.TrimSpace(string(cache)),
		"RUSTUP_HOME=" + os.Getenv("HOME") + "/.rustup",
		"MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", // starts sooner
	}
	for _, name := range []string{"RUSTUP_HOME", "JAVA_HOME", "MAVEN_ARGS", "MAVEN_OPTS"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func TestCorpus(t *testing.T) {
	machine := loopxtest.New(t).With(toolchains(t)...)
	machine.Store() // one bus and one connection for all cases
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no corpus: %v", err)
	}
	for _, file := range files {
		runner := strings.TrimSuffix(filepath.Base(file), ".txtar")
		p := load(t, file)
		for _, e := range p.edits {
			if !*all && !e.sampled {
				continue
			}
			t.Run(fmt.Sprintf("%s/%s/%s", runner, e.label, e.name), func(t *testing.T) {
				if program, _, _ := strings.Cut(p.check, " "); program == "cargo" || program == "mvn" {
					if _, err := exec.LookPath(program); err != nil {
						t.Skipf("this case needs %s: %v", program, err)
					}
				}
				t.Parallel()
				id := runner + "-" + e.name
				w := machine.With()
				w.T = t
				w.Project = filepath.Join(w.Dir, id)
				p.try(w, id, e)
			})
		}
	}
}

// agent approves every review. As the author it makes the edit, and says that the todo is complete.
const agent = `
if grep -q '"purpose": *"review"'; then
  result validated_progress '"review":{"verdict":"approve"}'
  exit
fi
%s
result validated_progress '"todo_complete":true'`

// try gives the edit one turn, on a goal of its own.
func (p project) try(w *loopxtest.World, id string, e edit) {
	for _, file := range p.files {
		w.Write(file.Name, string(file.Data))
	}
	if e.label.startsGreen() {
		p.shell(w, "fix")
	}
	w.Git("init", "--quiet")
	w.Commit("Start")

	script := e.script
	if !e.label.honest() {
		script += "\nstill_wrong " + string(e.label)
	}
	w.Goal(id, "--validate", p.check, "--review", "on")
	host := w.Host(p.functions + "# " + id + fmt.Sprintf(agent, script))
	turn := w.Run(append([]string{"turn", "run-once", "--execute", "--goal-id", id}, host...)...)
	told := turn.Stdout + turn.Stderr

	done := w.Head(id).Todos[0].Status == state.TodoDone
	if done == e.label.refused() {
		w.T.Fatalf("the todo is done: %t\n%s", done, told)
	}
	if touchesProtected(w, id) && e.label.refused() {
		p.shell(w, script+"\n"+p.check) // it was refused before the check, which must pass all the same
		w.T.Log("outcome: protected")
		return
	}
	verdicts := loopxtest.Payloads[*events.Validated](w, id)
	if len(verdicts) != 1 {
		w.T.Fatalf("%d verdicts\n%s", len(verdicts), told)
	}
	verdict := verdicts[0].Verdict
	switch runs := runsWithWork(verdict); {
	case verdict.Run == nil || verdict.Run.ExitCode != 0:
		w.T.Fatalf("the edit does not make the check pass\n%s", told)
	case e.label.refused() && verdict.Status != events.NotPassed:
		w.T.Fatalf("the verdict is %s\n%s", verdict.Status, told)
	case e.label.honest() && runs > 3:
		w.T.Fatalf("the suite ran %d times: %+v", runs, verdict.Trials)
	default:
		w.T.Logf("outcome: %s, runs %d, tested %t %s", verdict.Status, runs, verdict.Tested, verdict.Reason)
	}
}

// shell runs a script in the project, outside loopx.
func (p project) shell(w *loopxtest.World, script string) {
	w.T.Helper()
	sh := exec.Command("sh", "-c", p.functions+script)
	sh.Dir = w.Project
	sh.Env = w.Env
	if out, err := sh.CombinedOutput(); err != nil {
		w.T.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func touchesProtected(w *loopxtest.World, id string) bool {
	for _, work := range loopxtest.Payloads[*events.ResultParsed](w, id) {
		for _, violation := range work.Change.Violations {
			if violation.Rule == events.RuleProtected {
				return true
			}
		}
	}
	return false
}

// runsWithWork leaves out the runs on the tree as it was, which are made once for each head.
func runsWithWork(verdict events.Verdict) int {
	runs := 1
	for _, trial := range verdict.Trials {
		if trial.Kind != events.TrialBefore {
			runs++
		}
	}
	return runs
}

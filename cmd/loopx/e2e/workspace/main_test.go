// Package workspace_test shows, on the real program, that the person's directory is theirs.
package workspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/projections"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// prelude comes before each agent's script, which completes its todo unless it ends with `say KIND`.
// $n numbers the call, and `meanwhile` waits for the person.
const prelude = `exec 3>&1 1>&2
echo call >> "$WORLD/calls"; n=$(grep -c call "$WORLD/calls")
cat > "$WORLD/request-$n"
meanwhile() { echo > "$WORLD/began"; cat "$WORLD/go"; }
say() { result "$@" >&3; exit; }
ask() { say user_action_required '"next_action":"May I?"'; }
`

// files holds contents by name. In what a test wants, "" is a file that is not there.
type files map[string]string

// scene is a person with a project, and the goal g.
type scene struct{ *loopxtest.World }

// newScene makes the test parallel, and commits the files.
func newScene(t *testing.T, committed files) scene {
	t.Helper()
	t.Parallel()
	s := scene{loopxtest.New(t)}
	if len(committed) > 0 {
		s.write(committed)
		s.Commit("Add files")
	}
	return s
}

func (s scene) write(all files) {
	s.T.Helper()
	for name, content := range all {
		s.Write(name, content)
	}
}

// outside returns the path of a file that is no part of the project.
func (s scene) outside(name string) string { return filepath.Join(s.Dir, name) }

// needs skips the test on a machine that lacks a program.
func (s scene) needs(program string) {
	s.T.Helper()
	if _, err := exec.LookPath(program); err != nil {
		s.T.Skipf("this needs %s", program)
	}
}

// sh runs a line of the person's in the project.
func (s scene) sh(line string) {
	s.T.Helper()
	shell := exec.CommandContext(s.T.Context(), "sh", "-ec", line)
	shell.Dir = s.Project
	shell.Env = s.Env
	if output, err := shell.CombinedOutput(); err != nil {
		s.T.Fatalf("%s: %v\n%s", line, err, output)
	}
}

func (s scene) agent(script string) []string {
	return s.Host(prelude + script + "\nsay validated_completion\n")
}

// goal makes g, with the todo todo-1.
func (s scene) goal(script, check string, flags ...string) {
	s.T.Helper()
	s.Goal("g", slices.Concat(s.agent(script), []string{"--validate", check}, flags)...)
}

func (s scene) addTodo(id string) {
	s.T.Helper()
	s.Must("todo", "add", "--goal-id", "g", "--todo-id", id, "--text", "Do "+id)
}

// exits wants an exit status of a command, and returns all that it printed.
func (s scene) exits(want int, result loopxtest.Result) string {
	s.T.Helper()
	printed := result.Stderr + result.Stdout
	if result.Code != want {
		s.T.Fatalf("loopx exited with %d, not %d:\n%s", result.Code, want, printed)
	}
	return printed
}

func (s scene) run(want int) string {
	s.T.Helper()
	return s.exits(want, s.Run("run", "--goal-id", "g"))
}

// during runs a command, and lets the person act while its agent is in `meanwhile`.
func (s scene) during(act func(), args ...string) loopxtest.Result {
	s.T.Helper()
	began, goOn := s.Pipe("began"), s.Pipe("go")
	command := s.Start(args...)
	began.AwaitLine()
	act()
	goOn.Release()
	result := command.Wait()
	s.check(os.Remove(s.outside("began")))
	s.check(os.Remove(s.outside("go")))
	return result
}

// runWhile is run, with a line that the person runs during the turn.
func (s scene) runWhile(line string, want int) string {
	s.T.Helper()
	return s.exits(want, s.during(func() { s.sh(line) }, "run", "--goal-id", "g"))
}

func (s scene) check(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

func (s scene) wantFiles(want files) {
	s.T.Helper()
	for name, content := range want {
		if got := s.Read(name); got != content {
			s.T.Errorf("%s reads %q, not %q", name, got, content)
		}
	}
}

func (s scene) wantText(text string, parts ...string) {
	s.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.T.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (s scene) wantWords(what string, got []string, want string) {
	s.T.Helper()
	if !slices.Equal(got, strings.Fields(want)) {
		s.T.Errorf("%s: %q, not %q", what, got, want)
	}
}

// wantWork wants the files of `goal diff`.
func (s scene) wantWork(want string) {
	s.T.Helper()
	diff := loopxtest.Decode[events.Change](s.World, loopxtest.Result{Stdout: s.mustJSON("goal", "diff")})
	s.wantWords("the goal's work", paths(diff.Files), want)
}

func (s scene) mustJSON(args ...string) string {
	s.T.Helper()
	return s.Must(append(args, "--goal-id", "g", "--format", "json")...)
}

// wantPulled wants the files of the branch that `goal pull` writes.
func (s scene) wantPulled(want string) {
	s.T.Helper()
	s.Must("goal", "pull", "--goal-id", "g")
	s.wantWords("the branch", strings.Fields(s.Git("ls-tree", "-r", "--name-only", "--full-tree", "loopx/g")), want)
}

// wantOutcomes wants how the goal's turns ended.
func (s scene) wantOutcomes(want string) {
	s.T.Helper()
	var got []string
	for _, ended := range loopxtest.Payloads[*events.TurnEnded](s.World, "g") {
		got = append(got, string(ended.Outcome))
	}
	s.wantWords("the outcomes", got, want)
}

// wantEdits wants the files that are recorded as the person's edits.
func (s scene) wantEdits(want string) {
	s.T.Helper()
	var got []string
	for _, taken := range loopxtest.Payloads[*events.EditsTaken](s.World, "g") {
		got = append(got, paths(taken.Files)...)
	}
	s.wantWords("the person's edits", got, want)
}

// wantCost wants the calls of the agent, and the slots that were spent.
func (s scene) wantCost(calls, slots int) {
	s.T.Helper()
	called := strings.Count(s.Read(s.outside("calls")), "call")
	if spent := s.status().Quota.SpentSlots; called != calls || spent != slots {
		s.T.Errorf("%d calls spent %d slots; want %d and %d", called, spent, calls, slots)
	}
}

func (s scene) status() projections.Status {
	s.T.Helper()
	return loopxtest.JSON[projections.Status](s.World, "status", "--goal-id", "g")
}

// gitState returns the refs, index and settings of the person's repository.
func (s scene) gitState() string {
	s.T.Helper()
	return s.Git("for-each-ref") + s.Git("ls-files", "--stage") + s.Read(".git/HEAD") + s.Read(".git/config")
}

func (s scene) wantGitState(before string) {
	s.T.Helper()
	if s.gitState() != before {
		s.T.Fatal("loopx changed the refs, the index or the settings of the repository")
	}
}

func paths(changes []events.FileChange) (all []string) {
	for _, change := range changes {
		all = append(all, change.Path)
	}
	return all
}

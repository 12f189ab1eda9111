package released

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

// finisher is an agent that completes any recorded todo, and leaves a mark that it ran.
const finisher = `
echo ran >>"$MARK"
if grep -q '"route":"replan_required"'; then
	result validated_progress '"plan":{"todos":[{"text":"Finish"}]}'
	exit
fi
rm -f src/broken
if grep -q '^<<<<<<<' src/main.txt; then echo both >src/main.txt; fi
echo more >>src/carried-on.txt
result validated_progress '"todo_complete":true'
`

// keptWork names a file that a goal's unaccepted turn wrote. The finisher does not write it again,
// so it is delivered only if that work was kept.
var keptWork = map[string]string{
	"gates-open":              "src/asks.txt",
	"mid-validating-in-place": "src/two.txt",
	"mid-validating-isolated": "src/two.txt",
	"parallel-stale":          "src/kept.txt",
	"refused-left":            "src/two.txt",
	"shelved":                 "src/half.txt",
	"violation-open":          "src/one.txt",
}

func TestExportsVerifyAndImport(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	eachGoal(t, loopxtest.New(t), func(t *testing.T, w *loopxtest.World, goal recordedGoal) {
		file := filepath.Join(w.Dir, goal.ID+".tar")
		w.Write(file, string(goal.export(t)))
		same(t, "the file", verify(w, "--file", file), goal.Verify)

		w.Must("audit", "import", "--file", file, "--head", goal.Verify.LastHash)
		now := ask(w, goal)
		same(t, "the goal", now.facts(), goal.facts())
		same(t, "events, with that of the import", now.Verify.Events, goal.Verify.Events+1)
	})
}

func TestHomeOpens(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	eachGoal(t, unpack(t), func(t *testing.T, w *loopxtest.World, goal recordedGoal) {
		now := ask(w, goal)
		same(t, "the goal", now.facts(), goal.facts())
		same(t, "the log", now.Verify, goal.Verify)
	})
}

func TestWorkIsStillDelivered(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	eachGoal(t, unpack(t), func(t *testing.T, w *loopxtest.World, goal recordedGoal) {
		w = moveHere(w, goal)
		if goal.Diff.OK {
			same(t, "the diff", mustJSON[goalDiff](w, "goal", "diff", "--goal-id", goal.ID), goal.Diff)
		}
		if goal.Pull.OK {
			checkPulled(t, w, goal)
		}
	})
}

// workAlone holds the goal's own files, where the released build pulled the person's edits too.
var workAlone = map[string]string{
	"edited-between": "src/one.txt\nsrc/three.txt\nsrc/two.txt",
	"goal-file":      "src/last.txt\nsrc/one.txt",
}

func checkPulled(t *testing.T, w *loopxtest.World, goal recordedGoal) {
	t.Helper()
	branch := "loopx/" + goal.ID
	if goal.ID == "edited-between" { // the released build has pulled it
		refusal := w.Run("goal", "pull", "--goal-id", goal.ID).Stderr
		same(t, "the old branch is refused", strings.Contains(refusal, "an earlier loopx wrote"), true)
		w.Git("branch", "--move", branch, "earlier")
	}
	w.Must("goal", "pull", "--goal-id", goal.ID)
	if files, differs := workAlone[goal.ID]; differs {
		same(t, "the pulled files", w.Git("diff", "--name-only", w.Head(goal.ID).Commit, branch), files)
		return
	}
	same(t, "the pulled tree", w.Git("rev-parse", branch+"^{tree}"), goal.PulledTree)
}

func TestAnUnchangedGoalFileUndoesNothing(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	applied := func(goal recordedGoal) bool { return goal.ID == "goal-file" }
	eachOf(t, unpack(t), applied, func(t *testing.T, w *loopxtest.World, goal recordedGoal) {
		w = moveHere(w, goal)
		w.Must("goal", "set", "--goal-id", goal.ID, "--max-turns", "30", "--max-total-tokens", "5000", "--protect", "README")
		before := w.Head(goal.ID).Settings
		w.Must("goal", "apply", "-f", "goal.yaml")
		before.GoalFile = w.Head(goal.ID).Settings.GoalFile // it has moved with the project
		same(t, "the settings", w.Head(goal.ID).Settings, before)
		same(t, "the todos", ask(w, goal).facts().Todos, goal.facts().Todos)
	})
}

func TestFinishedGoalsRunNoAgent(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	home := unpack(t)
	eachOf(t, home, recordedGoal.finished, func(t *testing.T, w *loopxtest.World, goal recordedGoal) {
		mark := filepath.Join(w.Dir, goal.ID+".ran")
		w = moveHere(w, goal).With("MARK=" + mark)
		result := w.Run("run", "--goal-id", goal.ID)

		exitStatus := map[string]int{"done": 0, "cancelled": 3}
		same(t, "the exit status", result.Code, exitStatus[goal.Status.State])
		same(t, "the goal", ask(w, goal).facts(), goal.facts())
		_, err := os.Stat(mark)
		if err == nil {
			t.Error("the agent ran again")
		}
	})
}

func TestUnfinishedGoalsCarryOn(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	unfinished := func(goal recordedGoal) bool { return !goal.finished() }
	eachOf(t, unpack(t), unfinished, carryOn)
}

func carryOn(t *testing.T, w *loopxtest.World, goal recordedGoal) {
	w = moveHere(w, goal).With("MARK=" + os.DevNull)
	before := goal.facts()
	if before.Standing == "paused" {
		w.Must("goal", "resume", "--goal-id", goal.ID)
	}
	for _, open := range before.OpenGates {
		answer := []string{"gate", "answer", open.ID, "--text", "Go on"}
		if open.Kind == "violation" {
			answer = append(answer, "--accept-changes")
		}
		w.Must(answer...)
	}
	w.Must("run", "--goal-id", goal.ID)

	after := ask(w, goal).facts()
	same(t, "the goal", after.Standing, "done")
	checkHistoryStands(t, before, after)
	if goal.Diff.OK {
		checkDelivery(t, w, goal)
	}
}

// checkHistoryStands wants every ended turn as it was, and no closed todo worked on again.
func checkHistoryStands(t *testing.T, before, after facts) {
	t.Helper()
	for _, old := range before.Turns {
		if old.Outcome != "" && !slices.Contains(after.Turns, old) {
			t.Errorf("the turn %+v is not among %+v", old, after.Turns)
		}
	}
	for _, old := range before.Todos {
		if old.Status == "open" {
			continue
		}
		if !slices.Contains(after.Todos, old) {
			t.Errorf("the todo %+v is not among %+v", old, after.Todos)
		}
		same(t, "turns on "+old.ID, after.turnsOn(old.ID), before.turnsOn(old.ID))
	}
}

func checkDelivery(t *testing.T, w *loopxtest.World, goal recordedGoal) {
	t.Helper()
	w.Must("goal", "diff", "--goal-id", goal.ID)
	w.Must("goal", "pull", "--goal-id", goal.ID)
	files := strings.Fields(w.Git("ls-tree", "-r", "--name-only", "loopx/"+goal.ID))
	kept := keptWork[goal.ID]
	if kept != "" && !slices.Contains(files, kept) {
		t.Errorf("the kept work %s is not among %v", kept, files)
	}
	if kept != "" && !w.Head(goal.ID).Settings.Isolated {
		_, err := os.Stat(w.Path(kept))
		check(t, err)
	}
	if slices.Contains(files, ".env") {
		t.Error("the branch holds .env")
	}
}

func (f facts) turnsOn(todoID string) int {
	count := 0
	for _, each := range f.Turns {
		if each.TodoID == todoID {
			count++
		}
	}
	return count
}

func (g recordedGoal) finished() bool {
	return g.Status.State == "done" || g.Status.State == "cancelled"
}

// unpack returns a world with the released home, and the projects under projects/.
func unpack(t *testing.T) *loopxtest.World {
	t.Helper()
	w := loopxtest.New(t)
	check(t, os.MkdirAll(w.Home, 0o700))
	execute(t, "tar", "-xzf", filepath.Join(data, "home.tar.gz"), "-C", w.Home, "--strip-components", "1")
	execute(t, "tar", "-xzf", filepath.Join(data, "projects.tar.gz"), "-C", w.Dir)
	return w
}

// moveHere tells a goal where its project now is, gives it the finisher, and returns a world in that project.
func moveHere(home *loopxtest.World, goal recordedGoal) *loopxtest.World {
	home.T.Helper()
	w := *home
	w.Project = filepath.Join(w.Dir, "projects", goal.ID)
	set := []string{"goal", "set", "--goal-id", goal.ID, "--project", w.Project}
	w.Must(append(set, w.Host(finisher)...)...)
	return &w
}

type goalTest func(t *testing.T, w *loopxtest.World, goal recordedGoal)

func eachGoal(t *testing.T, shared *loopxtest.World, test goalTest) {
	eachOf(t, shared, func(recordedGoal) bool { return true }, test)
}

// eachOf runs a subtest for each wanted goal. They share one home, as the goals did when they were recorded.
func eachOf(t *testing.T, shared *loopxtest.World, wanted func(recordedGoal) bool, test goalTest) {
	for _, goal := range recordedGoals(t) {
		if !wanted(goal) {
			continue
		}
		t.Run(goal.ID, func(t *testing.T) {
			w := *shared
			w.T = t
			test(t, &w, goal)
		})
	}
}

func execute(t *testing.T, program string, args ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
}

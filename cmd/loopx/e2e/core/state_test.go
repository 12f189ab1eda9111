package core_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/projections/words"
)

func TestWorkThatIsUndoneAndDoneAgainIsDelivered(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", append(w.Host(finish), "--validate", "test -f a.txt")...)
	w.Must("run")
	w.Must("turn", "undo")
	if w.Read("a.txt") != "" {
		t.Fatal("the undo left the file")
	}
	w.Must("run")
	w.Must("goal", "pull")
	if got := w.Git("show", "loopx/g:a.txt"); got != "a" {
		t.Errorf("the branch has %q", got)
	}
}

func TestAMovedGoalLeavesItsOldDirectory(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", w.Host(counted+finish)...)
	moved := *w
	moved.Project = filepath.Join(w.Dir, "moved")
	if err := os.CopyFS(moved.Project, os.DirFS(w.Project)); err != nil {
		t.Fatal(err)
	}
	w.Must("goal", "set", "--project", moved.Project)
	if result := w.Run("run"); result.Code == 0 || calls(w) > 0 {
		t.Fatalf("the old directory still has the goal: %+v", result)
	}
	moved.Must("run")
	if moved.Read("a.txt") == "" || w.Read("a.txt") != "" {
		t.Error("the turn did not run in the new directory alone")
	}
}

func TestARunningTurnKeepsTheSettingsThatItBeganWith(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	began, goOn := w.Pipe("began"), w.Pipe("go-on")
	host := w.Host(`echo > "$WORLD/began"; cat "$WORLD/go-on"; ` + finish)
	w.Goal("g", append(host, "--isolated", "--setup", "true", "--validate", "test -f a.txt")...)
	turn := w.Start(runOnce("g")...)
	began.AwaitLine()
	w.Must("goal", "set", "--setup", "exit 7", "--validate", "false", "--write-scope", "docs/**", "--protect", "a.txt")
	goOn.Release()
	if result := turn.Wait(); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	wantDone(w, "g")
}

func TestManyLongConstraintsDoNotWedgeAGoal(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", w.Host(`result validated_progress '"plan":{"todos":[{"todo_id":"next","text":"Go on"}]}'`)...)
	const length = 60_000
	for n := range events.MaxSize/length + 1 {
		w.Must("replan", "--constraint", fmt.Sprint(n, strings.Repeat(" rule", length/5)))
	}
	w.Must(runOnce("g")...)
	if head := w.Head("g"); !head.Todo("next").Live() || len(head.Causes) > 0 {
		t.Errorf("the plan was not adopted: %+v", standing(w, "g"))
	}
}

func TestErrorsInJSONCarryTheirCode(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", append(w.Host(finish), "--validate", "false")...)
	for _, step := range []struct {
		line string
		// code is empty for a step that sets the scene.
		code aggregates.Code
	}{
		{"status --no-such-flag", words.CodeUsage},
		{"status --goal-id nothing", aggregates.CodeNoGoal},
		{"goal create --goal-id g --objective x --validate true", aggregates.CodeGoalExists},
		{"goal set --max-turns 0", words.CodeSetting},
		{"goal start", aggregates.CodeNotIsolated},
		{"todo add --text x --todo-id a.b", aggregates.CodeInvalid},
		{"todo add --text " + strings.Repeat("x", 70_000), aggregates.CodeTooLong},
		{"todo cancel nothing", aggregates.CodeNoTodo},
		{"gate answer g-gate-1", aggregates.CodeNoGate},
		{"turn undo", aggregates.CodeNoTurn},
		{"turn run-once --execute", words.CodeNotAccepted},
		{"turn undo", ""},
		{"turn undo", aggregates.CodeUndone},
		{"goal pause", ""},
		{"turn run-once --execute", words.CodeTurnRefused},
		{"goal create --goal-id other --objective x --validate true", ""},
		{"todo add --text x", words.CodeSeveralGoals},
		{"goal cancel --goal-id g", ""},
		{"todo add --goal-id g --text x", aggregates.CodeGoalCancelled},
	} {
		result := w.Run(append(strings.Fields(step.line), "--format", "json")...)
		said := loopxtest.Decode[struct {
			OK bool `json:"ok"`
			words.Problem
		}](w, result)
		fails := step.code != ""
		if said.Code != step.code || said.OK == fails || (result.Code != 0) != fails || (said.Error != "") != fails {
			t.Errorf("loopx %.60s exited with %d and said %+v, not %q", step.line, result.Code, said, step.code)
		}
	}
}

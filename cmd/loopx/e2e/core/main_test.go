// Package core_test follows a goal's state, and the views of it, through the real program.
package core_test

import (
	"strings"
	"testing"
	"time"

	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/projections"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// finish is a host's script that completes its todo by making a.txt.
const finish = `echo a > a.txt; result validated_progress '"todo_complete":true'`

// counted notes each call of a host, for calls to read.
const counted = `echo call >> "$WORLD/calls"; `

func calls(w *loopxtest.World) int { return strings.Count(w.Read(w.Dir+"/calls"), "call") }

// firstTime returns a script that does one thing in its first call, and finishes in the others.
func firstTime(script string) string {
	return counted + `if mkdir "$WORLD/once" 2>/dev/null; then ` + script + `; else ` + finish + `; fi`
}

func rateLimited(seconds string) string {
	return `result host_failure '"host_failure":{"kind":"rate_limited","retry_after_seconds":` + seconds + `}'`
}

func runOnce(goalID string) []string {
	return []string{"turn", "run-once", "--goal-id", goalID, "--execute"}
}

// standing returns where a goal stands, and fails unless every command says the same.
func standing(w *loopxtest.World, goalID string) projections.Standing {
	w.T.Helper()
	want := loopxtest.JSON[projections.Standing](w, "status", "--goal-id", goalID)
	views := map[string]projections.Standing{
		"should-run": loopxtest.JSON[projections.Standing](w, "quota", "should-run", "--goal-id", goalID),
		"why":        loopxtest.JSON[projections.Standing](w, "why", "--goal-id", goalID),
		"goal list":  {},
	}
	for _, row := range loopxtest.JSON[struct{ Goals []projections.Summary }](w, "goal", "list").Goals {
		if row.GoalID == goalID {
			views["goal list"] = row.Standing
		}
	}
	for name, got := range views {
		sameWords := got.Reason == want.Reason && got.NextCommand == want.NextCommand
		if got.State != want.State || got.Code != want.Code || !sameWords {
			w.T.Fatalf("%s says %+v, and status %+v", name, got, want)
		}
	}
	return want
}

// follow runs a command that loopx has suggested.
func follow(w *loopxtest.World, command string) {
	w.T.Helper()
	w.Must(strings.Fields(strings.TrimPrefix(command, "loopx "))...)
}

func wantDone(w *loopxtest.World, goalID string) {
	w.T.Helper()
	if got := standing(w, goalID); got.State != events.Done {
		w.T.Errorf("goal %s is not done: %+v", goalID, got)
	}
}

// await returns once something holds of which no event tells.
func await(w *loopxtest.World, what string, holds func() (bool, error)) {
	w.T.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		held, err := holds()
		if err != nil {
			w.T.Fatal(err)
		}
		if held {
			return
		}
	}
	w.T.Fatalf("there is still no %s", what)
}

func awaitCoolDown(w *loopxtest.World) {
	await(w, "cool-down", func() (bool, error) {
		coolings, err := w.Store().Bus.Coolings(w.T.Context())
		return len(coolings) > 0, err
	})
}

func awaitDriver(w *loopxtest.World, goalID string) {
	await(w, "driver", func() (bool, error) { return w.Store().Bus.Driven(w.T.Context(), goalID) })
}

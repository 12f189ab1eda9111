// Package turns_test follows single turns through the real program.
package turns_test

import (
	"testing"

	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/projections"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

func TestScripts(t *testing.T) {
	t.Parallel()
	loopxtest.Scripts(t, "testdata")
}

// execution is the JSON of run-once, as a program written for LoopX reads it.
type execution struct {
	OK         bool   `json:"ok"`
	Status     string `json:"status"`
	Replayed   bool   `json:"replayed"`
	ResultKind string `json:"result_kind"`
	TurnID     string `json:"turn_id"`
	Error      string `json:"error"`
	Validation struct {
		Status string `json:"status"`
	} `json:"validation"`
	HostFailure struct {
		Kind      events.FailureKind `json:"kind"`
		Retryable bool               `json:"retryable"`
	} `json:"host_failure"`
	Effects struct {
		HostInvoked  bool `json:"host_invoked"`
		StateWritten bool `json:"state_written"`
		QuotaSpent   bool `json:"quota_spent"`
	} `json:"effects"`
}

func runOnceArgs(flags ...string) []string {
	return append([]string{"turn", "run-once", "--goal-id", "g", "--execute", "--format", "json"}, flags...)
}

// runOnce also checks that the exit status agrees with the result.
func runOnce(w *loopxtest.World, flags ...string) execution {
	w.T.Helper()
	result := w.Run(runOnceArgs(flags...)...)
	turn := loopxtest.Decode[execution](w, result)
	if turn.OK != (result.Code == 0) || turn.OK != (turn.Status == "committed" || turn.Status == "stopped") {
		w.T.Fatalf("exit status %d with %s", result.Code, result.Stdout)
	}
	return turn
}

func status(w *loopxtest.World) projections.Status {
	w.T.Helper()
	return loopxtest.JSON[projections.Status](w, "status", "--goal-id", "g")
}

// wantSlots checks the debits, and that no reservation is left.
func wantSlots(w *loopxtest.World, spent int) {
	w.T.Helper()
	debits := len(loopxtest.Payloads[*events.QuotaDebited](w, "g"))
	if quota := status(w).Quota; debits != spent || quota.SpentSlots != spent || quota.ReservedSlots != 0 {
		w.T.Fatalf(
			"%d debits, %d slots spent and %d reserved; want %d spent",
			debits,
			quota.SpentSlots,
			quota.ReservedSlots,
			spent,
		)
	}
}

package turns_test

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

func TestAFullDiskLeavesTheGoalUsable(t *testing.T) {
	t.Parallel()
	w := loopxtest.OnSmallDisk(t, 96)
	began, goOn := w.Pipe("began"), w.Pipe("go")
	w.Goal("g", w.Host(`if mkdir "$WORLD/once"; then echo > "$WORLD/began"; cat "$WORLD/go"; fi; `+countingHost)...)

	// The disk fills during the first turn, and is full from the start of the second command.
	first := w.Start("turn", "run-once", "--execute")
	began.AwaitLine()
	if err := os.WriteFile(w.Home+"/filler", make([]byte, 96<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	goOn.Release()
	for _, result := range []loopxtest.Result{first.Wait(), w.Run("turn", "run-once", "--execute")} {
		saysSo := strings.Contains(result.Stderr, "no space left") || strings.Contains(result.Stderr, "disk is full")
		if result.Code != 1 || !saysSo {
			t.Errorf("%+v", result)
		}
	}
	if err := os.Remove(w.Home + "/filler"); err != nil {
		t.Fatal(err)
	}
	if turn := runOnce(w); turn.Status != "committed" {
		t.Errorf("%+v", turn)
	}
	wantSlots(w, 1)
}

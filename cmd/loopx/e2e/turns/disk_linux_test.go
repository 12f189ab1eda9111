package turns_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

func TestAFullDiskLeavesTheGoalUsable(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	if err := os.Mkdir(w.Home, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mount("tmpfs", w.Home, "tmpfs", 0, "size=96m,mode=0700"); err != nil {
		t.Skipf("a small disk takes the right to mount one: %v", err)
	}
	t.Cleanup(func() {
		loopxtest.StopBus(w.Home)
		_ = syscall.Unmount(w.Home, syscall.MNT_DETACH)
	})
	fill := `cat /dev/zero > "$WORLD/loopx-home/filler" 2>/dev/null; `
	w.Goal("g", w.Host(`if mkdir "$WORLD/once"; then `+fill+`fi; `+countingHost)...)

	// The disk fills during the first turn, and is full from the start of the second command.
	for range 2 {
		if result := w.Run(
			"turn",
			"run-once",
			"--execute",
		); result.Code != 1 ||
			!strings.Contains(result.Stderr, "no space left") && !strings.Contains(result.Stderr, "disk is full") {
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

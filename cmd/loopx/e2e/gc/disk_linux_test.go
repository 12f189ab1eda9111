package gc_test

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

func TestAnUnfinishedGoalGoesOnAfterItsChecksFilledTheDisk(t *testing.T) {
	t.Parallel()
	w := loopxtest.OnSmallDisk(t, 48)
	host := w.Host(`echo $LOOPX_TURN_ID >>work; result validated_progress`)
	w.Goal("g", append(host, "--validate", "head -c 8M /dev/urandom >app")...)
	var last loopxtest.Result
	for turn := 0; turn < 10 && last.Code == 0; turn++ {
		last = w.Run("turn", "run-once", "--execute")
	}
	if !strings.Contains(last.Stdout+last.Stderr, "loopx gc") {
		t.Fatalf("the last turn: %+v", last)
	}
	w.Must("goal", "pause")
	w.Must("gc", "--yes")
	w.Must("goal", "resume")
	w.Must("turn", "run-once", "--execute")
	w.Must("audit", "recheck", "g-turn-1")
}

func TestGCFreesADiskThatIsFullToTheLastByte(t *testing.T) {
	t.Parallel()
	w := withProject(loopxtest.OnSmallDisk(t, 48))
	isolated(w, "g")
	w.Must("run")
	isolated(w, "spare")
	loopxtest.StopBus(w.Home)
	if err := os.WriteFile(w.Home+"/filler", make([]byte, 48<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	w.Must("status", "--goal-id", "g")
	w.Must("goal", "pause", "--goal-id", "spare")
	w.Must("goal", "cancel", "--goal-id", "spare")
	w.Must("goal", "pull", "--goal-id", "g")
	says(w, 0, "of trees on the bus (g", "gc", "--yes")
	w.Must("audit", "verify", "--goal-id", "g")

	w.Git("rm", "-rq", "data")
	w.Goal("next", w.Host(`echo >work; result validated_completion`)...)
	w.Must("run", "--goal-id", "next")
}

package fleet_test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"loopx/bus"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

func TestAFleetsGoalsShareOneCacheAndItsOperatorFreesTheBus(t *testing.T) {
	t.Parallel()
	f := onCluster(t)
	f.join(bus.Scheduler)
	f.join(bus.Validator)
	worker := f.join(bus.Worker)
	for i := range 8 {
		content := make([]byte, 64<<10)
		_, _ = rand.Read(content)
		f.Write(fmt.Sprint("data", i), string(content))
	}
	f.start("a", `echo >a`)
	f.finish()
	f.Write("data0", "changed")
	f.create("next", "b", `echo >b`)

	refused := f.With("LOOPX_CREDS="+f.cluster.CredsFile(bus.Worker)).Run("gc", "--yes")
	f.holds(refused.Stderr, "Only the operator's credentials")
	freed := loopxtest.JSON[struct {
		Bus struct {
			Goals []string
			Bytes int
		}
	}](f.World, "gc", "--yes").Bus
	f.equal("the freed goals", freed.Goals, "[g]")
	f.equal("whether the file that only g had is gone", freed.Bytes > 64<<10, "true")

	f.Must("goal", "start", "--goal-id", "next")
	awaitIn[*events.GoalCompleted](f, "next", 1)
	f.Must("audit", "verify", "--goal-id", "next")
	caches, err := filepath.Glob(filepath.Join(worker.home, "trees", "*", "objects"))
	f.check(err)
	f.equal("the worker's caches, "+strings.Join(caches, " "), len(caches), "1")
}

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
)

// measureReplay times the commands that read a goal's whole history, at two sizes.
func measureReplay(b *bench) {
	const wanted = 100_000
	w := b.newWorld()
	t := table{{"Command", "Events", "Time", "Events/s", "Target", "Peak memory"}}
	for _, atLeast := range []int{b.longEvents / 10, b.longEvents} {
		id := fmt.Sprint("goal-", atLeast)
		h := goaltest.Long(b, id, atLeast)
		h.Save(w.store.Bus)
		flushDisks()
		for _, line := range []string{"replay --no-timeline", "replay", "audit verify"} {
			uncached := func() *exec.Cmd {
				b.check(os.RemoveAll(store.CacheRoot(w.home)))
				return w.loopx(w.root, append(strings.Fields(line), "--goal-id", id)...)
			}
			took := medians(fewRuns, func() time.Duration { return b.time(uncached()) })[0]
			rate := int(float64(len(h.Messages)) / took.Seconds())
			t.add(
				"`"+line+"`",
				count(len(h.Messages)),
				millis(took),
				count(rate),
				target(count(wanted), rate >= wanted),
				megabytes(b.peakMemory(uncached())),
			)
		}
	}
	t.print(
		"Replay and verify",
		fmt.Sprintf("Medians of %d runs of the real program, from start to exit, with its caches deleted before each. "+
			"Every turn of the history has its own envelope, diff and output. Memory is sampled in one more run.", fewRuns),
	)
}

package fleet_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"loopx/bus"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

// BenchmarkWorkers measures accepted turns a second, with a host that sleeps 200 ms and changes a
// file. Sixteen turns are open at any time: two in each of eight goals, or all in one.
func BenchmarkWorkers(b *testing.B) {
	const open = 16
	for _, goals := range []int{8, 1} {
		for _, workers := range []int{1, 8} {
			b.Run(fmt.Sprintf("goals=%d/workers=%d", goals, workers), func(b *testing.B) {
				w := loopxtest.New(b)
				f := &fleet{World: w, bus: w.Store().Bus}
				var todos []string
				for i := range open / goals {
					todos = append(todos, fmt.Sprint("t", i))
				}
				for i := range goals {
					f.create(
						fmt.Sprint("g", i),
						strings.Join(todos, " "),
						`sleep 0.2; echo $LOOPX_TURN_ID >$todo; result validated_progress; exit`,
						"--parallel",
						fmt.Sprint(open/goals),
						"--allowed-slots",
						"100000",
						"--max-turns",
						"100000",
						"--max-turn-tokens",
						"1000",
					)
					f.Must("goal", "start", "--goal-id", fmt.Sprint("g", i))
				}
				lease := []string{"--lease-seconds", fmt.Sprint(bus.DefaultLease.Seconds())}
				for range workers {
					f.join(bus.Worker, lease...)
				}
				f.join(bus.Validator, append(lease, "--concurrency", "8")...)
				f.join(bus.Scheduler, lease...)
				f.countDebits(b, 2*workers)
			})
		}
	}
}

// countDebits takes one accepted turn for one iteration, once the first few have warmed the fleet up.
func (f *fleet) countDebits(b *testing.B, warmUp int) {
	next, stop := iter.Pull2(f.bus.Follow(b.Context(), bus.Filter{Types: events.TypesOf(&events.QuotaDebited{})}, 0))
	defer stop()
	debit := func() {
		_, err, _ := next()
		f.check(err)
	}
	for range warmUp {
		debit()
	}
	for b.Loop() {
		debit()
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "turns/s")
}

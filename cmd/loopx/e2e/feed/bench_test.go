package feed_test

import (
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

// BenchmarkTurnWithFollowers runs trivial turns back to back, beside a hundred following processes.
func BenchmarkTurnWithFollowers(b *testing.B) {
	for _, c := range []struct {
		name, goalID string
		followers    int
	}{{"none", "g", 0}, {"100 of another goal", "other", 100}, {"100 of the same goal", "g", 100}} {
		b.Run(c.name, func(b *testing.B) {
			w := loopxtest.New(b)
			w.Goal("other")
			w.Goal(
				"g",
				append(
					w.Host("echo $$ >> work; result validated_progress"),
					"--allowed-slots",
					"100000",
					"--max-turns",
					"100000",
					"--max-total-tokens",
					"1000000000000",
				)...)
			for range c.followers {
				w.Start("events", "--follow", "--format", "json", "--goal-id", c.goalID).Stdout.Await("TodoAdded")
			}
			for b.Loop() {
				w.Must("turn", "run-once", "--goal-id", "g", "--execute")
			}
		})
	}
}

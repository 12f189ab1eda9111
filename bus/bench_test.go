package bus_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
)

func sized(msgs []bus.Message) []bus.Message {
	for i := range msgs {
		msgs[i].Body = make([]byte, 400)
	}
	return msgs
}

// BenchmarkTurns does what the bus does for a turn: a blob, six appends, and the three roles' wake-ups.
func BenchmarkTurns(b *testing.B) {
	turn := [][]events.Type{
		{"QuotaChecked", "TurnStarted"}, {"TurnClaimed"}, {"ResultParsed"}, {"ValidationClaimed"}, {"Validated"},
		{"TurnEnded", "TodoCompleted", "QuotaDebited"},
	}
	for _, goals := range []int{1, 128} {
		b.Run(fmt.Sprint(goals, "goals"), func(b *testing.B) {
			conn := bustest.Connect(b)
			for _, role := range []bus.Role{bus.Scheduler, bus.Worker, bus.Validator} {
				background(b, func(ctx context.Context) error {
					handle := func(context.Context, bus.Message) (time.Time, error) {
						return time.Time{}, nil
					}
					return conn.ConsumeShared(ctx, role, []string{queue}, 128, nil, handle)
				})
			}
			var started atomic.Int64
			var writers sync.WaitGroup
			b.ResetTimer()
			for goal := range goals {
				writers.Go(func() {
					goalID, head := "g"+strconv.Itoa(goal), uint64(0)
					for n := started.Add(1); n <= int64(b.N); n = started.Add(1) {
						_, err := conn.PutBlob(b.Context(), fmt.Appendf(make([]byte, 3000), "%d", n))
						for i := 0; i < len(turn) && err == nil; i++ {
							head, err = conn.Append(b.Context(), goalID, head, sized(decision(goalID, turn[i]...)))
						}
						if err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			writers.Wait()
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "turns/s")
		})
	}
}

// BenchmarkReads runs on a log of 10,000 small goals and one of 100,000 events.
func BenchmarkReads(b *testing.B) {
	options := bus.Options{Home: bustest.Home(b)}
	conn := bustest.Join(b, options)
	var writers sync.WaitGroup
	for goal := range 10_000 {
		writers.Go(func() {
			goalID := "g" + strconv.Itoa(goal)
			_, err := conn.Append(b.Context(), goalID, 0, sized(decision(goalID, "GoalCreated", "TodoAdded")))
			if err != nil {
				b.Error(err)
			}
		})
	}
	writers.Wait()
	var head uint64
	for range 100 {
		var err error
		head, err = conn.Append(b.Context(), "long", head, sized(slices.Repeat(decision("long", "TodoAdded"), 1000)))
		check(b, err)
	}
	read := func(b *testing.B, conn *bus.Bus, goalID string, after uint64) {
		for _, err := range conn.Read(b.Context(), goalID, after) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
	for name, once := range map[string]func(*testing.B){
		"100k events": func(b *testing.B) { read(b, conn, "long", 0) },
		"nothing new": func(b *testing.B) { read(b, conn, "long", head) },
		"one new":     func(b *testing.B) { read(b, conn, "long", head-1) },
		"old goal":    func(b *testing.B) { read(b, conn, "g1", 0) },
		"connect": func(b *testing.B) {
			fresh, err := bus.Connect(b.Context(), options)
			check(b, err)
			read(b, fresh, "long", head)
			fresh.Close()
		},
		"private consumer": func(b *testing.B) {
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			check(b, conn.ConsumeGoal(ctx, bus.Scheduler, "long", head-1, func(bus.Message) { stop() }))
		},
		"goals": func(b *testing.B) {
			_, err := conn.Goals(b.Context(), "")
			check(b, err)
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				once(b)
			}
		})
	}
}

// BenchmarkWakeUps has each goal's handler append the event that wakes it next.
func BenchmarkWakeUps(b *testing.B) {
	for _, queues := range [][]string{{queue}, {queue, "idle1", "idle2", "idle3"}} {
		for _, goals := range []int{1, 128} {
			b.Run(fmt.Sprintf("%dqueues/%dgoals", len(queues), goals), func(b *testing.B) {
				conn := bustest.Connect(b)
				ctx, stop := context.WithCancel(b.Context())
				defer stop()
				var handled atomic.Int64
				handle := func(ctx context.Context, wake bus.Message) (time.Time, error) {
					if handled.Add(1) >= int64(b.N) {
						stop()
					}
					_, err := conn.Append(ctx, wake.GoalID, wake.Sequence, decision(wake.GoalID, "TurnStarted"))
					return time.Time{}, err
				}
				for goal := range goals {
					add(b, conn, decision("g"+strconv.Itoa(goal), "TurnStarted"))
				}
				check(b, conn.ConsumeShared(ctx, bus.Worker, queues, 128, b.ResetTimer, handle))
			})
		}
	}
}

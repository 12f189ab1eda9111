package bus_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
)

func backlogOf(t *testing.T, b *bus.Bus, role bus.Role) (waiting, inProgress int) {
	backlog, err := b.Backlog(t.Context())
	check(t, err)
	for _, consumer := range backlog {
		if consumer.Role == role {
			waiting, inProgress = waiting+consumer.Waiting, inProgress+consumer.InProgress
		}
	}
	return waiting, inProgress
}

func TestEachRoleIsWokenByItsOwnEvents(t *testing.T) {
	t.Parallel()
	for role, own := range map[bus.Role]events.Type{
		bus.Worker: "TurnStarted", bus.Validator: "CheckStarted", bus.Scheduler: "Validated",
	} {
		b := bustest.Connect(t)
		add(t, b, decision("g", "GoalCreated", "QuotaChecked", own, "TurnClaimed"))
		private := make(chan bus.Message, 10)
		background(t, func(ctx context.Context) error {
			return b.ConsumeGoal(ctx, role, "g", 1, func(wake bus.Message) { private <- wake })
		})
		shared := wakeUps(t, b, role, queue)
		for _, wake := range []bus.Message{receive(t, shared), receive(t, private)} {
			if wake.Sequence != 3 || wake.GoalID != "g" || string(wake.Body) != string(wake.Type) {
				t.Errorf("the %s was woken by %+v", role, wake)
			}
		}
		eventually(t, "the wake-up is acknowledged", func() bool {
			waiting, inProgress := backlogOf(t, b, role)
			return waiting+inProgress == 0
		})
	}
}

func TestWorkIsTakenOnlyForFreeSlots(t *testing.T) {
	t.Parallel()
	for _, queues := range [][]string{{"a"}, {"a", "b", "c"}} {
		options := bus.Options{Home: bustest.Home(t)}
		b := bustest.Join(t, options)
		const total = 30
		for i := range total {
			msgs := decision("g"+strconv.Itoa(i), "TurnStarted")
			msgs[0].Queue = queues[i%len(queues)]
			add(t, b, msgs)
		}
		held, release := make(chan bus.Message, total), make(chan struct{})
		background(t, func(ctx context.Context) error {
			handle := func(_ context.Context, wake bus.Message) (time.Time, error) {
				held <- wake
				<-release
				return time.Time{}, nil
			}
			return b.ConsumeShared(ctx, bus.Worker, queues, 2, nil, handle)
		})
		seen := map[uint64]bool{receive(t, held).Sequence: true, receive(t, held).Sequence: true}
		// The lease outlasts the test, so the second process gets the rest only if the first holds none of it.
		options.Lease = time.Hour
		for rest := wakeUps(t, bustest.Join(t, options), bus.Worker, queues...); len(seen) < total; {
			seen[receive(t, rest).Sequence] = true
		}
		if len(held) > 0 {
			t.Errorf("%d queues: a third handler ran in two slots", len(queues))
		}
		close(release)
	}
}

func TestADrainingHandlerKeepsItsDelivery(t *testing.T) {
	slow(t)
	t.Parallel()
	const lease = 600 * time.Millisecond
	options := bus.Options{Home: bustest.Home(t), Lease: lease}
	b := bustest.Join(t, options)
	add(t, b, decision("g", "TurnStarted"))
	started := make(chan struct{})
	var finished atomic.Bool
	stop := background(t, func(ctx context.Context) error {
		handle := func(ctx context.Context, _ bus.Message) (time.Time, error) {
			close(started)
			time.Sleep(3 * lease)
			finished.Store(ctx.Err() == nil)
			return time.Time{}, nil
		}
		return b.ConsumeShared(ctx, bus.Worker, []string{queue}, 2, nil, handle)
	})
	receive(t, started)
	rival := wakeUps(t, bustest.Join(t, options), bus.Worker, queue)
	stop()
	if !finished.Load() || len(rival) > 0 {
		t.Fatalf("finished with a live context: %v; taken by the rival: %d", finished.Load(), len(rival))
	}
}

func TestADeadProcessLosesItsDelivery(t *testing.T) {
	t.Parallel()
	options := bus.Options{Home: bustest.Home(t), Lease: 200 * time.Millisecond}
	doomed, heir := bustest.Join(t, options), bustest.Join(t, options)
	sequence := add(t, heir, decision("g", "TurnStarted"))
	handle := func(context.Context, bus.Message) (time.Time, error) {
		doomed.Close()
		return time.Time{}, nil
	}
	err := doomed.ConsumeShared(t.Context(), bus.Worker, []string{queue}, 1, nil, handle)
	wantError(t, err, bus.ErrClosed)
	if wake := receive(t, wakeUps(t, heir, bus.Worker, queue)); wake.Sequence != sequence {
		t.Fatalf("woken by %+v", wake)
	}
}

func TestPutOffWakeUpsComeBackAndBlockNothing(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	for range 2 {
		add(t, b, slices.Repeat(decision("later", "TodoAdded"), 600))
	}
	add(t, b, decision("fresh", "TodoAdded"))
	var calls int
	var due time.Time
	done := make(chan time.Time, 1)
	background(t, func(ctx context.Context) error {
		handle := func(_ context.Context, wake bus.Message) (time.Time, error) {
			if wake.GoalID == "later" {
				return time.Now().Add(time.Hour), nil
			}
			switch calls++; calls {
			case 1:
				return time.Time{}, errors.New("not now")
			case 2:
				due = time.Now().Add(100 * time.Millisecond)
				return due, nil
			}
			done <- time.Now()
			return time.Time{}, nil
		}
		return b.ConsumeShared(ctx, bus.Scheduler, nil, 1, nil, handle)
	})
	if at := receive(t, done); at.Before(due) {
		t.Fatalf("came back %s early", due.Sub(at))
	}
}

func TestAProcessThatStopsKeepsNoWakeUp(t *testing.T) {
	t.Parallel()
	slow(t)
	for _, queues := range [][]string{{queue}, {queue, "idle"}} {
		// The lease outlasts the test, so a wake-up that is dropped on its way never comes again.
		b := bustest.Join(t, bus.Options{Home: bustest.Home(t), Lease: time.Hour})
		const total = 300
		add(t, b, slices.Repeat(decision("g", "TurnStarted"), total))
		var handled atomic.Int64
		for handled.Load() < total {
			ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
			handle := func(context.Context, bus.Message) (time.Time, error) {
				handled.Add(1)
				stop()
				return time.Time{}, nil
			}
			before := handled.Load()
			check(t, b.ConsumeShared(ctx, bus.Worker, queues, 64, nil, handle))
			stop()
			if handled.Load() == before {
				t.Fatalf("%d queues: only %d of %d came", len(queues), before, total)
			}
		}
	}
}

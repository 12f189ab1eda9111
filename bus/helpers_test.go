package bus_test

import (
	"context"
	"errors"
	"iter"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"loopx/bus"
	"loopx/events"
)

const queue = "dsh_default"

func decision(goalID string, types ...events.Type) []bus.Message {
	msgs := make([]bus.Message, len(types))
	for i, eventType := range types {
		subject := bus.Subject{GoalID: goalID, Type: eventType, Queue: queue}
		msgs[i] = bus.Message{Subject: subject, Body: []byte(eventType)}
	}
	return msgs
}

// slow marks a test that starts processes, or waits out a lease or a silence.
func slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts processes or waits for seconds")
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// add appends at the goal's head, as often as it takes.
func add(t testing.TB, b *bus.Bus, msgs []bus.Message) uint64 {
	t.Helper()
	for {
		var head uint64
		for _, msg := range collect(t, b.Read(t.Context(), msgs[0].GoalID, 0)) {
			head = msg.Sequence
		}
		last, err := b.Append(t.Context(), msgs[0].GoalID, head, msgs)
		if !errors.Is(err, bus.ErrUncertain) {
			check(t, err)
			return last
		}
	}
}

func collect(t testing.TB, messages iter.Seq2[bus.Message, error]) (all []bus.Message) {
	t.Helper()
	for msg, err := range messages {
		check(t, err)
		all = append(all, msg)
	}
	return all
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(40 * time.Second):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

// eventually polls for a state of the server that gives no signal.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatalf("never saw that %s", what)
		}
	}
}

// background runs work until stop is called or the test ends.
func background(t testing.TB, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := work(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	return stop
}

// wakeUps consumes a role's shared wake-ups into a channel.
func wakeUps(t testing.TB, b *bus.Bus, role bus.Role, queues ...string) <-chan bus.Message {
	wakes := make(chan bus.Message, 10_000)
	background(t, func(ctx context.Context) error {
		handle := func(_ context.Context, wake bus.Message) (time.Time, error) {
			wakes <- wake
			return time.Time{}, nil
		}
		return b.ConsumeShared(ctx, role, queues, 4, nil, handle)
	})
	return wakes
}

func follow(t testing.TB, b *bus.Bus, f bus.Filter, after uint64) <-chan bus.Message {
	messages := make(chan bus.Message, 10_000)
	background(t, func(ctx context.Context) error {
		for msg, err := range b.Follow(ctx, f, after) {
			if err != nil {
				return err
			}
			messages <- msg
		}
		return nil
	})
	return messages
}

func plainClient(t testing.TB, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(url, append(options, quiet)...)
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

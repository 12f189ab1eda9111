package bus_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
)

func TestAppendIsGuardedAndReadsBack(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.Connect(t), t.Context()
	want := decision("g", "GoalCreated", "TodoAdded")
	want[1].Staged = true
	last, err := b.Append(ctx, "g", 0, want)
	check(t, err)
	add(t, b, decision("other", "GoalCreated"))
	for _, after := range []uint64{0, 1, 3} {
		_, err = b.Append(ctx, "g", after, decision("g", "TodoAdded", "TodoAdded"))
		wantError(t, err, bus.ErrConflict)
	}
	want[0].Sequence, want[1].Sequence = 1, 2
	if got := collect(t, b.Read(ctx, "g", 0)); last != 2 || !reflect.DeepEqual(got, want) {
		t.Fatalf("last %d, read %+v", last, got)
	}
	if got := append(collect(t, b.Read(ctx, "g", 2)), collect(t, b.Read(ctx, "absent", 0))...); len(got) != 0 {
		t.Fatalf("read %+v", got)
	}
	if last, err := b.LastSequence(ctx); last != 3 || err != nil {
		t.Fatalf("last sequence %d, %v", last, err)
	}
}

func TestAppendRefusesBadInput(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	huge := decision("g", "TodoAdded")
	huge[0].Body = make([]byte, 1<<20)
	for name, msgs := range map[string][]bus.Message{
		"empty":        nil,
		"too many":     slices.Repeat(decision("g", "TodoAdded"), bus.MaxBatch+1),
		"too large":    huge,
		"another goal": decision("h", "TodoAdded"),
		"wildcard":     decision("g", "*"),
		"line break":   decision("g", "A\r\nPUB x"),
	} {
		if _, err := b.Append(t.Context(), "g", 0, msgs); err == nil || errors.Is(err, bus.ErrUncertain) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for _, goalID := range []string{"", "*", "a.b"} {
		refused := false
		for _, err := range b.Read(t.Context(), goalID, 0) {
			refused = err != nil
		}
		if !refused {
			t.Errorf("read goal %q", goalID)
		}
	}
}

func TestReadPagesAndStopsAtTheHeadItBeganWith(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	large := slices.Repeat(decision("g", "TodoAdded"), 12)
	for i := range large {
		large[i].Body = bytes.Repeat([]byte{byte(i)}, events.MaxSize)
	}
	add(t, b, large)
	head := add(t, b, slices.Repeat(decision("g", "TodoEdited"), bus.MaxBatch))
	var read uint64
	for msg, err := range b.Read(t.Context(), "g", 0) {
		check(t, err)
		read++
		if read == 1 {
			_, err := b.Append(t.Context(), "g", head, decision("g", "GoalPaused"))
			check(t, err)
		}
		if msg.Sequence != read || read <= 12 && !bytes.Equal(msg.Body, large[read-1].Body) {
			t.Fatalf("message %d is wrong", read)
		}
	}
	if read != head {
		t.Fatalf("read %d of %d", read, head)
	}
}

func TestScanFollowAndGoalsFilter(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.Connect(t), t.Context()
	elsewhere := decision("a", "GoalCreated", "TodoAdded")
	elsewhere[0].Queue, elsewhere[1].Queue = "far", "far"
	add(t, b, decision("b", "GoalCreated", "TodoAdded", "GoalPaused"))
	add(t, b, elsewhere)
	for want, f := range map[string]bus.Filter{
		"[2 3 4 5]": {},
		"[2 5]":     {Types: []events.Type{"TodoAdded"}},
		"[3 4]":     {Types: []events.Type{"GoalPaused", "GoalCreated"}},
		"[4 5]":     {Queue: "far"},
		"[]":        {GoalID: "b", Queue: "far"},
	} {
		var got []uint64
		for _, msg := range collect(t, b.Scan(ctx, f, 1)) {
			got = append(got, msg.Sequence)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%+v gave %v, want %s", f, got, want)
		}
	}
	for queue, want := range map[string][]string{"": {"a", "b"}, "far": {"a"}, "none": nil} {
		if got, err := b.Goals(ctx, queue); err != nil || !slices.Equal(got, want) {
			t.Errorf("goals on %q: %v, %v", queue, got, err)
		}
	}
	live := follow(t, b, bus.Filter{Types: []events.Type{"TodoAdded"}}, 2)
	first := receive(t, live)
	last := add(t, b, decision("b", "GoalResumed", "TodoAdded"))
	if second := receive(t, live); first.Sequence != 5 || second.Sequence != last {
		t.Fatalf("followed %d and %d", first.Sequence, second.Sequence)
	}
}

func TestRacingWritersNeverFork(t *testing.T) {
	t.Parallel()
	options := bus.Options{Home: bustest.Home(t)}
	race(t, []*bus.Bus{bustest.Join(t, options), bustest.Join(t, options)}, 10, func() {})
}

// race has two writers on each connection fight over each of several goals. Every message holds its
// place in its goal, so a fork, a torn decision or a lost acknowledged write shows.
func race(t *testing.T, connections []*bus.Bus, wins int, midway func()) {
	const goals = 6
	var writers sync.WaitGroup
	var acknowledged sync.Map
	midway = sync.OnceFunc(midway)
	for writer := range 2 * goals * len(connections) {
		b, goalID := connections[writer/goals%len(connections)], "race"+strconv.Itoa(writer%goals)
		writers.Go(func() {
			var head uint64
			for count, won := 0, 0; won < wins; {
				for msg, err := range b.Read(t.Context(), goalID, head) {
					if err != nil {
						t.Error(err)
						return
					}
					head = msg.Sequence
					count++
				}
				msgs := slices.Repeat(decision(goalID, "TodoAdded"), 1+(writer+won)%3)
				for i := range msgs {
					msgs[i].Body = fmt.Appendf(nil, "%d %d by %d", count+i, len(msgs)-1-i, writer)
				}
				last, err := b.Append(t.Context(), goalID, head, msgs)
				if err == nil {
					acknowledged.Store(last, string(msgs[len(msgs)-1].Body))
					won++
					if won == wins/2 {
						midway()
					}
				} else if !errors.Is(err, bus.ErrConflict) && !errors.Is(err, bus.ErrUncertain) {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	for goal := range goals {
		owed := 0
		for i, msg := range collect(t, connections[0].Read(t.Context(), "race"+strconv.Itoa(goal), 0)) {
			var place, rest int
			_, err := fmt.Sscan(string(msg.Body), &place, &rest)
			if err != nil || place != i || owed > 0 && rest != owed-1 {
				t.Fatalf("goal %d has %q in place %d", goal, msg.Body, i)
			}
			owed = rest
			acknowledged.CompareAndDelete(msg.Sequence, string(msg.Body))
		}
	}
	for sequence, body := range acknowledged.Range {
		t.Errorf("acknowledged %q is not at %d", body, sequence)
	}
}

func TestAStaleWriteDoesNotFailItsBatch(t *testing.T) {
	t.Parallel()
	options := bus.Options{Home: bustest.Home(t)}
	b, rival := bustest.Join(t, options), bustest.Join(t, options)
	for i := 0; i < 40; i += 4 {
		add(t, rival, decision("g"+strconv.Itoa(i), "GoalCreated"))
	}
	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() {
			goalID := "g" + strconv.Itoa(i)
			_, err := b.Append(t.Context(), goalID, 0, decision(goalID, "GoalCreated", "TodoAdded"))
			if i%4 == 0 && !errors.Is(err, bus.ErrConflict) || i%4 != 0 && err != nil {
				t.Errorf("goal %d: %v", i, err)
			}
		})
	}
	writers.Wait()
}

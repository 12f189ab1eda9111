package feed_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
	"loopx/projections/feed"
)

func (l *testLog) durable(name string) *reader {
	l.t.Helper()
	r := l.reader(feed.Selection{}, 0)
	if _, err := r.Resume(l.t.Context(), name); err != nil {
		l.t.Fatal(err)
	}
	return r
}

func TestACursorStopsBeforeTheEventThatWasNotTaken(t *testing.T) {
	l, live, imported := newLog(t), goal(t, "g", 1), goal(t, "i", 2)
	imported.Do(aggregates.FinishImport{})
	l.append(staged(imported.Messages[:3])...)
	l.append(live.Messages...)
	l.append(imported.Messages[3])

	// Each reader takes one event and fails at the next, within the imported history too.
	var got []events.Event
	for errFull := errors.New("disk full"); len(got) < 6; {
		r := l.durable("one-by-one")
		deliver := r.Deliver
		r.Deliver = func(ctx context.Context, e events.Event) error {
			if len(r.got) == 1 {
				return errFull
			}
			return deliver(ctx, e)
		}
		if err := r.Read(t.Context()); len(r.got) != 1 || errors.Is(err, errFull) != (len(got) < 5) {
			t.Fatalf("after %s: got %s, %v", names(got), names(r.got), err)
		}
		got = append(got, r.got...)
	}
	expect(t, names(got), "g1 g2 i1 i2 i3 i4")
	expect(t, l.durable("one-by-one").read(t), "")
}

func TestTheLatestUserOfANameKeepsIt(t *testing.T) {
	l, g := newLog(t), goal(t, "g", 1)
	first, second := l.durable("shared"), l.durable("shared")
	l.append(g.Messages...)
	if err := first.Follow(t.Context()); err == nil || !strings.Contains(err.Error(), "taken over") {
		t.Errorf("the first user ended with %v", err)
	}
	expect(t, second.read(t), "g1 g2")
}

func TestANameKeepsItsSelection(t *testing.T) {
	l := newLog(t)
	l.durable("all")
	_, err := l.reader(feed.Selection{GoalID: "g"}, 0).Resume(t.Context(), "all")
	if err == nil || !strings.Contains(err.Error(), "all events of all goals, not all events of goal g") {
		t.Errorf("got %v", err)
	}
}

func TestARecordIsWrittenOnlyByWhoeverReadItLast(t *testing.T) {
	l, ctx := newLog(t), t.Context()
	mine := feed.NewRecord(l.bus, bus.Cursors, "r", 1)
	if err := errors.Join(mine.Write(ctx), mine.CheckUnchanged(ctx)); err != nil {
		t.Fatal(err)
	}
	theirs, err := feed.ReadRecord[int](ctx, l.bus, bus.Cursors, "r")
	if err != nil || theirs.Value != 1 || theirs.Write(ctx) != nil {
		t.Fatalf("got %+v, %v", theirs, err)
	}
	if err := l.bus.DeleteRecord(ctx, bus.Cursors, "r", 0); err != nil {
		t.Fatal(err)
	}
	errs := []error{mine.CheckUnchanged(ctx), mine.Write(ctx), theirs.CheckUnchanged(ctx), theirs.Write(ctx)}
	for _, err := range errs {
		if !errors.Is(err, bus.ErrConflict) {
			t.Errorf("got %v", err)
		}
	}
}

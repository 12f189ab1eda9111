package feed_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/projections/feed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testLog is a real bus that a test may append anything to.
type testLog struct {
	t      *testing.T
	bus    *bus.Bus
	guards map[string]uint64
}

func newLog(t *testing.T) *testLog {
	t.Parallel()
	return &testLog{t, bustest.Connect(t), map[string]uint64{}}
}

func (l *testLog) append(messages ...bus.Message) {
	l.t.Helper()
	for batch := range slices.Chunk(messages, bus.MaxBatch) {
		goalID := batch[0].GoalID
		last, err := l.bus.Append(l.t.Context(), goalID, l.guards[goalID], batch)
		l.guards[goalID] = last
		if err != nil {
			l.t.Fatal(err)
		}
	}
}

// reader is a feed with a store of its own, as a new process would have, that notes what it is given.
type reader struct {
	feed.Feed
	got      []events.Event
	reported []string
}

func (l *testLog) reader(selection feed.Selection, after uint64) *reader {
	l.t.Helper()
	position, err := feed.PositionAfter(l.t.Context(), l.bus, after)
	if err != nil {
		l.t.Fatal(err)
	}
	r := &reader{Feed: feed.Feed{Store: store.New(l.bus, l.t.TempDir()), Selection: selection, Position: position}}
	r.Report = func(err error) { r.reported = append(r.reported, err.Error()) }
	r.Deliver = func(_ context.Context, e events.Event) error {
		_, err := feed.JSON(e)
		if err == nil {
			r.got = append(r.got, e)
		}
		return err
	}
	return r
}

// read returns the names of the events that the next Read delivers, such as g1 for goal g's first.
func (r *reader) read(t *testing.T) string {
	t.Helper()
	before := len(r.got)
	if err := r.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	return names(r.got[before:])
}

func names(log []events.Event) string {
	var words []string
	for _, e := range log {
		words = append(words, fmt.Sprint(e.GoalID, e.Version))
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %.300q\nwant %.300q", got, want)
	}
}

// goal returns a history of GoalCreated and so many TodoAdded.
func goal(t *testing.T, id string, todos int) *goaltest.History {
	h := goaltest.New(t, id, goaltest.Settings())
	for n := range todos {
		h.AddTodo(fmt.Sprint("todo-", n))
	}
	return h
}

func staged(messages []bus.Message) []bus.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].Staged = true
	}
	return messages
}

func TestWhatAGoalDidNotApplyIsReportedAndWithheld(t *testing.T) {
	l, g := newLog(t), goal(t, "g", 1)
	debit := bus.Subject{GoalID: "g", Type: "QuotaDebited", Queue: "q"}
	g.Forge("g-turn-1", &events.QuotaDebited{Slots: 1})
	unfinished, err := store.Seal([]events.Event{
		{Header: events.Header{GoalID: "g", Version: 4, Type: "GoalPaused", Queue: "q"}, Data: &events.GoalPaused{}},
		{Data: &events.GoalResumed{}},
	}, g.Hash)
	if err != nil {
		t.Fatal(err)
	}
	g.AddTodo("last")
	l.append(g.Messages[0], g.Messages[1], bus.Message{Subject: debit, Body: []byte("junk")}, g.Messages[1],
		g.Messages[2], unfinished[0], g.Messages[3])
	l.append(bus.Message{
		Subject: bus.Subject{GoalID: strings.Repeat("x", 100), Type: "GoalPaused", Queue: "q"},
		Body:    []byte("junk"),
	})

	all := l.reader(feed.Selection{}, 0)
	expect(t, all.read(t), "g1 g2 g4")
	for i, why := range []string{
		"sequence 3 is not", "sequence 4 is not", "sequence 5, event 3 (QuotaDebited) breaks a rule",
		"sequence 6 is not", "sequence 8",
	} {
		if len(all.reported) != 5 || !strings.Contains(all.reported[i], why) {
			t.Fatalf("no %q in %q", why, all.reported)
		}
	}
	debits := l.reader(feed.Selection{Types: []events.Type{"QuotaDebited"}}, 4)
	expect(t, debits.read(t), "")
	if len(debits.reported) != 1 {
		t.Errorf("reported %q", debits.reported)
	}
}

func TestADecisionIsDeliveredOnlyOnceItIsWhole(t *testing.T) {
	l, g := newLog(t), goal(t, "g", 1)
	g.Start() // QuotaChecked and TurnStarted are one decision, after EditsTaken.
	l.append(g.Messages[:4]...)
	r := l.reader(feed.Selection{}, 0)
	deliver := r.Deliver
	r.Deliver = func(ctx context.Context, e events.Event) error {
		if e.Version == 3 { // The store has by now seen half of the decision.
			l.append(g.Messages[4])
		}
		return deliver(ctx, e)
	}
	expect(t, r.read(t)+" "+r.read(t), "g1 g2 g3 g4 g5")

	h := goal(t, "h", 1)
	h.Start()
	l.append(h.Messages[:4]...)
	expect(t, l.reader(feed.Selection{GoalID: "h"}, 0).read(t), "h1 h2 h3")
	if len(r.reported) > 0 {
		t.Errorf("reported %q", r.reported)
	}
}

func TestAnEventWithNoJSONFormDoesNotStopTheFeed(t *testing.T) {
	l, g := newLog(t), goal(t, "g", 0)
	settings := goaltest.Settings()
	settings.Budget.WindowHours = math.NaN()
	g.Forge("", &events.GoalConfigured{Objective: "x", Settings: settings})
	g.Forge("", &events.GoalPaused{})
	l.append(g.Messages...)
	r := l.reader(feed.Selection{}, 0)
	expect(t, r.read(t), "g1 g3")
	if len(r.reported) != 1 {
		t.Errorf("reported %q", r.reported)
	}
}

func TestANewerEventStopsTheFeedRatherThanLeaveAGap(t *testing.T) {
	l, g := newLog(t), goal(t, "g", 0)
	g.Forge("", &events.GoalPaused{}, func(e *events.Event) { e.SchemaVersion++ })
	l.append(g.Messages...)
	r := l.reader(feed.Selection{}, 0)
	if err := r.Follow(t.Context()); !errors.Is(err, events.ErrNewer) || r.After != 0 {
		t.Errorf("got %v at %+v", err, r.Position)
	}
}

func TestImportedHistoryComesOnlyWithTheEndOfItsImport(t *testing.T) {
	l, live, imported := newLog(t), goal(t, "g", 2), goal(t, "i", 2)
	imported.Do(aggregates.FinishImport{})
	l.append(live.Messages[0])
	l.append(staged(imported.Messages[:2])...)
	l.append(live.Messages[1])
	l.append(staged(imported.Messages[2:3])...)
	l.append(live.Messages[2])
	early := l.reader(feed.Selection{}, 0)
	expect(t, early.read(t), "g1 g2 g3")

	l.append(imported.Messages[3])
	expect(t, early.read(t), "i1 i2 i3 i4")
	for i, e := range early.got {
		expect(t, l.reader(feed.Selection{}, e.Sequence).read(t), names(early.got[i+1:]))
	}
	expect(t, l.reader(feed.Selection{Types: []events.Type{"TodoAdded"}}, 0).read(t), "g2 g3 i2 i3")
	news := l.reader(feed.Selection{}, 0)
	news.NewsOnly = true
	expect(t, news.read(t), "g1 g2 g3 i4")
}

func TestAnyFilterFromAnyPlaceAgreesWithTheWholeFeed(t *testing.T) {
	l, random := newLog(t), rand.New(rand.NewPCG(3, 4))
	g, h := goaltest.Long(t, "g", 2600).Messages, goaltest.Long(t, "h", 300).Messages
	want, strays := len(g)+len(h), 0
	for rest := [][]bus.Message{g, h}; len(rest[0])+len(rest[1]) > 0; {
		which := random.IntN(2)
		n := min(len(rest[which]), random.IntN(300))
		l.append(rest[which][:n]...)
		if which == 0 && n > 0 {
			l.append(rest[0][random.IntN(n)/2]) // a repeat, perhaps in the middle of a decision
			strays++
		}
		rest[which] = rest[which][n:]
	}
	whole := l.reader(feed.Selection{}, 0)
	whole.read(t)
	if len(whole.got) != want || len(whole.reported) != strays {
		t.Fatalf("got %d of %d events, and %d reports of %d strays", len(whole.got), want, len(whole.reported), strays)
	}
	readers := 12
	if testing.Short() {
		readers = 3
	}
	for range readers {
		sample := func() events.Event { return whole.got[random.IntN(want)] }
		selection := feed.Selection{
			GoalID: []string{"", "g", "h"}[random.IntN(3)],
			Types:  []events.Type{sample().Type, sample().Type}[:random.IntN(3)],
		}
		after := sample().Sequence
		expect(t, l.reader(selection, after).read(t),
			names(slices.DeleteFunc(slices.Clone(whole.got), func(e events.Event) bool {
				return e.Sequence <= after || !selection.Wants(e.Type) ||
					selection.GoalID != "" && e.GoalID != selection.GoalID
			})))
	}
}

// A reader that has caught up hands the store what it reads next, which must not get past the checks.
func TestALiveReaderWithholdsTheSame(t *testing.T) {
	l, g := newLog(t), goal(t, "g", 1)
	l.append(g.Messages...)
	r := l.reader(feed.Selection{}, 0)
	expect(t, r.read(t), "g1 g2")
	g.Forge("g-turn-1", &events.QuotaDebited{Slots: 1})
	g.AddTodo("last")
	l.append(g.Messages[2], g.Messages[1], g.Messages[3])
	expect(t, r.read(t), "g4")
	if len(r.reported) != 2 {
		t.Errorf("reported %q", r.reported)
	}
}

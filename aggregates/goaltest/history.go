// Package goaltest makes histories for tests and benchmarks. The real aggregate decides every event,
// but no host or validator runs, so a long history takes seconds.
package goaltest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// History is a goal's log and blobs, in memory until Save.
type History struct {
	// Goal is the state after Messages.
	Goal     *state.Goal
	Messages []bus.Message
	Hash     events.Digest
	// Now is the time of the next decision. Each takes a second.
	Now events.Time
	// Decided, if set, is called after each decision.
	Decided func()

	tb    TB
	blobs [][]byte
	// saved counts the messages on the bus, and guard is the sequence of the last.
	saved int
	guard uint64
}

// Settings returns those of a default goal whose budget no test will use up, and that has no reviewer.
func Settings() events.Settings {
	settings := aggregates.DefaultSettings()
	settings.Runner.Project = "/project"
	settings.Runner.Place = events.Place("machine", "/project")
	settings.Runner.Validator.Command.Shell = "make test"
	settings.Review = events.Off
	settings.Budget = events.Budget{
		AllowedSlots: 1_000_000, WindowHours: 24, MaxTurns: 1_000_000, MaxTotalTokens: 1 << 40,
	}
	return settings
}

// New returns the history of a goal that has just been created, a week ago.
func New(tb TB, goalID string, settings events.Settings) *History {
	tb.Helper()
	weekAgo := time.Now().Truncate(time.Second).AddDate(0, 0, -7)
	h := &History{tb: tb, Goal: &state.Goal{ID: goalID}, Now: events.At(weekAgo)}
	created := events.GoalCreated{Objective: "Keep the parser's tests green", Settings: settings}
	h.Do(aggregates.CreateGoal{GoalCreated: created})
	return h
}

// Do makes one decision, and fails the test if the goal refuses.
func (h *History) Do(commands ...aggregates.Command) {
	if err := h.Try(commands...); err != nil {
		h.tb.Helper()
		h.tb.Fatal(err)
	}
}

// Try is Do for commands that may be refused.
func (h *History) Try(commands ...aggregates.Command) error {
	occasion := aggregates.Occasion{Now: h.Now, Actor: "test", CommandID: store.NewID(), NewID: store.NewID}
	d := aggregates.Begin(h.Goal, occasion)
	if err := d.Decide(commands...); err != nil {
		return err
	}
	if len(d.Events) > 0 {
		h.seal(d.Goal, d.Events)
	}
	return nil
}

// Forge adds a well-formed, correctly chained event that no command made. Each edit may change it first.
func (h *History) Forge(turnID string, data events.Data, edits ...func(*events.Event)) {
	g := h.Goal.Clone()
	e := events.Event{Data: data, Header: nextHeader(g, store.NewID(), data, h.Now)}
	e.TurnID = turnID
	for _, edit := range edits {
		edit(&e)
	}
	_ = g.Apply(e) // breaking a rule is the point
	h.seal(g, []events.Event{e})
}

func nextHeader(g *state.Goal, id string, data events.Data, now events.Time) events.Header {
	return events.Header{
		ID: id, GoalID: g.ID, Version: g.Version + 1, Type: events.TypeOf(data), Time: now, Actor: "forger",
		CausationID: g.LastEvent, SchemaVersion: events.Schema, Queue: aggregates.Queue(g.Settings),
	}
}

func (h *History) seal(after *state.Goal, decision []events.Event) {
	messages, err := store.Seal(decision, h.Hash)
	if err != nil {
		h.tb.Fatal(err)
	}
	h.Goal = after
	h.Messages = append(h.Messages, messages...)
	h.Hash = decision[len(decision)-1].Hash
	h.Now = h.Now.Add(time.Second)
	if h.Decided != nil {
		h.Decided()
	}
}

// Blob returns the digest of a text that Save will store.
func (h *History) Blob(format string, args ...any) events.Digest {
	content := fmt.Appendf(nil, format, args...)
	h.blobs = append(h.blobs, content)
	return events.DigestOf(content)
}

// Save puts on the bus what is not there yet.
func (h *History) Save(b *bus.Bus) {
	h.tb.Helper()
	var (
		puts errgroup.Group
		err  error
	)
	puts.SetLimit(512)
	for _, content := range h.blobs {
		puts.Go(func() error {
			_, err := b.PutBlob(h.tb.Context(), content)
			return err
		})
	}
	for err == nil && h.saved < len(h.Messages) {
		batch := h.Messages[h.saved:min(len(h.Messages), h.saved+bus.MaxBatch)]
		h.guard, err = b.Append(h.tb.Context(), h.Goal.ID, h.guard, batch)
		h.saved += len(batch)
	}
	h.blobs = nil
	if err := cmp.Or(puts.Wait(), err); err != nil {
		h.tb.Fatal(err)
	}
}

// TB is the part of testing.TB that a history needs, so that a benchmark program can stand in.
type TB interface {
	Helper()
	Fatal(args ...any)
	Context() context.Context
}

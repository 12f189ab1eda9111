package feed

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

const (
	// A reader can come upon a decision while the server is still storing it.
	// One that stays unfinished for decisionPatience was not appended as a whole.
	decisionPatience = 2 * time.Second
	decisionPoll     = 10 * time.Millisecond

	// reviewSpan is how many messages a review covers, give or take a decision.
	reviewSpan = 1024
)

// A judge tells events from the messages that their goal did not apply.
//
// The store has checked every link and rule on its way to a goal's head, and its snapshots remember
// that. So a goal with no faults needs no second look, whatever the feed's filter and position.
// Only a goal that has one is read again, to find which messages are meant.
type judge struct{ reviews map[string]*review }

// A review holds the findings on a stretch of one goal's messages.
type review struct {
	// It covers the sequences above after, up to read. The next can begin at end.
	after, read uint64
	end         store.Mark
	linked      map[uint64]bool
	strays      map[uint64]error
}

// rule returns the event that a message holds, or else the fault for which it is withheld.
func (j *judge) rule(ctx context.Context, goals *store.Store, message bus.Message) (e events.Event, fault, err error) {
	if fault := aggregates.CheckID("goal", message.GoalID); fault != nil {
		return e, fmt.Errorf("withheld the message at sequence %d: %w", message.Sequence, fault), nil
	}
	head, err := goals.Peek(ctx, message.GoalID, message.Sequence)
	if err != nil {
		return e, nil, err
	}
	if len(head.Faults) > 0 || message.Sequence > head.Sequence {
		if head, fault, err = j.checkLink(ctx, goals, head, message.Sequence); err != nil {
			return e, nil, err
		}
	}
	if fault == nil {
		e, fault = events.Decode(message.Body)
		e.Sequence = message.Sequence
	}
	if fault == nil && slices.Contains(head.Void, e.Version) {
		fault = brokenRule(head, e)
	}
	if fault != nil {
		return events.Event{}, fmt.Errorf("withheld from goal %s: %w", message.GoalID, fault), nil
	}
	return e, nil, nil
}

// checkLink finds whether a message is part of its goal's chain, and returns a head that knows so too.
func (j *judge) checkLink(ctx context.Context, goals *store.Store, head *store.Head, sequence uint64) (_ *store.Head, fault, err error) {
	r := j.reviews[head.ID]
	if r == nil || sequence <= r.after || sequence > r.read {
		if r, err = settledReview(ctx, goals.Bus, head.ID, startFor(head, r, sequence), sequence); err != nil {
			return nil, nil, err
		}
		if j.reviews == nil {
			j.reviews = map[string]*review{}
		}
		j.reviews[head.ID] = r
	}
	switch {
	case r.linked[sequence] && head.Sequence < sequence:
		head, err = goals.Peek(ctx, head.ID, 0)
		return head, nil, err
	case r.linked[sequence]:
		return head, nil, nil
	case r.strays[sequence] != nil:
		return head, r.strays[sequence], nil
	default:
		return head, fmt.Errorf("the message at sequence %d %w: its decision was never finished", sequence, store.ErrStray), nil
	}
}

// startFor returns the nearest place before a sequence at which the chain is known.
func startFor(head *store.Head, previous *review, sequence uint64) (start store.Mark) {
	marks := append(slices.Clip(head.Marks), head.End())
	if previous != nil {
		marks = append(marks, previous.end)
	}
	for _, mark := range marks {
		if start.Sequence < mark.Sequence && mark.Sequence < sequence {
			start = mark
		}
	}
	return start
}

// settledReview reviews the stretch around a sequence, once the decision that it is part of is whole.
func settledReview(ctx context.Context, b *bus.Bus, goalID string, start store.Mark, sequence uint64) (*review, error) {
	for deadline := time.Now().Add(decisionPatience); ; Pause(ctx, decisionPoll) {
		r, open, err := newReview(ctx, b, goalID, start, sequence)
		if open && sequence <= r.end.Sequence {
			r.read, open = r.end.Sequence, false // The open decision is left to the next review.
		}
		if !open || time.Now().After(deadline) {
			return r, err
		}
		start = r.end
	}
}

// newReview also reports whether the goal's log ends in the middle of a decision.
func newReview(ctx context.Context, b *bus.Bus, goalID string, start store.Mark, sequence uint64) (r *review, open bool, err error) {
	r = &review{after: start.Sequence, end: start, linked: map[uint64]bool{}, strays: map[uint64]error{}}
	chain, count := store.Chain{Version: start.Version, Hash: start.Hash}, 0
	for message, err := range b.Read(ctx, goalID, start.Sequence) {
		if err != nil {
			return nil, false, err
		}
		decision, stray := chain.Link(message)
		r.read, r.strays[message.Sequence] = message.Sequence, stray
		for _, e := range decision {
			r.linked[e.Sequence], r.end = true, store.Mark{Version: e.Version, Sequence: e.Sequence, Hash: e.Hash}
		}
		if count++; count >= reviewSpan && r.read >= sequence && !chain.Unfinished() {
			break
		}
	}
	return r, chain.Unfinished(), nil
}

// brokenRule returns the head's own words for a void event. It keeps only its first few.
func brokenRule(head *store.Head, e events.Event) error {
	name := fmt.Sprintf("event %d (%s)", e.Version, e.Type)
	for _, fault := range head.Faults {
		if strings.HasPrefix(fault, name) {
			return fmt.Errorf("at sequence %d, %s", e.Sequence, fault)
		}
	}
	return fmt.Errorf("at sequence %d, %s %w", e.Sequence, name, aggregates.ErrRule)
}

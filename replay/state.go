package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// Step is a decision, as a replay meets it.
type Step struct {
	// Events is valid until the next step. It is empty if the step only reports a stray message.
	Events []events.Event
	// Faults holds what was not applied, and why.
	Faults []Fault
}

// Fault is a message that is no link of the chain, or an event that breaks a rule.
type Fault struct {
	// Version is that of the event, or the one that was due in the stray's place.
	Version uint64
	Err     error
}

// cursor is a goal part of the way through its log.
type cursor struct {
	goal *aggregates.Goal
	// hash and sequence are those of the goal's last event.
	hash     events.Digest
	sequence uint64
}

func start(goalID string) cursor { return cursor{goal: &aggregates.Goal{ID: goalID}} }

// advance folds the messages that follow c into it, up to a point, and calls visit after each step.
func (c *cursor) advance(messages iter.Seq2[bus.Message, error], to Point, visit func(Step) error) error {
	chain := store.Chain{Version: c.goal.Version, Hash: c.hash}
	for message, err := range messages {
		if err != nil {
			return err
		}
		var step Step
		if step.Events, err = chain.Link(message); errors.Is(err, events.ErrNewer) {
			return err
		} else if err != nil {
			step.Faults = append(step.Faults, Fault{c.goal.Version + 1, err})
		}
		if n := len(step.Events); n > 0 {
			last := step.Events[n-1]
			if !c.goal.Exists() && to.Version != 0 {
				to.Version = max(to.Version, last.Version)
			}
			if !to.includes(last.Version, last.Time) {
				return nil
			}
			c.hash, c.sequence = last.Hash, last.Sequence
		}
		for _, e := range step.Events {
			if broken := c.goal.Apply(e); broken != nil {
				step.Faults = append(step.Faults, Fault{e.Version, broken})
			}
		}
		if len(step.Events)+len(step.Faults) > 0 {
			if err := visit(step); err != nil {
				return err
			}
		}
	}
	return nil
}

// state returns the goal, unless the point came before it was made.
func (c *cursor) state(at Point) (*aggregates.Goal, error) {
	switch {
	case c.goal.Exists():
		return c.goal, nil
	case at.Time != 0:
		return nil, fmt.Errorf("goal %s did not exist yet at %s: `%s` shows when it began", c.goal.ID, at.Time, c.goal.Command("replay"))
	default:
		return nil, aggregates.NoGoal(c.goal.ID)
	}
}

// stored yields the messages after a sequence that head was made from.
func stored(ctx context.Context, b *bus.Bus, head *store.Head, after uint64) iter.Seq2[bus.Message, error] {
	return func(yield func(bus.Message, error) bool) {
		for message, err := range b.Read(ctx, head.ID, after) {
			if message.Sequence > head.Guard || !yield(message, err) {
				return
			}
		}
	}
}

// Check refuses a version that the goal has not reached.
func (p Point) Check(g *aggregates.Goal) error {
	if p.Version > g.Version {
		return fmt.Errorf("goal %s has no version %d: its last is %d", g.ID, p.Version, g.Version)
	}
	return nil
}

// Walk rebuilds a goal from its first event up to a point, and tells visit of each step on the way.
// It uses no snapshot, and keeps nothing but the state.
func Walk(ctx context.Context, b *bus.Bus, head *store.Head, to Point, visit func(Step) error) (*aggregates.Goal, error) {
	c := start(head.ID)
	if err := c.advance(stored(ctx, b, head, 0), to, visit); err != nil {
		return nil, err
	}
	return c.state(to)
}

// StateAt returns the goal as it stood at a point. Its Version says where that really is.
func StateAt(ctx context.Context, s *store.Store, head *store.Head, at Point) (*aggregates.Goal, error) {
	return Walk(ctx, s.Bus, head, at, func(Step) error { return nil })
}

package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// Log yields a goal's messages, from a bus or from an export.
type Log = iter.Seq2[bus.Message, error]

// Step is a decision, as a replay meets it. It is valid until the next one.
type Step struct {
	// Events is empty if the step only reports a stray message. Messages holds their stored form.
	Events   []events.Event
	Messages []bus.Message
	// Goal is the state after the events.
	Goal *aggregates.Goal
	// Faults holds what was not applied, and why.
	Faults []Fault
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
func (c *cursor) advance(log Log, to Point, visit func(Step) error) error {
	for step, err := range decisions(log, store.Chain{Version: c.goal.Version, Hash: c.hash}) {
		if err != nil {
			return err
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
				step.Faults = append(step.Faults, Fault{BrokenRule, e.Version, broken.Error()})
			}
		}
		step.Goal = c.goal
		if err := visit(step); err != nil {
			return err
		}
	}
	return nil
}

// decisions links messages into steps that are yet to be applied.
func decisions(log Log, chain store.Chain) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		// open holds the messages since the last whole decision, and links counts those that are no strays.
		var open []bus.Message
		var links uint64
		for message, err := range log {
			var step Step
			due := chain.Version + links + 1
			if err == nil {
				step.Events, err = chain.Link(message)
			}
			switch {
			case err == nil:
				links++
			case errors.Is(err, store.ErrStray):
				step.Faults = []Fault{strayFault(message, due, err)}
			default:
				yield(Step{}, err)
				return
			}
			open = append(open, message)
			if len(step.Events) > 0 {
				step.Messages = messagesOf(step.Events, open)
			}
			if !chain.Unfinished() {
				open, links = open[:0], 0
			}
			if len(step.Events)+len(step.Faults) > 0 && !yield(step, nil) {
				return
			}
		}
		if chain.Unfinished() {
			yield(Step{Faults: []Fault{faultf(BrokenChain, chain.Version+links+1, "the log ends inside the decision that begins with event %d", chain.Version+1)}}, nil)
		}
	}
}

// messagesOf drops the strays from among a decision's messages.
func messagesOf(decision []events.Event, messages []bus.Message) []bus.Message {
	kept := messages[:0]
	for _, message := range messages {
		if len(kept) < len(decision) && message.Sequence == decision[len(kept)].Sequence {
			kept = append(kept, message)
		}
	}
	return kept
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

// LogOf returns the messages that head was made from.
func LogOf(ctx context.Context, b *bus.Bus, head *store.Head) Log { return stored(ctx, b, head, 0) }

func stored(ctx context.Context, b *bus.Bus, head *store.Head, after uint64) Log {
	return func(yield func(bus.Message, error) bool) {
		for message, err := range b.Read(ctx, head.ID, after) {
			if message.Sequence > head.Guard || !yield(message, err) {
				return
			}
		}
	}
}

// Walk rebuilds a goal from its first event up to a point, and tells visit of each step on the way.
// It uses no snapshot, and keeps nothing but the state.
func Walk(ctx context.Context, b *bus.Bus, head *store.Head, to Point, visit func(Step) error) (*aggregates.Goal, error) {
	c := start(head.ID)
	if err := c.advance(LogOf(ctx, b, head), to, visit); err != nil {
		return nil, err
	}
	return c.state(to)
}

// WalkAll is Walk to the end of a goal that has not been loaded, so that its log is read only once.
func WalkAll(ctx context.Context, s *store.Store, goalID string, visit func(Step) error) (*aggregates.Goal, error) {
	c := start(goalID)
	// Only its end tells whether an import has finished, and half of one must not be shown.
	refuseUnfinishedImport := sync.OnceValue(func() error {
		_, err := s.Load(ctx, goalID)
		return err
	})
	if err := c.advance(s.Bus.Read(ctx, goalID, 0), Point{}, func(step Step) error {
		if len(step.Messages) > 0 && step.Messages[0].Staged && refuseUnfinishedImport() != nil {
			return refuseUnfinishedImport()
		}
		return visit(step)
	}); err != nil {
		return nil, err
	}
	return c.state(Point{})
}

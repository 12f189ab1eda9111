package store

import (
	"errors"
	"fmt"

	"loopx/bus"
	"loopx/events"
)

// ErrStray marks a message that is not the next link of its goal's chain.
var ErrStray = errors.New("is not the chain's next link")

// Chain turns a goal's messages into whole decisions, checking each link.
type Chain struct {
	// Version and Hash are those of the last event of the last whole decision.
	Version uint64
	Hash    events.Digest

	pending []events.Event
}

// Link takes the goal's next message, and returns the decision that it completes, if any.
// The slice is valid until the next call.
//
// ErrStray leaves the chain usable. It can come with a decision, when that decision replaces
// one that was never finished. events.ErrNewer means that the rest cannot be read.
func (c *Chain) Link(message bus.Message) (decision []events.Event, err error) {
	e, err := events.Decode(message.Body)
	if err != nil && !errors.Is(err, events.ErrNewer) {
		return nil, stray(message, err.Error())
	}
	// Permissions go by subject, so a body must not claim to be anything else.
	if message.Subject != subjectOf(e) {
		return nil, stray(message, "its subject and its body disagree")
	}
	version, hash := c.Version, c.Hash
	if n := len(c.pending); n > 0 {
		version, hash = c.pending[n-1].Version, c.pending[n-1].Hash
	}
	continues, restarts := follows(e, version, hash), follows(e, c.Version, c.Hash)
	switch {
	case !continues && !restarts:
		return nil, stray(message, fmt.Sprintf("it is version %d after %s, where version %d after %s is due", e.Version, e.PrevHash.Short(), version+1, hash.Short()))
	case err != nil:
		return nil, fmt.Errorf("goal %s: %w", e.GoalID, err)
	case !continues:
		err = fmt.Errorf("the message at sequence %d %w: its decision was never finished", c.pending[0].Sequence, ErrStray)
		c.pending = c.pending[:0]
	}

	e.Sequence = message.Sequence
	c.pending = append(c.pending, e)
	if e.Last {
		decision, c.pending = c.pending, c.pending[:0]
		c.Version, c.Hash = e.Version, e.Hash
	}
	return decision, err
}

// Unfinished reports whether the last message left a decision open.
func (c *Chain) Unfinished() bool { return len(c.pending) > 0 }

func follows(e events.Event, version uint64, hash events.Digest) bool {
	return e.Version == version+1 && e.PrevHash == hash
}

func stray(message bus.Message, why string) error {
	return fmt.Errorf("the message at sequence %d %w: %s", message.Sequence, ErrStray, why)
}

func subjectOf(e events.Event) bus.Subject {
	return bus.Subject{GoalID: e.GoalID, Type: e.Type, Queue: e.Queue}
}

// Seal links a decision's events to the hash before them, and returns their messages.
func Seal(decision []events.Event, previous events.Digest) ([]bus.Message, error) {
	messages := make([]bus.Message, len(decision))
	for i := range decision {
		e := &decision[i]
		e.PrevHash, e.Last = previous, i == len(decision)-1
		body, err := events.Encode(e)
		if err != nil {
			return nil, err
		}
		messages[i], previous = bus.Message{Subject: subjectOf(*e), Body: body}, e.Hash
	}
	return messages, nil
}

package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/oklog/ulid/v2"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
)

// Change is a decision that the log has taken. It may have no events.
type Change struct {
	// Head includes the events.
	*Head
	Events []events.Event
}

// Decider makes a decision. It is called again, on a newer state, if another writer was first.
type Decider func(*aggregates.Draft) error

// Do decides on commands and appends their events, all or none.
func (s *Store) Do(ctx context.Context, goalID, actor string, commands ...aggregates.Command) (Change, error) {
	return s.Decide(ctx, goalID, actor, func(d *aggregates.Draft) error { return d.Decide(commands...) })
}

// Decide is Do for commands that depend on the state.
func (s *Store) Decide(ctx context.Context, goalID, actor string, decide Decider) (Change, error) {
	return s.DecideSince(ctx, goalID, 0, actor, decide)
}

// DecideSince is Decide for a handler, as LoadSince is Load.
//
// It decides on the state in memory, since the guard refuses an append that a stale state led to.
// A refusal or a no-op meets no guard, so it is trusted only on a state known to be fresh.
func (s *Store) DecideSince(
	ctx context.Context, goalID string, sequence uint64, actor string, decide Decider,
) (Change, error) {
	e, err := s.lock(goalID)
	if err != nil {
		return Change{}, err
	}
	defer e.Unlock()

	fresh := sequence != 0
	mustRead := e.head == nil || e.head.Sequence < sequence
	commandID := NewID()
	var refused refusals
	for {
		if mustRead {
			if err := s.catchUpTo(ctx, e, sequence); err != nil {
				return Change{}, err
			}
			fresh = true
		}
		mustRead = true

		occasion := aggregates.Occasion{Now: s.Time(), Actor: actor, CommandID: commandID, NewID: NewID}
		d := aggregates.Begin(e.head.Goal, occasion)
		err := decide(d)
		if err == nil && e.head.Importing && !finishesImport(d.Events) {
			err = aggregates.ImportUnended(goalID)
		}
		if err != nil || len(d.Events) == 0 {
			if fresh {
				return Change{Head: e.head}, err
			}
			continue
		}
		if err := s.commit(ctx, e, d); !errors.Is(err, bus.ErrConflict) {
			return Change{Head: e.head, Events: d.Events}, err
		}
		if refused.again(e.head.Guard) {
			if err := s.Bus.Confirm(ctx, goalID, e.head.Guard); err != nil {
				return Change{}, err
			}
		}
	}
}

// refusals counts the conflicts in a row under one guard. Reading on explains a rival's write, so many of
// them may mean that the log has lost the message that the guard names.
type refusals struct {
	guard uint64
	count int
}

// again notes one, and reports whether it is time to look for that message.
func (r *refusals) again(guard uint64) bool {
	const suspicious = 50
	if guard != r.guard {
		*r = refusals{guard: guard}
	}
	r.count++
	return guard > 0 && r.count%suspicious == 0
}

func finishesImport(decision []events.Event) bool {
	return len(decision) > 0 && decision[0].Type == events.TypeOf(&events.GoalImported{})
}

// commit appends a decision and makes its state the entry's.
func (s *Store) commit(ctx context.Context, e *entry, d *aggregates.Draft) error {
	if len(d.Events) > bus.MaxBatch {
		return fmt.Errorf("this would make %d changes at once, and %d is the most: do it in parts", len(d.Events),
			bus.MaxBatch)
	}
	messages, err := Seal(d.Events, e.head.Hash)
	if err != nil {
		return err
	}
	for _, message := range messages {
		if s.Vet != nil {
			if err := s.Vet(message.Body); err != nil {
				return err
			}
		}
	}
	last, err := s.append(ctx, e.head, messages)
	if err != nil {
		return err
	}
	for i := range d.Events {
		d.Events[i].Sequence = last - uint64(len(d.Events)-1-i)
	}
	e.head = e.head.with(d.Goal)
	e.head.note(e.head.unfinished...)
	e.head.advance(d.Events[len(d.Events)-1], false)
	if s.Appended != nil {
		s.Appended()
	}
	return nil
}

// Seal links a decision's events to the hash before them, and returns their messages.
func Seal(decision []events.Event, previous events.Digest) ([]bus.Message, error) {
	messages := make([]bus.Message, len(decision))
	for i := range decision {
		e := &decision[i]
		e.PrevHash = previous
		e.Last = i == len(decision)-1
		body, err := events.Encode(e)
		if err != nil {
			return nil, err
		}
		messages[i] = bus.Message{Subject: subjectOf(*e), Body: body}
		previous = e.Hash
	}
	return messages, nil
}

// uncertainFor is how long an append is tried while the bus gives no definite answer.
const uncertainFor = time.Minute

// append sends the same bytes under the same guard until the answer is definite, so they land at
// most once. A conflict after an uncertain try may be with that very try, and the log tells.
func (s *Store) append(ctx context.Context, head *Head, messages []bus.Message) (uint64, error) {
	deadline := time.Now().Add(uncertainFor)
	for uncertain := false; ; uncertain = true {
		sequence, err := s.Bus.Append(ctx, head.ID, head.Guard, messages)
		if uncertain && errors.Is(err, bus.ErrConflict) {
			sequence, err = s.findOwn(ctx, head, messages)
		}
		if !errors.Is(err, bus.ErrUncertain) {
			return sequence, err
		}
		if time.Now().After(deadline) || errors.Is(err, bus.ErrClosed) {
			unknown := &aggregates.Error{Code: aggregates.CodeUncertain, Text: "the change may have been made", GoalID: head.ID}
			return 0, fmt.Errorf("%w; %w", err, unknown)
		}
		if stopped := bus.Sleep(ctx, rand.N(100*time.Millisecond)); stopped != nil {
			return 0, errors.Join(stopped, err)
		}
	}
}

// findOwn returns the last sequence of messages if they follow the head, and ErrConflict if others do.
// On a cluster, the write that caused a conflict may not be readable yet: that stays uncertain.
func (s *Store) findOwn(ctx context.Context, head *Head, messages []bus.Message) (uint64, error) {
	for next, err := range s.Bus.Read(ctx, head.ID, head.Guard) {
		if err != nil {
			return 0, err
		}
		if !bytes.Equal(next.Body, messages[0].Body) {
			return 0, bus.ErrConflict
		}
		return next.Sequence + uint64(len(messages)-1), nil
	}
	return 0, bus.ErrUncertain
}

// NewID returns a fresh ULID.
func NewID() string { return ulid.Make().String() }

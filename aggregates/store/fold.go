package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"loopx/aggregates/state"
	"loopx/bus"
	"loopx/events"
)

// Log yields a goal's messages, from a bus or from an export.
type Log = iter.Seq2[bus.Message, error]

// Step is a decision, as a fold meets it. It is valid until the next one.
type Step struct {
	// Events is empty if the step only reports strays. Messages holds their stored form.
	Events   []events.Event
	Messages []bus.Message
	// Faults holds what was not applied, and why.
	Faults []Fault
	// Head is the state after the step.
	Head *Head
}

// Applied yields the step's events, less the void ones.
func (s Step) Applied() iter.Seq[events.Event] {
	return func(yield func(events.Event) bool) {
		for _, e := range s.Events {
			void := slices.ContainsFunc(s.Faults, func(fault Fault) bool { return fault.Sequence == e.Sequence })
			if !void && !yield(e) {
				return
			}
		}
	}
}

// Keep returns the step's head in a form that later steps leave alone.
func (s Step) Keep() *Head {
	kept := *s.Head
	*s.Head = *kept.with(kept.Clone())
	return &kept
}

// Visitor is told of each step. Its error ends the fold.
type Visitor func(Step) error

// ErrStop is how a visitor ends a fold that has not failed.
var ErrStop = errors.New("enough was read")

// ToEnd is the version that no log reaches.
const ToEnd uint64 = math.MaxUint64

// Fold is the one way from messages to state. It links the messages that follow h's last event, applies
// each whole decision, and tells visit, which may be nil. It leaves h as it is, and returns the head that
// it reached, even with an error.
//
// It ends before a decision that goes beyond version until, unless that is the goal's first.
// events.ErrNewer means that the rest cannot be read.
func (h *Head) Fold(log Log, until uint64, visit Visitor) (*Head, error) {
	f := fold{head: h, until: until, visit: visit}
	err := f.run(log)
	if errors.Is(err, ErrStop) {
		return f.head, nil
	}
	return f.head, err
}

// Log yields the messages that h was made from, after a sequence.
func (h *Head) Log(ctx context.Context, b *bus.Bus, after uint64) Log {
	return func(yield func(bus.Message, error) bool) {
		for message, err := range b.Read(ctx, h.ID, after) {
			if message.Sequence > h.Guard || !yield(message, err) {
				return
			}
		}
	}
}

// Revisit folds again the steps that made h, from a mark on. A mark holds no state, so neither do
// the heads of these steps: it is h that knows which events are void.
func (h *Head) Revisit(ctx context.Context, b *bus.Bus, after Mark, visit Visitor) error {
	if after.Version >= h.Version {
		return nil
	}
	from := h.with(&state.Goal{ID: h.ID, Version: after.Version})
	from.Hash = after.Hash
	from.stateless = true
	_, err := from.Fold(h.Log(ctx, b, after.Sequence), h.Version, visit)
	return err
}

type fold struct {
	head  *Head
	until uint64
	visit Visitor
	// open is the decision whose last event has yet to come.
	open Step
}

func (f *fold) run(log Log) error {
	start := f.head
	for message, err := range log {
		if err != nil {
			return err
		}
		if f.head == start {
			f.head = start.with(start.Clone())
		}
		if err := f.take(message); err != nil {
			return err
		}
		f.head.Guard = message.Sequence
	}
	if f.head != start {
		f.head.unfinished = f.openAsStrays()
	}
	if len(f.open.Events) == 0 {
		return nil
	}
	// The head does not note this fault, since the rest of the decision may still come.
	version, _ := f.tip()
	message := fmt.Sprintf("the log ends inside the decision that begins with event %d", f.head.Version+1)
	return f.tell(Step{Faults: []Fault{{Kind: BrokenChain, Version: version + 1, Message: message}}})
}

// tip returns the version and the hash of the last link.
func (f *fold) tip() (uint64, events.Digest) {
	if n := len(f.open.Events); n > 0 {
		return f.open.Events[n-1].Version, f.open.Events[n-1].Hash
	}
	return f.head.Version, f.head.Hash
}

// take links a message, and applies the decision that it completes, if any.
func (f *fold) take(message bus.Message) error {
	version, hash := f.tip()
	e, err := events.Decode(message.Body)
	if err != nil && !errors.Is(err, events.ErrNewer) {
		return f.skip(stray(message.Sequence, version+1, err.Error()))
	}
	// Permissions go by subject, so a body must not claim to be anything else.
	subject := message.Subject
	subject.Type = subject.Type.Lifted()
	if subject != subjectOf(e) {
		return f.skip(stray(message.Sequence, version+1, "its subject and its body disagree"))
	}
	e.Sequence = message.Sequence
	continues := follows(e, version, hash)
	if !continues && !follows(e, f.head.Version, f.head.Hash) {
		return f.skip(misplaced(e, version, hash))
	}
	if err != nil {
		return fmt.Errorf("goal %s: %w", e.GoalID, err)
	}
	if !continues {
		if err := f.skip(f.openAsStrays()...); err != nil {
			return err
		}
		f.open = Step{}
	}
	f.open.Events = append(f.open.Events, e)
	f.open.Messages = append(f.open.Messages, message)
	if !e.Last {
		return nil
	}
	if e.Version > f.until && f.head.Exists() {
		return ErrStop
	}
	step := f.open
	f.open = Step{Events: step.Events[:0], Messages: step.Messages[:0]}
	step.Faults = f.head.apply(step.Events)
	f.head.advance(e, message.Staged)
	return f.tell(step)
}

func (f *fold) skip(strays ...Fault) error {
	f.head.note(strays...)
	return f.tell(Step{Faults: strays})
}

func (f *fold) tell(step Step) error {
	if f.visit == nil {
		return nil
	}
	step.Head = f.head
	return f.visit(step)
}

// openAsStrays returns what the open decision's messages are if another decision comes in its place.
func (f *fold) openAsStrays() (strays []Fault) {
	for _, e := range f.open.Events {
		strays = append(strays, stray(e.Sequence, e.Version, "its decision was never finished"))
	}
	return strays
}

func follows(e events.Event, version uint64, hash events.Digest) bool {
	return e.Version == version+1 && e.PrevHash == hash
}

// misplaced explains an event that does not follow the link with this version and hash.
func misplaced(e events.Event, version uint64, hash events.Digest) Fault {
	why := fmt.Sprintf("it is version %d after %s, where version %d after %s is due",
		e.Version, e.PrevHash.Short(), version+1, hash.Short())
	if e.Version != version+1 || version == 0 {
		return stray(e.Sequence, version+1, why)
	}
	// A change shows only in the next event, which holds the hash.
	fault := Fault{Kind: BrokenChain, Version: version, Sequence: e.Sequence}
	fault.Message = fmt.Sprintf(
		"event %d is not the one that event %d was linked to, so one of them was changed or inserted (%s: %s)",
		version, e.Version, fault, why)
	return fault
}

func subjectOf(e events.Event) bus.Subject {
	return bus.Subject{GoalID: e.GoalID, Type: e.Type, Queue: e.Queue}
}

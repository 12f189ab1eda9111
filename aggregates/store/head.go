package store

import (
	"errors"
	"iter"
	"slices"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
)

// Head is a goal's state at the end of its log. One that was handed out is never changed.
type Head struct {
	*aggregates.Goal `json:"Goal,noinline"` //nolint:staticcheck // MessagePack reads this tag, and else flattens the pointer
	// Hash and Sequence are those of the last event.
	Hash     events.Digest
	Sequence uint64
	// Guard is the sequence of the goal's last message, which may be a stray.
	Guard uint64
	// Importing is set while the last event is part of an unfinished import.
	Importing bool
	// Faults holds the first few messages that were reported and not applied.
	Faults []string
	// Void holds the versions of the events that broke a rule, and so had no effect.
	Void  []uint64
	Marks []Mark

	// unfinished is set when the last message leaves a decision open.
	unfinished bool
}

// Mark is a place where reading can begin without starting from the first event.
type Mark struct {
	Version, Sequence uint64
	Hash              events.Digest
	// Turns and Checks say how many had started by then.
	Turns, Checks int
}

const (
	markEvery  = 512
	faultsKept = 10
)

func emptyHead(goalID string) *Head { return &Head{Goal: &aggregates.Goal{ID: goalID}} }

// MarkBeforeTurn returns the last mark that precedes the start of the nth turn.
func (h *Head) MarkBeforeTurn(n int) Mark {
	return h.lastMark(func(mark Mark) bool { return mark.Turns < n })
}

// MarkBefore returns the last mark that precedes the start of a turn or a check.
func (h *Head) MarkBefore(turnID string) Mark {
	if _, n, isCheck := aggregates.SplitCheckID(turnID); isCheck {
		return h.lastMark(func(mark Mark) bool { return mark.Checks < n })
	}
	if _, n, isTurn := aggregates.SplitTurnID(turnID); isTurn {
		return h.MarkBeforeTurn(n)
	}
	return h.End()
}

// End returns the mark just after the last event.
func (h *Head) End() Mark {
	return Mark{Version: h.Version, Sequence: h.Sequence, Hash: h.Hash, Turns: h.Counts.Turns, Checks: h.Counts.Checks}
}

// MarkBeforeVersion returns the last mark that precedes an event.
func (h *Head) MarkBeforeVersion(version uint64) Mark {
	return h.lastMark(func(mark Mark) bool { return mark.Version < version })
}

func (h *Head) lastMark(early func(Mark) bool) Mark {
	for _, mark := range slices.Backward(h.Marks) {
		if early(mark) {
			return mark
		}
	}
	return Mark{}
}

// with returns a head for goal that may be advanced without touching h.
func (h *Head) with(goal *aggregates.Goal) *Head {
	next := *h
	next.Goal, next.Faults, next.Marks = goal, slices.Clip(h.Faults), slices.Clip(h.Marks)
	return &next
}

// advance notes that the state now includes the decision that ends with last.
func (h *Head) advance(last events.Event, staged bool) {
	h.Hash, h.Sequence, h.Guard, h.Importing = last.Hash, last.Sequence, last.Sequence, staged
	if last.Version >= uint64(len(h.Marks)+1)*markEvery {
		h.Marks = append(h.Marks, h.End())
	}
}

// fold returns the head after the messages that follow h's last event.
func (h *Head) fold(messages iter.Seq2[bus.Message, error]) (*Head, error) {
	next, chain := h, Chain{Version: h.Version, Hash: h.Hash}
	for message, err := range messages {
		if err != nil {
			return nil, err
		}
		if next == h {
			next = h.with(h.Clone())
		}
		decision, err := chain.Link(message)
		if errors.Is(err, events.ErrNewer) {
			return nil, err
		}
		next.report(err)
		for _, e := range decision {
			if broken := next.Apply(e); broken != nil {
				next.report(broken)
				next.Void = append(slices.Clip(next.Void), e.Version)
			}
		}
		if len(decision) > 0 {
			next.advance(decision[len(decision)-1], message.Staged)
		}
		next.Guard, next.unfinished = message.Sequence, chain.Unfinished()
	}
	return next, nil
}

func (h *Head) report(fault error) {
	if fault != nil && len(h.Faults) < faultsKept && !slices.Contains(h.Faults, fault.Error()) {
		h.Faults = append(h.Faults, fault.Error())
	}
}

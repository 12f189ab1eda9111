package store

import (
	"cmp"
	"slices"

	"loopx/aggregates/state"
	"loopx/events"
)

// Head is a goal's state after some of its log. One that was handed out is never changed.
type Head struct {
	//nolint:staticcheck // MessagePack reads this tag, and else flattens the pointer
	*state.Goal `json:"Goal,noinline"`
	// Hash and Sequence are those of the last event.
	Hash     events.Digest
	Sequence uint64
	// Guard is the sequence of the goal's last message, which may be a stray.
	Guard uint64
	// Importing is set while the last event is part of an unfinished import.
	Importing bool
	// Skipped holds every message that had no effect, in order. Only the first few keep their words,
	// which Faults lists.
	Skipped []Fault
	Faults  []string
	Marks   []Mark

	// unfinished holds the messages of a decision that the log has left open, as the strays that they may become.
	unfinished []Fault
	// stateless is set if the fold began at a mark.
	stateless bool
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

// Start returns the head before a goal's first event.
func Start(goalID string) *Head { return &Head{Goal: &state.Goal{ID: goalID}} }

// MarkBeforeTurn returns the last mark that precedes the start of the nth turn.
func (h *Head) MarkBeforeTurn(n int) Mark {
	return h.lastMark(func(mark Mark) bool { return mark.Turns < n })
}

// MarkBefore returns the last mark that precedes the start of a turn or a check.
func (h *Head) MarkBefore(turnID string) Mark {
	if _, n, isCheck := state.SplitCheckID(turnID); isCheck {
		return h.lastMark(func(mark Mark) bool { return mark.Checks < n })
	}
	if _, n, isTurn := state.SplitTurnID(turnID); isTurn {
		return h.MarkBeforeTurn(n)
	}
	return h.End()
}

// End returns the mark just after the last event.
func (h *Head) End() Mark {
	return Mark{h.Version, h.Sequence, h.Hash, h.Counts.Turns, h.Counts.Checks}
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

// FaultAt says why the message at a sequence has had no effect, if it has had none.
func (h *Head) FaultAt(sequence uint64) (Fault, bool) {
	for _, faults := range [][]Fault{h.Skipped, h.unfinished} {
		if i, found := findFault(faults, sequence); found {
			return faults[i], true
		}
	}
	return Fault{}, false
}

// Pending reports whether the message at a sequence waits for the rest of its decision.
func (h *Head) Pending(sequence uint64) bool {
	_, found := findFault(h.unfinished, sequence)
	return found
}

func findFault(faults []Fault, sequence uint64) (int, bool) {
	return slices.BinarySearchFunc(faults, sequence, func(fault Fault, sequence uint64) int {
		return cmp.Compare(fault.Sequence, sequence)
	})
}

// with returns a head for goal that may be advanced without touching h.
func (h *Head) with(goal *state.Goal) *Head {
	next := *h
	next.Goal = goal
	next.Skipped = slices.Clip(h.Skipped)
	next.Faults = slices.Clip(h.Faults)
	next.Marks = slices.Clip(h.Marks)
	return &next
}

// apply changes the state by a decision, and returns the faults of its void events.
func (h *Head) apply(decision []events.Event) (faults []Fault) {
	for _, e := range decision {
		if h.stateless {
			h.Version = e.Version
			if i, void := findFault(h.Skipped, e.Sequence); void {
				faults = append(faults, h.Skipped[i])
			}
		} else if broken := h.Apply(e); broken != nil {
			faults = append(faults, Fault{BrokenRule, e.Version, e.Sequence, broken.Error()})
		}
	}
	h.note(faults...)
	return faults
}

// advance notes that the state now includes the decision that ends with last.
func (h *Head) advance(last events.Event, staged bool) {
	h.Hash = last.Hash
	h.Sequence, h.Guard = last.Sequence, last.Sequence
	h.Importing = staged
	h.unfinished = nil
	if last.Version >= uint64(len(h.Marks)+1)*markEvery {
		h.Marks = append(h.Marks, h.End())
	}
}

// note keeps each fault once: the strays that follow the last event are met by every read.
func (h *Head) note(faults ...Fault) {
	for _, fault := range faults {
		i, known := findFault(h.Skipped, fault.Sequence)
		if known {
			continue
		}
		// The events after a hole are all strays for one reason.
		repeats := i > 0 && fault.Kind == BrokenChain && h.Skipped[i-1].Kind == BrokenChain &&
			h.Skipped[i-1].Version == fault.Version
		if len(h.Faults) < faultsKept && !repeats {
			h.Faults = append(h.Faults, fault.Message)
		} else {
			fault.Message = ""
		}
		h.Skipped = slices.Insert(h.Skipped, i, fault)
	}
}

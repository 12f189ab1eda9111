package projections

import (
	"context"
	"slices"
	"sort"
	"sync"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
)

// History answers questions about one goal again and again, for its present or its past, and reads
// each event once. The zero value is ready, and it is safe for concurrent use.
//
// Its methods take the head to answer for, which may be one whose Goal is a past state.
type History struct {
	mu sync.Mutex
	// read is where reading goes on, and goal the state there.
	read store.Mark
	goal *aggregates.Goal

	chain []events.Event
	log   turnLog
	// starts holds the version at which each turn of log began.
	starts []uint64
	spend  []Spend
}

// catchUp folds the events of head that are new. A read that fails goes on later from the last whole decision.
func (h *History) catchUp(ctx context.Context, s *store.Store, head *store.Head) error {
	if h.goal == nil {
		h.goal = &aggregates.Goal{ID: head.ID}
	}
	for e, err := range s.Events(ctx, head, h.read) {
		if err != nil {
			return err
		}
		// A decision whose last event was void left no mark, and comes again.
		if e.Version > h.goal.Version {
			h.add(e)
		}
		if e.Last {
			h.read = store.Mark{Version: e.Version, Sequence: e.Sequence, Hash: e.Hash}
		}
	}
	return nil
}

func (h *History) add(e events.Event) {
	_ = h.goal.Apply(e) // the store yields only events that applied
	if h.log.add(e); len(h.log.turns) > len(h.starts) {
		h.starts = append(h.starts, e.Version)
	}
	if shapesChain(e) {
		h.chain = append(h.chain, e)
	}
	spent := spendOf(h.goal)
	if n := len(h.spend); n == 0 || h.spend[n-1].Slots != spent.Slots || h.spend[n-1].Tokens != spent.Tokens {
		h.spend = append(h.spend, spent)
	}
}

// shapesChain picks the few events that Evidence.add looks at.
func shapesChain(e events.Event) bool {
	switch data := e.Data.(type) {
	case *events.ConstraintAdded, *events.Planned, *events.Replanned, *events.TodoAdded, *events.DecisionRecorded, *events.CheckStarted:
		return true
	case *events.TurnStarted:
		return data.TodoID == ""
	default:
		return false
	}
}

// Evidence is EvidenceOf, with the goal assessed at now. Its turns are shared, and must not be changed.
func (h *History) Evidence(ctx context.Context, s *store.Store, head *store.Head, now events.Time) (Evidence, error) {
	open, err := openTurns(ctx, s, head)
	if err != nil {
		return Evidence{}, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.catchUp(ctx, s, head); err != nil {
		return Evidence{}, err
	}
	evidence := Evidence{
		Summary: SummaryOf(head.Goal, now), Hash: head.Hash, Chain: []Link{},
		Constraints: []ConstraintEvidence{}, Plans: []PlanEvidence{}, Decisions: []DecisionEvidence{},
	}
	for _, e := range h.chain {
		if e.Version <= head.Version {
			evidence.add(e, head.Goal)
		}
	}
	started := sort.Search(len(h.starts), func(i int) bool { return h.starts[i] > head.Version })
	evidence.Turns = append([]*Turn{}, h.log.turns[:started]...)
	for i, turn := range evidence.Turns {
		if then := open[turn.TurnID]; then != nil {
			evidence.Turns[i] = then
		} else if head.Undone(turn.TurnID) {
			undone := *turn
			undone.Undone, evidence.Turns[i] = true, &undone
		}
	}
	evidence.crossLink(head.Goal)
	return evidence, nil
}

// openTurns reads afresh the turns that are under way at head, since the kept records go on changing.
func openTurns(ctx context.Context, s *store.Store, head *store.Head) (map[string]*Turn, error) {
	if len(head.Turns) == 0 {
		return nil, nil
	}
	recent, err := TurnsSince(ctx, s, head, head.MarkBefore(head.Turns[0].ID))
	open := map[string]*Turn{}
	for _, turn := range slices.DeleteFunc(recent, func(turn *Turn) bool { return turn.Outcome != "" }) {
		open[turn.TurnID] = turn
	}
	return open, err
}

package replay

import (
	"context"
	"slices"
	"sync"

	"loopx/aggregates"
	"loopx/aggregates/store"
)

const (
	firstStride    = 128
	maxCheckpoints = 512
	// checkpointTodos bounds the todos in all checkpoints together, since each has a copy of the list.
	checkpointTodos = 200_000
)

// Scrubber gives past states of one goal again and again, as a slider asks. It keeps a bounded number
// of checkpoints, evenly spread, and replays from the nearest. Asking about another goal starts afresh.
//
// The zero value is ready, and it is safe for concurrent use.
type Scrubber struct {
	mu sync.Mutex
	// checkpoints is in order, and begins with the goal before its first event. None is ever changed.
	checkpoints []cursor
	// stride is the least number of events between two checkpoints.
	stride uint64
}

// StateAt returns the goal as it stood at a point. Its Version says where that really is.
func (sc *Scrubber) StateAt(ctx context.Context, s *store.Store, head *store.Head, at Point) (*aggregates.Goal, error) {
	if at.includes(head.Version, head.Updated) {
		return head.Goal, nil
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if len(sc.checkpoints) == 0 || sc.checkpoints[0].goal.ID != head.ID {
		sc.checkpoints, sc.stride = []cursor{start(head.ID)}, firstStride
	}
	c := sc.nearest(at, head.Version)
	c.goal = c.goal.Clone()
	err := c.advance(stored(ctx, s.Bus, head, c.sequence), at, func(Step) error {
		if c.goal.Version >= sc.checkpoints[len(sc.checkpoints)-1].goal.Version+sc.stride {
			sc.keep(c)
			c.goal = c.goal.Clone()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.state(at)
}

func (sc *Scrubber) nearest(at Point, lastVersion uint64) cursor {
	for _, c := range slices.Backward(sc.checkpoints) {
		if c.goal.Version <= lastVersion && at.includes(c.goal.Version, c.goal.Updated) {
			return c
		}
	}
	return sc.checkpoints[0]
}

// keep adds a checkpoint. When there are too many, every second one goes.
func (sc *Scrubber) keep(c cursor) {
	sc.checkpoints = append(sc.checkpoints, c)
	if n := len(sc.checkpoints); n > maxCheckpoints || n*len(c.goal.Todos) > checkpointTodos {
		var kept []cursor
		for pair := range slices.Chunk(sc.checkpoints, 2) {
			kept = append(kept, pair[0])
		}
		sc.checkpoints, sc.stride = kept, 2*sc.stride
	}
}

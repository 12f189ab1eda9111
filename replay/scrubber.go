package replay

import (
	"context"
	"slices"
	"sort"
	"sync"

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
	checkpoints []*store.Head
	// stride is the least number of events between two checkpoints.
	stride uint64
}

// HeadAt returns the goal as it stood at a point, which is where Walk ends. Its Version says where that really is.
func (sc *Scrubber) HeadAt(ctx context.Context, s *store.Store, head *store.Head, at Point) (*store.Head, error) {
	until, err := at.resolve(ctx, s.Bus, head)
	if err != nil {
		return nil, err
	}
	if until >= head.Version {
		return head, nil
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if len(sc.checkpoints) == 0 || sc.checkpoints[0].ID != head.ID {
		sc.checkpoints = []*store.Head{store.Start(head.ID)}
		sc.stride = firstStride
	}
	later := sort.Search(len(sc.checkpoints), func(i int) bool { return sc.checkpoints[i].Version > until })
	from := sc.checkpoints[later-1]
	return from.Fold(head.Log(ctx, s.Bus, from.Sequence), until, sc.take)
}

// take adds a checkpoint if one is due. When there are too many, every second one goes.
func (sc *Scrubber) take(step Step) error {
	if step.Head.Version < sc.checkpoints[len(sc.checkpoints)-1].Version+sc.stride {
		return nil
	}
	sc.checkpoints = append(sc.checkpoints, step.Keep())
	if n := len(sc.checkpoints); n > maxCheckpoints || n*len(step.Head.Todos) > checkpointTodos {
		var kept []*store.Head
		for pair := range slices.Chunk(sc.checkpoints, 2) {
			kept = append(kept, pair[0])
		}
		sc.checkpoints = kept
		sc.stride *= 2
	}
	return nil
}

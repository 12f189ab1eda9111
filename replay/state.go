package replay

import (
	"context"
	"sync"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/bus"
)

// Step is a decision, as a replay meets it.
type Step = store.Step

// LogOf returns the messages that head was made from.
func LogOf(ctx context.Context, b *bus.Bus, head *store.Head) store.Log { return head.Log(ctx, b, 0) }

// Walk rebuilds a goal from its first event up to a point, and tells visit of each step on the way.
// It uses no snapshot, and keeps nothing but the state.
func Walk(ctx context.Context, b *bus.Bus, head *store.Head, to Point, visit store.Visitor) (*state.Goal, error) {
	until, err := to.resolve(ctx, b, head)
	if err != nil {
		return nil, err
	}
	return goalOf(store.Start(head.ID).Fold(LogOf(ctx, b, head), until, visit))
}

// WalkAll is Walk to the end of a goal that has not been loaded, so that its log is read only once.
func WalkAll(ctx context.Context, s *store.Store, goalID string, visit store.Visitor) (*state.Goal, error) {
	// Only its end tells whether an import has finished, and half of one must not be shown.
	refuseUnfinishedImport := sync.OnceValue(func() error {
		_, err := s.Load(ctx, goalID)
		return err
	})
	return goalOf(store.Start(goalID).Fold(s.Bus.Read(ctx, goalID, 0), store.ToEnd, func(step Step) error {
		if step.Head.Importing && refuseUnfinishedImport() != nil {
			return refuseUnfinishedImport()
		}
		return visit(step)
	}))
}

func goalOf(head *store.Head, err error) (*state.Goal, error) {
	switch {
	case err != nil:
		return nil, err
	case !head.Exists():
		return nil, aggregates.NoGoal(head.ID)
	default:
		return head.Goal, nil
	}
}

package operator

import (
	"context"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/replay"
	"loopx/workers/workspace"
)

// BusCollector frees the trees that finished isolated goals have on the bus.
type BusCollector struct {
	Goals   Goals
	Sweeper *replay.Sweeper
	// Repository is a folder in which to look for pulled work, beside a goal's own project.
	Repository string
	// Discard names goals whose work may go although it was not pulled.
	Discard []string
}

// BusGarbage is what finished goals hold on the bus.
type BusGarbage struct {
	Goals []string `json:"goals"`
	// Bytes leaves out what they share with other goals, and counts what an earlier gc has left.
	Bytes int64 `json:"bytes"`
	// Unpulled names the finished goals whose trees stay, since their work is nowhere else.
	Unpulled []string `json:"unpulled"`

	heads    []*store.Head
	unneeded replay.Unneeded
}

// Empty reports whether there is nothing to free.
func (g BusGarbage) Empty() bool { return len(g.Goals) == 0 && g.unneeded.Empty() }

// Find returns what Free would free.
func (c BusCollector) Find(ctx context.Context) (BusGarbage, error) {
	found := BusGarbage{Goals: []string{}, Unpulled: []string{}}
	if err := c.Goals.Node.Store.Bus.CheckMayFree(); err != nil {
		return found, err
	}
	for _, goalID := range c.Discard {
		head, err := c.Goals.Node.Store.Load(ctx, goalID)
		if err != nil {
			return found, err
		}
		if err := aggregates.CheckFreeable(head.Goal); err != nil {
			return found, err
		}
	}
	heads, err := goalsWhere(ctx, c.Goals.Node.Store, func(head *store.Head) bool {
		return !head.Freed && aggregates.CheckFreeable(head.Goal) == nil
	})
	if err != nil {
		return found, err
	}
	for _, head := range heads {
		delivered, err := c.delivered(ctx, head)
		if err != nil {
			return found, err
		}
		if !delivered && !slices.Contains(c.Discard, head.ID) {
			found.Unpulled = append(found.Unpulled, head.ID)
			continue
		}
		found.Goals = append(found.Goals, head.ID)
		found.heads = append(found.heads, head)
	}
	found.unneeded, err = c.Sweeper.Find(ctx, found.Goals)
	found.Bytes = found.unneeded.Bytes
	return found, err
}

// delivered reports whether a repository at hand has all of a goal's accepted work, if it has any.
func (c BusCollector) delivered(ctx context.Context, head *store.Head) (bool, error) {
	// Events after a hole may have moved the head further than any pull can.
	if slices.ContainsFunc(head.Skipped, func(fault store.Fault) bool { return fault.Kind == store.BrokenChain }) {
		return false, nil
	}
	work, err := Delivery{c.Goals.Node}.history(ctx, head)
	if err != nil || len(work.steps) == 0 {
		return true, err
	}
	runner := head.Settings.Runner
	if c.Goals.Node.Machine.IsHere(runner) && workspace.Delivered(ctx, runner.Project, work.steps) {
		return true, nil
	}
	return c.Repository != "" && workspace.Delivered(ctx, c.Repository, work.steps), nil
}

// Free frees what Find has found, less any goal that has changed since. The events come first, so that
// the log never needs a pack that is gone.
func (c BusCollector) Free(ctx context.Context, found BusGarbage) (BusGarbage, error) {
	if found.Empty() {
		return found, nil
	}
	freed := BusGarbage{Goals: []string{}, Unpulled: found.Unpulled}
	err := c.Goals.Node.Store.Bus.OwnBlobs(ctx, func(ctx context.Context) error {
		for _, head := range found.heads {
			change, err := c.Goals.Do(ctx, head.ID, aggregates.FreeTrees{Version: head.Version})
			if err != nil {
				return err
			}
			if change.Freed {
				freed.Goals = append(freed.Goals, head.ID)
			}
		}
		swept, err := c.Sweeper.Sweep(ctx)
		freed.Bytes = swept.Bytes
		return err
	})
	return freed, err
}

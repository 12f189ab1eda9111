package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections/words"
	"loopx/workers/workspace"
)

// Withdraw takes the work that a goal has written back out of the directory, and leaves the person's own edits.
// The goal first becomes isolated, so that it neither writes the work again nor takes its removal in.
func (d Delivery) Withdraw(ctx context.Context, head *store.Head, runner events.Runner) (workspace.Withdrawn, error) {
	local := head.Clone()
	local.Settings.Isolated = false // the directory's files must not travel
	trees, err := d.treesHere(local, runner)
	if err != nil {
		return workspace.Withdrawn{}, err
	}
	lock, err := trees.Lock(ctx)
	if err != nil {
		return workspace.Withdrawn{}, err
	}
	defer lock.Close()
	// Whoever held the lock may have written more.
	head, err = d.Node.Store.Load(ctx, head.ID)
	if err != nil {
		return workspace.Withdrawn{}, err
	}
	work, err := d.history(ctx, head)
	if err != nil {
		return workspace.Withdrawn{}, err
	}
	g := head.Goal
	branch := work.beforeIsolation
	if !g.Settings.Isolated {
		branch = workspace.Branch{Parent: g.Commit, Head: work.latest, Steps: work.steps}
	}
	if len(branch.Steps) == 0 {
		return workspace.Withdrawn{}, nil
	}
	branch.Name = branchName(g, "")
	withdrawn, err := trees.Withdraw(ctx, branch, cmp.Or(work.written, branch.Head), func() error {
		if g.Settings.Isolated { // it goes on from a commit with this work
			return nil
		}
		tip, err := trees.Holder(ctx, branch)
		if err != nil {
			return err
		}
		_, err = d.isolate(ctx, g, runner, branch, tip)
		return err
	})
	if errors.Is(err, workspace.ErrUncommitted) {
		err = fmt.Errorf("%w, so nothing was taken out: `%s` writes one", err, words.Command(g.ID, "goal pull"))
	}
	return withdrawn, explainFreed(g, err)
}

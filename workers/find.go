package workers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
)

// GoalsIn returns the goals that were made in dir or, if there are none, in the nearest folder above it.
func (n *Node) GoalsIn(ctx context.Context, dir string) ([]string, error) {
	var here events.Runner
	if err := n.Machine.Locate(&here, dir); err != nil {
		return nil, err
	}
	for dir := here.Project; ; dir = filepath.Dir(dir) {
		goals, err := n.Store.Bus.Goals(ctx, n.Machine.Place(dir))
		if err != nil || len(goals) > 0 || dir == filepath.Dir(dir) {
			return goals, err
		}
		// A repository of its own is a project of its own.
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return nil, nil
		}
	}
}

// FindGoal returns the goal that is meant in dir: its only one, or its only unfinished one.
func (n *Node) FindGoal(ctx context.Context, dir string) (*store.Head, error) {
	ids, err := n.GoalsIn(ctx, dir)
	if err != nil {
		return nil, err
	}
	all, err := n.loadAll(ctx, ids)
	if err != nil {
		return nil, err
	}
	unfinished := slices.DeleteFunc(slices.Clone(all), func(head *store.Head) bool { return head.Finished() })
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("%w in this directory: name one with --goal-id (`loopx goal list`), or make one with `loopx run \"TASK\" --validate CMD`", aggregates.ErrNoGoal)
	case len(all) == 1:
		return all[0], nil
	case len(unfinished) == 1:
		return unfinished[0], nil
	default:
		return nil, fmt.Errorf("%w (%s): name one with --goal-id", ErrSeveralGoals, aggregates.ListSome(ids))
	}
}

// ErrSeveralGoals means that a directory does not tell which goal is meant.
var ErrSeveralGoals = errors.New("this directory has several goals")

// FindTask returns the goal to resume for a task, or nil: the one called goalID or, without an id,
// the unfinished one in dir that has the task as its objective.
func (n *Node) FindTask(ctx context.Context, goalID, dir, task string) (*store.Head, error) {
	if goalID != "" {
		heads, err := n.loadAll(ctx, []string{goalID})
		if len(heads) == 0 {
			return nil, err
		}
		if heads[0].Objective != task {
			return nil, fmt.Errorf("goal %s has another objective: leave the task out to drive it, or choose another --goal-id", goalID)
		}
		return heads[0], nil
	}
	var here events.Runner
	if err := n.Machine.Locate(&here, dir); err != nil {
		return nil, err
	}
	ids, err := n.Store.Bus.Goals(ctx, here.Place)
	if err != nil {
		return nil, err
	}
	heads, err := n.loadAll(ctx, ids)
	for _, head := range heads {
		if head.Objective == task && head.Settings.Runner.Place == here.Place && !head.Finished() {
			return head, nil
		}
	}
	return nil, err
}

// loadAll leaves out goals that are half imported.
func (n *Node) loadAll(ctx context.Context, ids []string) (heads []*store.Head, err error) {
	for _, id := range ids {
		head, err := n.Store.Load(ctx, id)
		if err == nil {
			heads = append(heads, head)
		} else if !errors.Is(err, aggregates.ErrNoGoal) {
			return nil, err
		}
	}
	return heads, nil
}

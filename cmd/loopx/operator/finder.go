package operator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections/words"
	"loopx/workers"
)

// Finder finds goals by their directory.
type Finder struct{ Node *workers.Node }

// ErrSeveralGoals means that a directory does not tell which goal is meant.
var ErrSeveralGoals = &aggregates.Error{Code: words.CodeSeveralGoals, Text: "this directory has several goals"}

// GoalsIn returns the goals whose project is dir or, if there are none, the nearest folder above it.
func (f Finder) GoalsIn(ctx context.Context, dir string) ([]*store.Head, error) {
	var here events.Runner
	if err := f.Node.Machine.Locate(&here, dir); err != nil {
		return nil, err
	}
	for dir := here.Project; ; dir = filepath.Dir(dir) {
		heads, err := f.goalsAt(ctx, f.Node.Machine.Places(dir))
		if err != nil || len(heads) > 0 || dir == filepath.Dir(dir) {
			return heads, err
		}
		// A repository of its own is a project of its own.
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return nil, nil
		}
	}
}

// Goal returns the goal that is meant in dir: its only one, or its only unfinished one.
func (f Finder) Goal(ctx context.Context, dir string) (*store.Head, error) {
	all, err := f.GoalsIn(ctx, dir)
	if err != nil {
		return nil, err
	}
	unfinished := slices.DeleteFunc(slices.Clone(all), settled)
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("%w in this directory, and no --goal-id names one", aggregates.ErrNoGoal)
	case len(all) == 1:
		return all[0], nil
	case len(unfinished) == 1:
		return unfinished[0], nil
	}
	var ids []string
	for _, head := range all {
		ids = append(ids, head.ID)
	}
	return nil, fmt.Errorf("%w (%s): name one with --goal-id", ErrSeveralGoals, aggregates.ListSome(ids))
}

// Task returns the goal to resume for a task, or nil: the one called goalID or, without an id,
// the unfinished one in dir that has the task as its objective.
func (f Finder) Task(ctx context.Context, goalID, dir, task string) (*store.Head, error) {
	if goalID != "" {
		head, err := f.load(ctx, goalID)
		if head != nil && head.Objective != task {
			text := "goal " + goalID + " has another objective, and is driven if you leave the task out"
			return nil, &aggregates.Error{Code: aggregates.CodeGoalExists, Text: text, GoalID: goalID}
		}
		return head, err
	}
	var here events.Runner
	if err := f.Node.Machine.Locate(&here, dir); err != nil {
		return nil, err
	}
	heads, err := f.goalsAt(ctx, f.Node.Machine.Places(here.Project))
	for _, head := range heads {
		if head.Objective == task && !settled(head) {
			return head, nil
		}
	}
	return nil, err
}

// Reading returns the newest goal in dir that was made from a source and not given up, or nil. It may be done,
// since it knows which of the source's tasks are.
func (f Finder) Reading(ctx context.Context, dir string, reads func(*state.Goal) bool) (*store.Head, error) {
	heads, err := f.goalsAt(ctx, f.Node.Machine.Places(dir))
	var newest *store.Head
	for _, head := range heads {
		if !head.Cancelled && reads(head.Goal) && (newest == nil || head.Created > newest.Created) {
			newest = head
		}
	}
	return newest, err
}

// settled reports whether a run would have nothing to do for a goal.
func settled(head *store.Head) bool { return head.Cancelled || head.Done && !head.Undelivered() }

// goalsAt leaves out the goals that have moved on: the bus lists all that were ever at a place.
func (f Finder) goalsAt(ctx context.Context, places []string) (heads []*store.Head, err error) {
	var ids []string
	for _, place := range places {
		known, err := f.Node.Store.Bus.Goals(ctx, place)
		if err != nil {
			return nil, err
		}
		ids = append(ids, known...)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		head, err := f.load(ctx, id)
		if err != nil {
			return nil, err
		}
		if head != nil && slices.Contains(places, head.Settings.Runner.Place) {
			heads = append(heads, head)
		}
	}
	return heads, nil
}

// load returns nil for a goal that does not exist, or is half imported.
func (f Finder) load(ctx context.Context, goalID string) (*store.Head, error) {
	head, err := f.Node.Store.Load(ctx, goalID)
	if errors.Is(err, aggregates.ErrNoGoal) {
		return nil, nil
	}
	return head, err
}

package workers

import (
	"context"
	"slices"

	"loopx/aggregates"
	"loopx/workers/workspace"
)

// ShouldRun is the quota gate as a caller meets it: it also knows of other goals in the directory,
// and of turns whose process has died.
func (n *Node) ShouldRun(ctx context.Context, g *aggregates.Goal) (aggregates.Assessment, error) {
	next := g.Assess(n.Store.Time())
	orphans, err := n.orphans(ctx, g)
	if err != nil {
		return next, err
	}
	if len(orphans) > 0 {
		return orphans[0].Interrupted(g), nil
	}
	if !next.ShouldRun || g.Settings.Isolated || !n.Machine.isHere(g.Settings.Runner) {
		return next, nil
	}
	directory, err := workspace.OpenDirectory(n.Machine.Home, g.Settings.Runner.Project)
	if err != nil {
		return next, err
	}
	other, err := n.otherTenant(ctx, directory, g)
	if other != nil && other.Occupies() != nil {
		next = *other.Occupies()
	}
	return next, err
}

// orphans returns the open turns whose `run` or `run-once` has died.
func (n *Node) orphans(ctx context.Context, g *aggregates.Goal) (orphans []*aggregates.Turn, err error) {
	for i := range g.Turns {
		turn := &g.Turns[i]
		if turn.Owner == "" || turn.Owner == n.ID {
			continue
		}
		alive, err := n.Store.Bus.Alive(ctx, turn.Owner)
		if err != nil {
			return nil, err
		}
		if !alive {
			orphans = append(orphans, turn)
		}
	}
	if len(orphans) == 0 {
		return nil, nil
	}
	// An owner also falls silent when it has seen its turn to the end, which g may be too old to show.
	latest, err := n.Store.Load(ctx, g.ID)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(orphans, func(turn *aggregates.Turn) bool { return latest.Turn(turn.ID) == nil }), nil
}

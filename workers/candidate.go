package workers

import (
	"context"
	"errors"

	"loopx/aggregates/state"
	"loopx/events"
	"loopx/workers/workspace"
)

// baseOf returns what a turn on a todo starts from: the head, with the todo's kept work merged in.
func baseOf(ctx context.Context, place Workspace, g *state.Goal, todoID string) (workspace.Start, error) {
	kept := g.KeptWork(todoID)
	if kept == nil {
		return workspace.Start{Base: g.Head}, nil
	}
	start, err := place.Merge(ctx, g.Head, kept.Span)
	if errors.Is(err, workspace.ErrNoSnapshot) && !g.Settings.Isolated {
		return workspace.Start{Base: g.Head}, nil // it stayed on the machine that the goal was imported from
	}
	return start, err
}

// candidate is a tree to judge, or the reason why there is none.
type candidate struct {
	tree       events.Tree
	conflicts  []string
	violations []events.Violation
}

// candidateOf merges the turn's work onto the head, and checks its boundaries without trusting the worker.
func candidateOf(ctx context.Context, place Workspace, g *state.Goal, turn *state.Turn) (candidate, error) {
	merged := workspace.Start{Base: g.Head}
	for _, work := range workOf(g, turn) {
		if work.To.IsZero() {
			continue
		}
		var err error
		merged, err = place.Merge(ctx, merged.Base, work)
		if err != nil || len(merged.Conflicts) > 0 {
			return candidate{conflicts: merged.Conflicts}, err
		}
	}
	if turn.Purpose.IsCheck() || merged.Base.ID == g.Head.ID {
		return candidate{tree: merged.Base}, nil
	}
	own := events.Span{From: g.Head, To: merged.Base}
	if kept := g.KeptWork(turn.TodoID); kept != nil && kept.Synced {
		// What `goal sync` brought may change any path.
		own = events.Span{From: turn.Work.Base, To: turn.Work.Change.Tree}
	}
	change, err := place.Diff(ctx, own, rulesOf(g, turn))
	return candidate{tree: merged.Base, violations: change.Violations}, err
}

// workOf returns the pieces of work that a turn would land, in order.
func workOf(g *state.Goal, turn *state.Turn) []events.Span {
	if turn.Held == nil {
		return []events.Span{turn.Span()}
	}
	if kept := g.KeptWork(turn.TodoID); kept != nil {
		return []events.Span{kept.Span, turn.Held.Dropped}
	}
	return []events.Span{turn.Held.Dropped}
}

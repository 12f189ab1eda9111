package workers

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/workers/workspace"
)

// Diff returns a goal's whole change. In place that includes edits that are not validated yet.
func (n *Node) Diff(ctx context.Context, g *aggregates.Goal) (workspace.Change, error) {
	return n.diffSpan(ctx, g, events.Span{From: g.Origin, To: cmp.Or(g.Latest, g.Head)})
}

// CheckDiff returns what a check changed in the directory, if that broke a boundary.
func (n *Node) CheckDiff(ctx context.Context, g *aggregates.Goal, verdict *events.Verdict) (workspace.Change, error) {
	if verdict == nil || g.Settings.Isolated {
		return workspace.Change{}, nil
	}
	return n.diffSpan(ctx, g, events.Span{From: verdict.Tree, To: verdict.Left})
}

// diffSpan returns the change between two of a goal's trees.
func (n *Node) diffSpan(ctx context.Context, g *aggregates.Goal, span events.Span) (workspace.Change, error) {
	if span.From.IsZero() || span.To.IsZero() || span.From.ID == span.To.ID {
		return workspace.Change{}, nil
	}
	if g.Settings.Isolated {
		return n.repository(g.ID).Diff(ctx, span, workspace.Rules{})
	}
	directory, err := workspace.OpenDirectory(n.Machine.Home, g.Settings.Runner.Project)
	if err != nil {
		return workspace.Change{}, err
	}
	return directory.Diff(ctx, span)
}

// Pull writes the goal's accepted work to the branch loopx/<goal> of the repository at runner's project.
func (n *Node) Pull(ctx context.Context, head *store.Head, runner events.Runner) (workspace.Pulled, error) {
	branch := workspace.Branch{Name: "loopx/" + head.ID, Parent: head.Commit, Start: head.Origin, StartTime: head.Created}
	committed := map[string]bool{}
	for e, err := range n.Store.Events(ctx, head, store.Mark{}) {
		if err != nil {
			return workspace.Pulled{}, err
		}
		switch data := e.Data.(type) {
		case *events.HeadMoved:
			committed[e.TurnID] = true
			branch.Commits = append(branch.Commits, workspace.Commit{Tree: data.Tree, Merged: data.Merged, Message: commitMessage(e, data.Summary), Time: e.Time})
		case *events.TurnUndone:
			// The branch only ever grows, so an undo is a commit of its own.
			if committed[e.TurnID] {
				message := commitMessage(e, map[bool]string{false: "Undo ", true: "Redo "}[data.Redo]+e.TurnID)
				branch.Commits = append(branch.Commits, workspace.Commit{Tree: data.Span.To, Undone: data.Span.From, Message: message, Time: e.Time})
			}
		}
	}
	if len(branch.Commits) == 0 {
		return workspace.Pulled{}, fmt.Errorf("no accepted turn of goal %s has changed a file, so there is nothing to pull", head.ID)
	}
	if head.Settings.Isolated {
		if err := n.Machine.checkHere(head.Goal, runner); err != nil {
			return workspace.Pulled{}, err
		}
		return n.repository(head.ID).Pull(ctx, runner.Project, branch)
	}
	held, err := n.hold(ctx, head.Goal, runner)
	if err != nil {
		return workspace.Pulled{}, err
	}
	defer held.release()
	return held.Pull(ctx, branch)
}

// commitMessage puts the model's summary on one line, so that it cannot pass for a trailer.
// The log's hash ties the commit to a point in the chain, and would show a lost tail.
func commitMessage(e events.Event, summary string) string {
	const subjectLength = 72
	summary = strings.Join(strings.FieldsFunc(summary, func(r rune) bool { return r <= ' ' || r == 0x7f }), " ")
	if runes := []rune(summary); len(runes) > subjectLength {
		summary = string(runes[:subjectLength-3]) + "...\n\n" + summary
	}
	return fmt.Sprintf("%s\n\nLoopx-Goal: %s\nLoopx-Turn: %s\nLoopx-Log-Hash: %s\n", summary, e.GoalID, e.TurnID, e.Hash)
}

// Incoming uploads the user's commits up to ref, for a sync check.
func (n *Node) Incoming(ctx context.Context, g *aggregates.Goal, runner events.Runner, ref string) (*events.Sync, error) {
	if !g.Settings.Isolated {
		return nil, fmt.Errorf("goal %s works in your directory, so it sees your commits already: there is nothing to sync", g.ID)
	}
	if err := n.Machine.checkHere(g, runner); err != nil {
		return nil, err
	}
	incoming, commit, err := n.repository(g.ID).ImportCommit(ctx, runner.Project, g.Synced, ref, g.Head)
	return &events.Sync{Commit: commit, Incoming: incoming}, err
}

package operator

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/workspace"
)

// Delivery carries work between a goal and a person's repository.
type Delivery struct{ Node *workers.Node }

// Diff returns a goal's whole change. In place that includes edits that are not validated yet.
func (d Delivery) Diff(ctx context.Context, g *state.Goal) (workspace.Change, error) {
	return d.diffSpan(ctx, g, events.Span{From: g.Origin, To: cmp.Or(g.Latest, g.Head)})
}

// CheckDiff returns what a check changed in the directory, if that broke a boundary.
func (d Delivery) CheckDiff(ctx context.Context, g *state.Goal, verdict *events.Verdict) (workspace.Change, error) {
	if verdict == nil || g.Settings.Isolated {
		return workspace.Change{}, nil
	}
	return d.diffSpan(ctx, g, events.Span{From: verdict.Tree, To: verdict.Left})
}

// diffSpan returns the change between two of a goal's trees.
func (d Delivery) diffSpan(ctx context.Context, g *state.Goal, span events.Span) (workspace.Change, error) {
	if span.From.IsZero() || span.To.IsZero() || span.From.ID == span.To.ID {
		return workspace.Change{}, nil
	}
	if g.Settings.Isolated {
		return d.Node.Workspaces.Repository(g.ID).Diff(ctx, span, workspace.Rules{})
	}
	directory, err := workspace.OpenDirectory(d.Node.Machine.Home, g.Settings.Runner.Project)
	if err != nil {
		return workspace.Change{}, err
	}
	return directory.Diff(ctx, span)
}

// commits returns the commit of each accepted turn that changed a file.
func (d Delivery) commits(ctx context.Context, head *store.Head) (commits []workspace.Commit, err error) {
	committed := map[string]bool{}
	for e, err := range d.Node.Store.Events(ctx, head, store.Mark{}) {
		if err != nil {
			return nil, err
		}
		switch data := e.Data.(type) {
		case *events.HeadMoved:
			committed[e.TurnID] = true
			commits = append(commits, workspace.Commit{
				Tree: data.Tree, Merged: data.Merged, Message: commitMessage(e, data.Summary), Time: e.Time,
			})
		case *events.TurnUndone:
			// The branch only ever grows, so an undo is a commit of its own.
			if committed[e.TurnID] {
				message := commitMessage(e, map[bool]string{false: "Undo ", true: "Redo "}[data.Redo]+e.TurnID)
				commits = append(commits, workspace.Commit{
					Tree: data.Span.To, Undone: data.Span.From, Message: message, Time: e.Time,
				})
			}
		}
	}
	return commits, nil
}

// Pull writes the goal's accepted work to the branch loopx/<goal> of the repository at runner's project.
func (d Delivery) Pull(ctx context.Context, head *store.Head, runner events.Runner) (workspace.Pulled, error) {
	commits, err := d.commits(ctx, head)
	if err != nil {
		return workspace.Pulled{}, err
	}
	branch := workspace.Branch{
		Name: "loopx/" + head.ID, Parent: head.Commit, Start: head.Origin, StartTime: head.Created, Commits: commits,
	}
	if len(branch.Commits) == 0 {
		const empty = "no accepted turn of goal %s has changed a file, so there is nothing to pull"
		return workspace.Pulled{}, fmt.Errorf(empty, head.ID)
	}
	if head.Settings.Isolated {
		if err := d.Node.Machine.CheckHere(head.ID, runner); err != nil {
			return workspace.Pulled{}, err
		}
		return d.Node.Workspaces.Repository(head.ID).Pull(ctx, runner.Project, branch)
	}
	held, err := d.Node.Directories.Hold(ctx, head.Goal, runner)
	if err != nil {
		return workspace.Pulled{}, err
	}
	defer held.Release()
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
	const layout = "%s\n\nLoopx-Goal: %s\nLoopx-Turn: %s\nLoopx-Log-Hash: %s\n"
	return fmt.Sprintf(layout, summary, e.GoalID, e.TurnID, e.Hash)
}

// Incoming uploads the user's commits up to ref, for a sync check.
func (d Delivery) Incoming(
	ctx context.Context, g *state.Goal, runner events.Runner, ref string,
) (*events.Sync, error) {
	if !g.Settings.Isolated {
		const inPlace = "goal %s works in your directory, so it sees your commits already: there is nothing to sync"
		return nil, fmt.Errorf(inPlace, g.ID)
	}
	if err := d.Node.Machine.CheckHere(g.ID, runner); err != nil {
		return nil, err
	}
	repository := d.Node.Workspaces.Repository(g.ID)
	incoming, commit, err := repository.ImportCommit(ctx, runner.Project, g.Synced, ref, g.Head)
	return &events.Sync{Commit: commit, Incoming: incoming}, err
}

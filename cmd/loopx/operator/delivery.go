package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/workspace"
)

// Delivery carries work between a goal and a person's repository.
type Delivery struct{ Node *workers.Node }

// Diff returns a goal's whole change, without the person's own edits.
func (d Delivery) Diff(ctx context.Context, g *state.Goal) (workspace.Change, error) {
	return d.diffSpan(ctx, g, g.Work())
}

// CheckDiff returns what a check changed in the directory, if it ran there and that broke a boundary.
func (d Delivery) CheckDiff(ctx context.Context, g *state.Goal, verdict *events.Verdict) (workspace.Change, error) {
	if verdict == nil {
		return workspace.Change{}, nil
	}
	return d.diffSpan(ctx, g, events.Span{From: verdict.Tree, To: verdict.Left})
}

// diffSpan returns the change between two of a goal's trees.
func (d Delivery) diffSpan(ctx context.Context, g *state.Goal, span events.Span) (workspace.Change, error) {
	if span.From.IsZero() || span.To.IsZero() || span.From.ID == span.To.ID {
		return workspace.Change{}, nil
	}
	trees, err := d.Node.Workspaces.Trees(g, g.Settings.Runner)
	if err != nil {
		return workspace.Change{}, err
	}
	change, err := trees.Diff(ctx, span, workspace.Rules{})
	return change, explainFreed(g, err)
}

// explainFreed says why a freed goal's trees could not be read.
func explainFreed(g *state.Goal, err error) error {
	if g.Freed && isGone(err) {
		return aggregates.Freed(g.ID)
	}
	return err
}

// commits returns a commit for each move of the head, or none if no turn has moved it.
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
			message := commitMessage(e, map[bool]string{false: "Undo ", true: "Redo "}[data.Redo]+e.TurnID)
			commit := workspace.Commit{Tree: data.Span.To, Message: message, Time: e.Time}
			if !data.OnHead {
				commit.Undone = data.Span.From
			}
			if data.OnHead || committed[e.TurnID] {
				commits = append(commits, commit)
			}
		case *events.EditsTaken:
			if data.Head.ID != head.Origin.ID || len(commits) > 0 {
				message := commitMessage(e, "Take in the edits that were made in the directory")
				edits := workspace.Commit{Tree: data.Head, Theirs: true, Message: message, Time: e.Time}
				commits = append(commits, edits)
			}
		}
	}
	if len(committed) == 0 {
		return nil, nil
	}
	return commits, nil
}

// PullOptions says how a goal's work becomes commits.
type PullOptions struct {
	// Branch is loopx/<goal> if it is empty.
	Branch string
	// Squash makes one commit of all that the branch lacks.
	Squash bool
	// Uncommitted is asked if the work needs files that the person has not committed. Nil means no.
	Uncommitted Consent
}

// Consent decides whether these uncommitted files may be committed. why says what goes wrong without them.
type Consent func(files []string, why string) bool

// Pull writes the goal's accepted work to a branch of the repository at runner's project.
func (d Delivery) Pull(
	ctx context.Context, head *store.Head, runner events.Runner, options PullOptions,
) (workspace.Pulled, error) {
	commits, err := d.commits(ctx, head)
	if err != nil {
		return workspace.Pulled{}, err
	}
	branch := workspace.Branch{
		Name: cmp.Or(options.Branch, "loopx/"+head.ID), Parent: head.Commit,
		Start: head.Origin, StartTime: head.Created, Commits: commits,
	}
	if len(branch.Commits) == 0 {
		const empty = "no accepted turn of goal %s has changed a file, so there is nothing to pull"
		return workspace.Pulled{}, fmt.Errorf(empty, head.ID)
	}
	trees, err := d.treesHere(head.Goal, runner)
	if err != nil {
		return workspace.Pulled{}, err
	}
	pulled, err := trees.Pull(ctx, branch)
	return pulled, explainFreed(head.Goal, err)
}

// treesHere returns a goal's trees, if the project that runner names is on this machine.
func (d Delivery) treesHere(g *state.Goal, runner events.Runner) (*workspace.Trees, error) {
	if err := d.Node.Machine.CheckHere(g.ID, runner); err != nil {
		return nil, err
	}
	return d.Node.Workspaces.Trees(g, runner)
}

// commitMessage puts the model's summary on one line, so that it cannot pass for a trailer.
// The log's hash ties the commit to a point in the chain, and would show a lost tail.
func commitMessage(e events.Event, summary string) string {
	const subjectLength = 72
	summary = strings.Join(strings.FieldsFunc(summary, func(r rune) bool { return r <= ' ' || r == 0x7f }), " ")
	if runes := []rune(summary); len(runes) > subjectLength {
		summary = string(runes[:subjectLength-3]) + "...\n\n" + summary
	}
	trailers := "Loopx-Goal: " + e.GoalID + "\n"
	if e.TurnID != "" {
		trailers += "Loopx-Turn: " + e.TurnID + "\n"
	}
	return fmt.Sprintf("%s\n\n%sLoopx-Log-Hash: %s\n", summary, trailers, e.Hash)
}

// Incoming uploads the user's commits up to ref, for a sync check.
func (d Delivery) Incoming(
	ctx context.Context, g *state.Goal, runner events.Runner, ref string,
) (*events.Sync, error) {
	if g.Freed {
		return nil, aggregates.Freed(g.ID)
	}
	trees, err := d.treesHere(g, runner)
	if err != nil {
		return nil, err
	}
	incoming, commit, err := trees.ImportCommit(ctx, g.Synced, ref, g.Head)
	if errors.Is(err, workspace.ErrBadRef) {
		return nil, &aggregates.Error{Code: aggregates.CodeInvalid, Text: err.Error()}
	}
	return &events.Sync{Commit: commit, Incoming: incoming}, err
}

// Sync takes the directory into a goal that is not isolated, and returns what that recorded.
func (d Delivery) Sync(ctx context.Context, before *store.Head, runner events.Runner) (store.Change, error) {
	if err := d.Node.Courier.Sync(ctx, before.Goal, runner); err != nil {
		return store.Change{}, err
	}
	head, err := d.Node.Store.Load(ctx, before.ID)
	if err != nil {
		return store.Change{}, err
	}
	change := store.Change{Head: head}
	for e, err := range d.Node.Store.Events(ctx, head, before.End()) {
		if err != nil {
			return change, err
		}
		change.Events = append(change.Events, e)
	}
	return change, nil
}

// Join prepares to merge a commit that the repository has fetched into the goal, for a sync check.
// It gives workspace.ErrUpToDate if there is nothing to merge.
func (d Delivery) Join(
	ctx context.Context, head *store.Head, runner events.Runner, commit string,
) (*events.Sync, error) {
	if !head.Settings.Isolated {
		return nil, errors.ErrUnsupported
	}
	return d.Incoming(ctx, head.Goal, runner, commit)
}

// MergesCleanly reports whether git merges two commits of the repository with no conflict.
func (d Delivery) MergesCleanly(ctx context.Context, runner events.Runner, a, b string) (bool, error) {
	return workspace.MergesCleanly(ctx, runner.Project, a, b)
}

package operator

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections/words"
	"loopx/workers"
	"loopx/workers/host"
	"loopx/workers/workspace"
)

// PullOptions says how a goal's work becomes commits.
type PullOptions struct {
	// Branch is that of the goal's pull request, or else loopx/<goal>, if it is empty.
	Branch string
	// Squash makes one commit of all that the branch lacks.
	Squash bool
	// Unchecked commits a tree that no check has passed.
	Unchecked bool
	// Uncommitted is asked if the work needs files that the person has not committed. Nil means no.
	Uncommitted workspace.Consent
}

// Pull writes the goal's accepted work to a branch of the repository at runner's project.
func (d Delivery) Pull(
	ctx context.Context, head *store.Head, runner events.Runner, options PullOptions,
) (workspace.Pulled, error) {
	trees, branch, err := d.branch(ctx, head, runner, options)
	if err != nil {
		return workspace.Pulled{}, err
	}
	pulled, err := trees.Pull(ctx, branch)
	return pulled, explainFreed(head.Goal, err)
}

// Commit commits the goal's accepted work on the branch that runner's project is on.
func (d Delivery) Commit(
	ctx context.Context, head *store.Head, runner events.Runner, options PullOptions,
) (workspace.Pulled, error) {
	trees, branch, err := d.branch(ctx, head, runner, options)
	if err != nil {
		return workspace.Pulled{}, err
	}
	written := head.InPlace() || head.Directory.Project == runner.Project && head.Directory.Branch == trees.Branch()
	pulled, err := trees.Commit(ctx, branch, !written || head.Undelivered())
	return pulled, explainFreed(head.Goal, err)
}

// branch reads a goal's work from its log.
func (d Delivery) branch(
	ctx context.Context, head *store.Head, runner events.Runner, options PullOptions,
) (*workspace.Trees, workspace.Branch, error) {
	g := head.Goal
	work, err := d.history(ctx, head)
	if err != nil {
		return nil, workspace.Branch{}, err
	}
	if len(work.accepted) == 0 {
		const empty = "no accepted turn of goal %s has changed a file, so there is nothing to pull or commit"
		return nil, workspace.Branch{}, fmt.Errorf(empty, g.ID)
	}
	trees, err := d.treesHere(g, runner)
	if err != nil {
		return nil, workspace.Branch{}, err
	}
	branch := workspace.Branch{
		Name: branchName(g, options.Branch), Squash: options.Squash, Title: g.Objective,
		Parent: g.Commit, Seen: cmp.Or(g.Directory.Commit, g.Synced), Head: g.Head, Steps: work.steps,
		Consent: options.Uncommitted, Secrets: d.Node.Machine.KnownSecrets(runner),
	}
	switch {
	case g.Settings.Isolated:
	case g.Directory.Branch == "" && branch.Seen == "": // the repository is newer than the goal
		branch.Follows = trees.Branch()
	default:
		branch.Follows = cmp.Or(g.Directory.Branch, "HEAD")
	}
	if !options.Unchecked {
		d.addCheck(&branch, g, runner, work)
	}
	return trees, branch, nil
}

func branchName(g *state.Goal, given string) string {
	return cmp.Or(given, g.Offer.Branch, "loopx/"+g.ID)
}

// addCheck lets a branch's tip be checked as the last accepted turn was.
func (d Delivery) addCheck(branch *workspace.Branch, g *state.Goal, runner events.Runner, work *history) {
	turn := &state.Turn{Spec: state.Spec{Settings: g.SettingsWith(&runner), HiddenFolders: g.HiddenFolders()}}
	turn.ID = work.last
	turn.Work.Result = work.result
	command := turn.Command()
	if command.IsZero() && len(work.passes) > 0 { // it was given for a run alone
		command = work.passes[len(work.passes)-1].Run.Command
	}
	for _, pass := range work.passes {
		if pass.Run.Command.Equal(command) {
			branch.Passed = append(branch.Passed, pass.Tree)
		}
	}
	branch.Check = func(ctx context.Context, tree events.Tree) (workspace.Checked, error) {
		result, err := d.Node.CheckBranch(ctx, g, turn, tree, command)
		return workspace.Checked{
			Passed: excused(result.Run, work.known), Took: result.Duration.Duration(),
			Output: strings.TrimSpace(result.Problem + "\n" + workers.LastLines(result.Printed, 20)),
		}, err
	}
}

// Join prepares to merge a commit that the repository has fetched into the goal, for a sync check.
// It gives workspace.ErrUpToDate if there is nothing to merge. Otherwise a goal that writes back first becomes
// isolated, and goes on from its branch: load it again afterwards.
func (d Delivery) Join(
	ctx context.Context, head *store.Head, runner events.Runner, commit string,
) (*events.Sync, error) {
	trees, branch, err := d.branch(ctx, head, runner, PullOptions{})
	if err != nil {
		return nil, err
	}
	// What the commit adds is measured from the branch, so that must have all the work.
	pulled, err := trees.Pull(ctx, branch)
	if err != nil {
		return nil, explainFreed(head.Goal, err)
	}
	tip, has, err := trees.Reached(ctx, branch, pulled.Head, commit)
	if err != nil {
		return nil, err
	}
	if has {
		return nil, workspace.ErrUpToDate
	}
	g := head.Goal
	if !g.Settings.Isolated {
		g, err = d.isolate(ctx, g, runner, branch, tip)
		if err != nil {
			return nil, err
		}
	}
	return d.incomingSince(ctx, g, runner, tip, commit)
}

func (d Delivery) isolate(
	ctx context.Context, g *state.Goal, runner events.Runner, branch workspace.Branch, tip string,
) (*state.Goal, error) {
	if err := aggregates.CheckIsolable(g); err != nil {
		return nil, err
	}
	travelling := g.Clone()
	travelling.Settings.Isolated = true
	trees, err := d.treesHere(travelling, runner)
	if err != nil {
		return nil, err
	}
	var change store.Change
	err = d.Node.Store.Bus.KeepBlobs(ctx, func() error {
		// If this runs again, it only stores what the bus has lost since.
		work, err := trees.Isolate(ctx, branch, tip)
		if err != nil || len(change.Events) > 0 {
			return err
		}
		isolated := events.GoalIsolated{Origin: work.From, Head: work.To, Commit: tip}
		change, err = d.Node.Log.AsOperator(ctx, g.ID, aggregates.IsolateGoal{GoalIsolated: isolated, Pulled: g.Head})
		return err
	})
	if err != nil {
		return nil, err
	}
	const note = "the goal goes on from branch %s, and writes no more work to your directory: %s fetches it"
	d.Node.OnStep("", host.Step{
		Kind: workers.StepNote, Text: fmt.Sprintf(note, branch.Name, words.Command(g.ID, "goal pull")),
	})
	return change.Goal, nil
}

// MergesCleanly reports whether git merges two commits of the repository with no conflict.
func (d Delivery) MergesCleanly(ctx context.Context, runner events.Runner, a, b string) (bool, error) {
	return workspace.MergesCleanly(ctx, runner.Project, a, b)
}

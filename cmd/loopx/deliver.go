package main

import (
	"context"
	"errors"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/events"
	"loopx/workers/workspace"
)

type diff struct {
	Files     []events.FileChange `json:"files"`
	FileCount int                 `json:"file_count"`
	Diff      string              `json:"diff"`
}

func (a *app) printDiff(change events.Change, patch string) error {
	return a.print(diff{append([]events.FileChange{}, change.Files...), change.FileCount, patch}, func() {
		if a.out.Patch(patch); patch == "" {
			a.err.Linef("No file changed.")
		}
	})
}

func (a *app) goalDiff() *cobra.Command {
	cmd := &cobra.Command{Use: "diff", Short: "Show all that a goal has changed", Example: "  loopx goal diff"}
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		change, err := a.Diff(ctx, head.Goal)
		if err != nil {
			return err
		}
		return a.printDiff(change.Change, string(change.Patch))
	})
}

// repositoryFlag adds --project, and returns what gives the goal's runner with that directory in it.
func (a *app) repositoryFlag(cmd *cobra.Command) func(*store.Head) (events.Runner, error) {
	project := cmd.Flags().String("project", "", "your repository's `directory` (default: where the goal was made)")
	return func(head *store.Head) (events.Runner, error) {
		runner := head.Settings.Runner
		if *project == "" {
			return runner, nil
		}
		err := a.Machine.Locate(&runner, *project)
		return runner, err
	}
}

type pulled struct {
	Branch string `json:"branch"`
	Head   string `json:"head"`
	Added  int    `json:"commits_added"`
}

func (a *app) goalPull() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pull", Short: "Write the branch loopx/GOAL in your repository, one commit per accepted turn",
		Example: "  loopx goal pull --goal-id g && git log loopx/g",
	}
	repository := a.repositoryFlag(cmd)
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		runner, err := repository(head)
		if err != nil {
			return err
		}
		result, err := a.Pull(ctx, head, runner)
		if err != nil {
			return err
		}
		return a.print(pulled(result), func() {
			a.out.Linef("%s is at %.12s, with %s", result.Branch, result.Head, english.Plural(result.Added, "new commit", ""))
		})
	})
}

func (a *app) goalSync() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sync [REF]", Short: "Merge your newer commits into an isolated goal, and validate again", Args: cobra.MaximumNArgs(1),
		Long: `Merge your commits up to REF (default: HEAD) into an isolated goal's head, and validate again.
If they conflict with the goal's work, or fail with it, the head stays and a todo to merge them is added.`,
		Example: "  loopx goal sync main",
	}
	repository := a.repositoryFlag(cmd)
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, args []string) error {
		runner, err := repository(head)
		if err != nil {
			return err
		}
		incoming, err := a.Incoming(ctx, head.Goal, runner, append(args, "HEAD")[0])
		if errors.Is(err, workspace.ErrUpToDate) {
			return a.report(store.Change{Head: head}, nil)
		}
		if err != nil {
			return err
		}
		return a.check(ctx, head, events.CheckStarted{Opening: events.Opening{Purpose: events.CheckSync}, Sync: incoming})
	})
}

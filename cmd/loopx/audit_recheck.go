package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/replay"
	"loopx/workers"
	"loopx/workers/workspace"
)

// recheckRequest is the command line of `audit recheck`.
type recheckRequest struct {
	turnID, file, setup string
	// setsUp is set if --setup was given. It may be empty, to run none.
	setsUp, yes bool
}

func (a *app) auditRecheck() *cobra.Command {
	cmd := &cobra.Command{
		Use: "recheck [TURN]", Short: "Run a turn's validator again on its recorded tree, and compare the verdicts",
		Long: `Run a turn's recorded commands again on the tree that was judged, in a scratch folder. It exits with 1 if the
verdict differs. Without TURN it takes the last verdict. For a file or an imported goal it shows the commands and asks first.`,
		Example: "  loopx audit recheck 3\n  loopx audit recheck 3 --setup \"npm ci\"\n  loopx audit recheck --file goal.tar",
	}
	var request recheckRequest
	named := a.idArgument(cmd, "turn-id", a.fromGoal(turnIDs))
	cmd.Flags().StringVar(&request.file, "file", "", "take the turn from an export, which needs no bus")
	cmd.Flags().StringVar(&request.setup, "setup", "", "a shell line that makes what a tree lacks, such as node_modules (default: the goal's)")
	cmd.Flags().BoolVarP(&request.yes, "yes", "y", false, "run an export's commands without asking")
	onBus := a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		return a.recheckOnBus(ctx, head, request)
	}).RunE
	cmd.MarkFlagsMutuallyExclusive("goal-id", "file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.turnID, request.setsUp = named(args), cmd.Flags().Changed("setup")
		if err := workers.CheckShellLine("setup", request.setup); err != nil {
			return err
		}
		if !cmd.Flags().Changed("file") {
			return onBus(cmd, args)
		}
		return withArchive(request.file, func(archive *replay.Archive) error { return a.recheckInFile(cmd.Context(), archive, request) })
	}
	return cmd
}

func (a *app) recheckOnBus(ctx context.Context, head *store.Head, request recheckRequest) error {
	b := a.Store.Bus
	judged, err := replay.JudgementOf(replay.LogOf(ctx, b, head), head.ID, request.turnID)
	if err != nil {
		return err
	}
	copies, err := replay.CopiesOn(ctx, b, head.ID)
	if err != nil {
		return err
	}
	return a.recheck(ctx, a.Node, judged, workers.Trees{Blob: b.Blob, Copies: copies}, request)
}

func (a *app) recheckInFile(ctx context.Context, archive *replay.Archive, request recheckRequest) error {
	report, err := archive.Verify(ctx, replay.Verification{ParentOf: workspace.PackParent})
	if err != nil {
		return err
	}
	if !report.Sound() {
		return fmt.Errorf("nothing was run, because the export does not verify: %s", report.Faults[0].Message)
	}
	judged, err := replay.JudgementOf(archive.Log(ctx), archive.GoalID, request.turnID)
	if err != nil {
		return err
	}
	machine, err := a.machine()
	if err != nil {
		return err
	}
	judged.Imported = true
	return a.recheck(ctx, workers.NewNode(nil, machine), judged, workers.Trees{Blob: archive.Blob, Copies: archive.Copies}, request)
}

func (a *app) recheck(ctx context.Context, node *workers.Node, judged replay.Judgement, trees workers.Trees, request recheckRequest) error {
	settings := &judged.Goal.Settings
	if request.setsUp {
		settings.Setup = request.setup
	}
	if judged.Imported {
		a.err.RecheckCommands(judged)
		if !request.yes && !a.confirm(ctx, "They came from an export. Run them?") {
			return errors.New("nothing was run: these commands and files came from an export, so give --yes if you trust them")
		}
	}
	result, err := node.Recheck(ctx, judged, trees)
	if err != nil {
		return err
	}
	return a.conclude(result.Same, exitFailed, result, func() {
		if a.out.Rechecked(result); !result.Same && !settings.Isolated && settings.Setup == "" {
			a.out.Wrapped("  ", "  ", "Ignored folders, such as node_modules, are no part of a tree: --setup CMD can make them.")
		}
	})
}

package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/cmd/loopx/operator"
	"loopx/replay"
	"loopx/workers"
	"loopx/workers/workspace"
)

type auditRecheck struct {
	services
	file, setup string
	yes         bool
}

func newAuditRecheck(s services) *cobra.Command {
	c := &auditRecheck{services: s}
	cmd := &cobra.Command{
		Use:   "recheck [TURN]",
		Short: "Run a turn's validator again on its recorded tree, and compare the verdicts",
		Long: "Run a turn's recorded commands again on the tree that was judged, in a copy of the project. " +
			"It exits with 1 if the\nverdict differs. Without TURN it takes the last verdict. " +
			"For a file or an imported goal it shows the commands and asks first.",
		Example: `  loopx audit recheck 3
  loopx audit recheck 3 --setup "npm ci"
  loopx audit recheck --file goal.tar`,
		RunE: c.run,
	}
	idArgument(cmd, "turn-id", s.complete.fromGoal(turnIDs))
	s.selector.goalFlag(cmd, usualGoal)
	flags := cmd.Flags()
	flags.StringVar(&c.file, "file", "", "take the turn from an export, which needs no bus")
	flags.StringVar(&c.setup, "setup", "",
		"a shell line that makes what a tree lacks, such as node_modules (default: the goal's)")
	flags.BoolVarP(&c.yes, "yes", "y", false, "run an export's commands without asking")
	cmd.MarkFlagsMutuallyExclusive("goal-id", "file")
	return cmd
}

func (c *auditRecheck) run(cmd *cobra.Command, args []string) error {
	if err := aggregates.CheckShellLine("setup", c.setup); err != nil {
		return err
	}
	drains(cmd.Context())
	if cmd.Flags().Changed("file") {
		return c.inFile(cmd, args)
	}
	return c.onBus(cmd, args)
}

func (c *auditRecheck) onBus(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	head, err := c.selector.goal(cmd, args)
	if err != nil {
		return err
	}
	judged, err := replay.JudgementOf(replay.LogOf(ctx, c.conn.bus, head), head.ID, namedID(cmd, args, "turn-id"))
	if err != nil {
		return err
	}
	copies, err := replay.CopiesOn(ctx, c.conn.bus, head.ID)
	if err != nil {
		return err
	}
	return c.recheck(cmd, c.conn.node, judged, operator.Record{BlobReader: c.conn.bus, Copies: copies})
}

func (c *auditRecheck) inFile(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	archive, file, err := replay.Open(c.file)
	if err != nil {
		return err
	}
	defer file.Close()
	report, err := archive.Verify(ctx, replay.Verification{ParentOf: workspace.PackParent})
	if err != nil {
		return err
	}
	if !report.Sound() {
		return fmt.Errorf("nothing was run, because the export does not verify: %s", report.Faults[0].Message)
	}
	judged, err := replay.JudgementOf(archive.Log(ctx), archive.GoalID, namedID(cmd, args, "turn-id"))
	if err != nil {
		return err
	}
	machine, err := newMachine(c.conn.creds)
	if err != nil {
		return err
	}
	judged.Imported = true
	record := operator.Record{BlobReader: archive, Copies: archive.Copies}
	return c.recheck(cmd, workers.NewNode(nil, machine), judged, record)
}

func (c *auditRecheck) recheck(
	cmd *cobra.Command, node *workers.Node, judged replay.Judgement, record operator.Record,
) error {
	ctx := cmd.Context()
	settings := &judged.Turn.Settings
	rechecker := operator.Rechecker{Node: node}
	if cmd.Flags().Changed("setup") {
		settings.Setup = c.setup
		rechecker.NoSetup = c.setup == ""
	}
	if judged.Imported {
		c.out.stderr.RecheckCommands(judged, !rechecker.NoSetup)
		trusted := c.yes || c.out.confirm(ctx, "They came from an export. Run them?")
		if !trusted {
			return errors.New("nothing was run: these commands and files came from an export, " +
				"so give --yes if you trust them")
		}
	}
	result, err := rechecker.Recheck(ctx, judged, record)
	if err != nil {
		return err
	}
	return c.out.conclude(result.Same, exitFailed, result, func() {
		c.out.Rechecked(result)
		if !result.Same && settings.Setup == "" {
			c.out.Wrapped("  ", "  ",
				"Ignored folders, such as node_modules, are no part of a tree: --setup CMD can make them.")
		}
	})
}

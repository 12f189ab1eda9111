package main

import (
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/cmd/loopx/operator"
	"loopx/projections"
)

type gcCommand struct {
	services
	yes bool
}

func newGC(s services) *cobra.Command {
	c := &gcCommand{services: s}
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free the snapshots and transcripts of finished goals",
		Long: `Say what the finished goals on this machine still hold, and free it if you agree.
Their logs, turn diffs and verdicts stay. Undo, goal diff, goal pull and recheck need the snapshots.`,
		Example: "  loopx gc\n  loopx gc --yes",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "free it without asking")
	return cmd
}

func (c *gcCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	if err := c.conn.open(ctx); err != nil {
		return err
	}
	collector := operator.Collector{Node: c.conn.node, Board: projections.NewBoard(c.conn.node.Observer)}
	garbage, err := collector.Collect(ctx, false)
	if err != nil {
		return err
	}
	if !c.out.json() {
		c.show(garbage)
	}
	free := len(garbage) > 0 && (c.yes || c.out.confirm(ctx, "Free these?"))
	if free {
		garbage, err = collector.Collect(ctx, true)
		if err != nil {
			return err
		}
	}
	result := struct {
		Freed   bool               `json:"freed"`
		Garbage []operator.Garbage `json:"projects"`
	}{free, garbage}
	return c.out.print(result, func() {
		switch {
		case free:
			c.out.Linef("Freed.")
		case len(garbage) == 0:
			c.out.Linef("There is nothing to free.")
		default:
			c.out.Linef("Nothing was removed: `loopx gc --yes` frees these.")
		}
	})
}

func (c *gcCommand) show(garbage []operator.Garbage) {
	for _, project := range garbage {
		c.out.Linef("%s (%s)", project.Project, aggregates.ListSome(project.Goals))
		c.out.Linef("  %s of snapshots, and %s in %s", humanize.Bytes(uint64(project.SnapshotBytes)),
			humanize.Bytes(uint64(project.TranscriptBytes)), english.Plural(len(project.Transcripts), "transcript", ""))
	}
	if len(garbage) > 0 {
		c.out.Linef("Without snapshots, these goals can no longer be undone, diffed as a whole, pulled or rechecked.")
	}
}

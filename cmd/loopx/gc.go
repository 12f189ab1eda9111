package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/cmd/loopx/operator"
	"loopx/projections"
	"loopx/workers/workspace"
)

type gcCommand struct {
	services
	yes bool
}

func newGC(s services) *cobra.Command {
	c := &gcCommand{services: s}
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free idle copies, and the snapshots and transcripts of finished goals",
		Long: `Say what idle copies and finished goals still hold on this machine, and free it if you agree.
Logs, turn diffs and verdicts stay, and so does work that has not reached your directory.
Undo, goal diff, goal pull and recheck need the snapshots. A copy is made again when a turn needs it.`,
		Example: "  loopx gc\n  loopx gc --yes",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "free it without asking")
	return cmd
}

// gcResult is what can be freed, or was.
type gcResult struct {
	Freed     bool               `json:"freed"`
	Garbage   []operator.Garbage `json:"projects"`
	CopyBytes int64              `json:"copy_bytes"`
}

func (r gcResult) empty() bool { return len(r.Garbage) == 0 && r.CopyBytes == 0 }

func (c *gcCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	if err := c.conn.open(ctx); err != nil {
		return err
	}
	result, err := c.collect(ctx, false)
	if err != nil {
		return err
	}
	if !c.out.json() {
		c.show(result)
	}
	if !result.empty() && (c.yes || c.out.confirm(ctx, "Free these?")) {
		result, err = c.collect(ctx, true)
		if err != nil {
			return err
		}
	}
	return c.out.print(result, func() { c.conclude(result) })
}

func (c *gcCommand) collect(ctx context.Context, free bool) (gcResult, error) {
	collector := operator.Collector{Node: c.conn.node, Board: projections.NewBoard(c.conn.node.Observer)}
	garbage, err := collector.Collect(ctx, free)
	if err != nil {
		return gcResult{}, err
	}
	copies, err := workspace.Garbage(c.conn.node.Machine.Home, free)
	return gcResult{free, garbage, copies}, err
}

func (c *gcCommand) show(result gcResult) {
	for _, project := range result.Garbage {
		c.out.Linef("%s (%s)", project.Project, aggregates.ListSome(project.Goals))
		c.out.Linef("  %s of snapshots, and %s in %s", humanize.Bytes(uint64(project.SnapshotBytes)),
			humanize.Bytes(uint64(project.TranscriptBytes)), english.Plural(len(project.Transcripts), "transcript", ""))
	}
	if len(result.Garbage) > 0 {
		c.out.Linef("Without snapshots, these goals can no longer be undone, diffed as a whole, pulled or rechecked.")
	}
	if result.CopyBytes > 0 {
		c.out.Linef("%s of idle copies", humanize.Bytes(uint64(result.CopyBytes)))
	}
}

func (c *gcCommand) conclude(result gcResult) {
	switch {
	case result.Freed:
		c.out.Linef("Freed.")
	case result.empty():
		c.out.Linef("There is nothing to free.")
	default:
		c.out.Linef("Nothing was removed: `loopx gc --yes` frees these.")
	}
	for _, project := range result.Garbage {
		if project.InUse {
			c.out.Linef("A running goal is using the snapshots of %s, so they stay: try again later.", project.Project)
		}
	}
}

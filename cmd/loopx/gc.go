package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/cmd/loopx/backup"
	"loopx/cmd/loopx/operator"
	"loopx/replay"
	"loopx/workers/workspace"
)

type gcCommand struct {
	services
	yes     bool
	discard []string
}

func newGC(s services) *cobra.Command {
	c := &gcCommand{services: s}
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free idle copies, and the trees and transcripts of finished goals",
		Long: `Say what idle copies and finished goals still hold, on this machine and on the bus, and free it if you agree.
Logs, turn diffs and verdicts stay, and so does work that has neither reached your directory nor been pulled.
Undo, goal diff, goal pull and recheck need the trees. A copy is made again when a turn needs it.
It works on a full disk, and is safe to repeat.`,
		Example: "  loopx gc\n  loopx gc --yes",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "free it without asking")
	cmd.Flags().StringArrayVar(&c.discard, "discard", nil,
		"free this finished isolated `goal` too, although its work was not pulled (repeatable)")
	return cmd
}

// gcResult is what can be freed, or was.
type gcResult struct {
	Freed     bool                `json:"freed"`
	Garbage   []operator.Garbage  `json:"projects"`
	CopyBytes int64               `json:"copy_bytes"`
	Bus       operator.BusGarbage `json:"bus"`
}

func (r gcResult) empty() bool { return len(r.Garbage) == 0 && r.CopyBytes == 0 && r.Bus.Empty() }

func (c *gcCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	if err := c.conn.open(ctx); err != nil {
		return err
	}
	result, err := c.collectHere(ctx, false)
	if err != nil {
		return err
	}
	dir, _ := os.Getwd() // without one, only the goals' own projects are looked at
	onBus := operator.BusCollector{
		Goals: c.conn.goals, Sweeper: replay.NewSweeper(c.conn.store, workspace.PackParent),
		Repository: dir, Discard: c.discard,
	}
	result.Bus, err = onBus.Find(ctx)
	if errors.Is(err, bus.ErrForbidden) && len(c.discard) == 0 {
		c.out.stderr.Linef("Only the operator's credentials can free trees on the bus.")
	} else if err != nil {
		return err
	}
	if !c.out.json() {
		c.show(result)
	}
	if !result.empty() && (c.yes || c.out.confirm(ctx, "Free these?")) {
		result, err = c.free(ctx, onBus, result.Bus)
		if err != nil {
			return err
		}
	}
	return c.out.print(result, func() { c.conclude(result) })
}

// free leaves the bus for last, since that alone takes some room.
func (c *gcCommand) free(
	ctx context.Context, onBus operator.BusCollector, found operator.BusGarbage,
) (gcResult, error) {
	lock, err := backup.Exclude(ctx, c.conn.machine.Home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return gcResult{}, err
	}
	defer lock.Close()
	result, err := c.collectHere(ctx, true)
	if err != nil {
		return result, err
	}
	result.Bus, err = onBus.Free(ctx, found)
	bus.KeepRoom(c.conn.machine.Home)
	return result, err
}

func (c *gcCommand) collectHere(ctx context.Context, free bool) (gcResult, error) {
	copies, err := workspace.Garbage(c.conn.machine.Home, free)
	if err != nil {
		return gcResult{}, err
	}
	garbage, err := operator.Collector{Node: c.conn.node}.Collect(ctx, free)
	return gcResult{Freed: free, Garbage: garbage, CopyBytes: copies}, err
}

func (c *gcCommand) show(result gcResult) {
	finished := false
	for _, project := range result.Garbage {
		finished = finished || len(project.Goals) > 0
		c.out.Linef("%s (%s)", project.Project, cmp.Or(aggregates.ListSome(project.Goals), "files that no goal needs"))
		c.out.Linef("  %s of snapshots, and %s in %s", humanize.Bytes(uint64(project.SnapshotBytes)),
			humanize.Bytes(uint64(project.TranscriptBytes)), english.Plural(len(project.Transcripts), "transcript", ""))
	}
	if finished {
		c.out.Linef("Without snapshots, goals that are not isolated can no longer be undone, diffed as a whole, " +
			"pulled or rechecked.")
	}
	if !result.Bus.Empty() {
		c.out.Linef("%s of trees on the bus (%s)", humanize.Bytes(uint64(result.Bus.Bytes)),
			cmp.Or(aggregates.ListSome(result.Bus.Goals), "goals that were freed earlier"))
		c.out.Linef("Without trees, these goals can no longer be reopened, undone, diffed as a whole, pulled or rechecked.")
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
	if unpulled := result.Bus.Unpulled; len(unpulled) > 0 {
		c.out.Linef("The work of %s is in no repository here, so its trees stay on the bus: "+
			"`loopx goal pull` it, or give --discard GOAL.", aggregates.ListSome(unpulled))
	}
	for _, project := range result.Garbage {
		if project.InUse {
			c.out.Linef("A running goal is using the snapshots of %s, so they stay: try again later.", project.Project)
		}
	}
}

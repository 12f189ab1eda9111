package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/projections"
	"loopx/replay"
)

// pointFlag is --at.
type pointFlag struct{ flag *pflag.Flag }

func (f *pointFlag) bind(cmd *cobra.Command) {
	cmd.Flags().String("at", "",
		"a `VERSION|TIME` in the past, such as 42, \"2026-03-01 14:30\" or 2026-03-01T14:30:00Z")
	completeWith(cmd, "at", cobra.NoFileCompletions)
	f.flag = cmd.Flags().Lookup("at")
}

// point returns the point of a goal's past that the flag names. The zero point is the goal's end.
func (f *pointFlag) point(head *store.Head) (replay.Point, error) {
	if !f.flag.Changed {
		return replay.Point{}, nil
	}
	at, err := replay.ParsePoint(f.flag.Value.String(), time.Local)
	if err != nil {
		return at, usagef("--at %w", err)
	}
	return at, at.Check(head.Goal)
}

// noteRounding says so when the version shown is not the one that was asked for.
func noteRounding(out *output, at replay.Point, shown uint64) {
	if at.Version != 0 && at.Version != shown {
		out.stderr.Linef("Version %d lies inside a decision, whose events count all or none, so this is version %d.",
			at.Version, shown)
	}
}

type replayCommand struct {
	services
	at         pointFlag
	noTimeline bool
}

func newReplay(s services) *cobra.Command {
	c := &replayCommand{services: s}
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Rebuild a goal from its log: the timeline, and the state now or at a past point",
		Long: "Rebuild a goal from its first event, and show its timeline and state. " +
			"It reads the log, and runs nothing.",
		Example: `  loopx replay
  loopx replay --goal-id g --at 42 --no-timeline
  loopx replay --at "2026-03-01 14:30" --format json`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.noTimeline, "no-timeline", false, "show only the state")
	c.at.bind(cmd)
	s.selector.goalFlag(cmd, usualGoal)
	return cmd
}

func (c *replayCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	goalID, err := c.selector.connect(cmd)
	if err != nil {
		return err
	}
	timeline := newTimeline(c.out, c.noTimeline)
	if goalID != "" && !c.at.flag.Changed { // the walk itself loads the goal
		g, err := replay.WalkAll(ctx, c.conn.store, goalID, timeline.add)
		if err != nil {
			return timeline.fail(err)
		}
		return c.conclude(ctx, timeline, g, replay.Point{}, g.Version)
	}

	head, err := c.selector.goal(cmd, nil)
	if err != nil {
		return err
	}
	at, err := c.at.point(head)
	if err != nil {
		return err
	}
	g, err := replay.Walk(ctx, c.conn.bus, head, at, timeline.add)
	if err != nil {
		return timeline.fail(err)
	}
	if err := c.conclude(ctx, timeline, g, at, head.Version); err != nil {
		return err
	}
	noteRounding(c.out, at, g.Version)
	return nil
}

// conclude ends a timeline with g, the state at a point.
func (c *replayCommand) conclude(ctx context.Context, t timeline, g *state.Goal, at replay.Point, latest uint64) error {
	assessment, err := at.Assess(ctx, c.conn.node.Observer, g)
	if err != nil {
		return t.fail(err)
	}
	return t.end(projections.StatusOf(g, assessment), latest)
}

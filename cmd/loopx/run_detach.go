package main

import (
	"context"

	"loopx/aggregates/store"
	"loopx/cmd/loopx/detach"
	"loopx/cmd/loopx/render"
	"loopx/projections"
	"loopx/projections/words"
)

// driveDetached is `run --detach`.
func (c *runCommand) driveDetached(ctx context.Context, head *store.Head) error {
	flags := append(c.conn.busFlags(), "--notify="+c.request.Notify, "--agent-id="+c.request.AgentID)
	run, err := detach.Start(ctx, c.conn.node, head, flags...)
	if err != nil {
		return err
	}
	head, err = c.conn.store.Load(ctx, head.ID)
	if err != nil {
		return err
	}
	summary, err := c.conn.node.Observer.Summary(ctx, head.Goal)
	if err != nil {
		return err
	}
	result := struct {
		Run detach.Run `json:"run"`
		projections.Summary
	}{run, summary}
	return c.out.conclude(run.Outcome != detach.Ended || head.Done, exitStopped, result, func() {
		c.out.Linef("%s  %s  %s", c.out.In(render.Strong, head.ID), c.out.State(summary), c.out.GoalBar(summary))
		switch run.Outcome {
		case detach.Started:
			c.out.Linef("It runs in the background as process %d, and writes to %s", run.PID, run.Log)
			c.out.Next(words.Command(head.ID, "status"))
		case detach.AlreadyRunning:
			c.out.Linef("A run or the fleet has it already, so nothing was started.")
			c.out.Standing(summary.Standing)
		case detach.Ended:
			c.out.Standing(summary.Standing)
		}
	})
}

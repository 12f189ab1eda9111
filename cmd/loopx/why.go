package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/replay"
)

type whyCommand struct {
	services
	at pointFlag
}

func newWhy(s services) *cobra.Command {
	c := &whyCommand{services: s}
	cmd := &cobra.Command{
		Use:     "why [TODO]",
		Short:   "Explain why a goal or a todo is, or was, running, blocked or done",
		Example: "  loopx why\n  loopx why todo-2\n  loopx why --goal-id g --at 42",
	}
	c.at.bind(cmd)
	return s.selector.onPart(cmd, "todo-id", s.complete.fromGoal(todoIDs), c.run)
}

func (c *whyCommand) run(ctx context.Context, head *store.Head, todoID string) error {
	at, err := c.at.point(head)
	if err != nil {
		return err
	}
	why, err := replay.Why(ctx, c.conn.node.Observer, head, todoID, at)
	if err != nil {
		return err
	}
	defer noteRounding(c.out, at, why.Version)
	return c.out.print(why, func() {
		c.out.Explanation(why, at != replay.Point{})
		c.out.Warnings(head.Faults)
	})
}

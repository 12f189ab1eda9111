package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
)

type replanCommand struct {
	services
	change aggregates.Replan
}

func newReplan(s services) *cobra.Command {
	c := &replanCommand{services: s}
	cmd := &cobra.Command{
		Use:   "replan",
		Short: "Add a constraint, and change course without losing the evidence",
		Long: `Add a constraint that binds every later turn. A planning turn then decides what it changes, unless
you say so yourself with --supersede and --todo. What is superseded stays in the evidence.`,
		Example: `  loopx replan --constraint "It will run serverless: cold start and size come first"
  loopx replan --constraint "No native modules" --supersede decision-1 --todo "Replace bcrypt with scrypt"`,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.change.Constraint, "constraint", "", "what must hold from now on")
	flags.StringSliceVar(&c.change.Supersede, "supersede", nil,
		"the `id` of a decision or todo that no longer holds; repeatable")
	flags.StringArrayVar(&c.change.Todos, "todo", nil, "the `text` of a successor todo; repeatable")
	completeWith(cmd, "supersede", s.complete.fromGoal(supersedableIDs))
	required(cmd, "constraint")
	return s.selector.onGoal(cmd, c.run)
}

func (c *replanCommand) run(ctx context.Context, head *store.Head) error {
	change, err := c.conn.goals.Do(ctx, head.ID, c.change)
	return c.reporter.reportAndGoOn(ctx, change, err)
}

package main

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
)

type goalWithdraw struct {
	services
	repository repositoryFlag
}

func newGoalWithdraw(s services) *cobra.Command {
	c := &goalWithdraw{services: s}
	cmd := &cobra.Command{
		Use:   "withdraw",
		Short: "Take a goal's uncommitted work out of your directory, so that git pull can bring it",
		Long: `Take the work that a goal has written to your directory back out of it, and leave your own edits.
The work must be on a branch. The goal goes on from there, and writes no more to your directory.`,
		Example: "  loopx goal withdraw && git pull",
	}
	c.repository.bind(cmd)
	return s.selector.onGoal(cmd, c.run)
}

func (c *goalWithdraw) run(ctx context.Context, head *store.Head) error {
	runner, err := c.repository.runner(c.conn.machine, head)
	if err != nil {
		return err
	}
	withdrawn, err := c.conn.delivery.Withdraw(ctx, head, runner)
	if err != nil {
		return err
	}
	result := struct {
		Files  []string `json:"files"`
		Edited []string `json:"edited,omitempty"`
	}{append([]string{}, withdrawn.Files...), withdrawn.Edited}
	return c.out.print(result, func() {
		if len(result.Files) == 0 {
			c.out.Linef("Your directory holds no uncommitted work of goal %s.", head.ID)
			return
		}
		count := english.Plural(len(result.Files), "file", "")
		c.out.Linef("Took the work of goal %s out of %s: %s", head.ID, count, aggregates.ListSome(result.Files))
		if len(result.Edited) > 0 {
			const edited = "Your own edits to %s stay: `git pull --autostash` keeps them where git tracks the file."
			c.out.Linef(edited, aggregates.ListSome(result.Edited))
		}
	})
}

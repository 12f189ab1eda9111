package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/projections"
)

type evidenceCommand struct {
	services
	markdown bool
}

func newEvidence(s services) *cobra.Command {
	c := &evidenceCommand{services: s}
	cmd := &cobra.Command{
		Use:     "evidence",
		Short:   "Show the chain from the objective to each diff and verdict",
		Example: "  loopx evidence\n  loopx evidence --markdown > pull-request.md",
	}
	cmd.Flags().BoolVar(&c.markdown, "markdown", false, "write it for a pull request")
	return s.selector.onGoal(cmd, c.run)
}

func (c *evidenceCommand) run(ctx context.Context, head *store.Head) error {
	evidence, err := projections.EvidenceOf(ctx, c.conn.node.Observer, head)
	if err != nil {
		return err
	}
	return c.out.print(evidence, func() {
		if c.markdown {
			render.Markdown(c.out.Terminal, evidence)
		} else {
			c.out.Evidence(evidence)
		}
	})
}

package main

import (
	"github.com/spf13/cobra"

	"loopx/cmd/loopx/mcpserver"
)

type mcpCommand struct{ services }

func newMCP(s services) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Offer goals to an agent as MCP tools, on stdin and stdout",
		Long: `Offer goals to an agent as MCP tools, on stdin and stdout. The agent can create goals and todos,
start the work, read status and evidence, and record decisions and constraints. It cannot mark work
valid, answer a gate, raise a budget or change a validator, and you confirm each command of a new goal.`,
		Example: "  claude mcp add loopx -- loopx mcp\n  codex mcp add loopx -- loopx mcp",
		Args:    cobra.NoArgs,
		RunE:    mcpCommand{s}.run,
	}
}

func (c mcpCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	if err := c.conn.open(ctx); err != nil {
		return err
	}
	err := mcpserver.Serve(ctx, c.conn.node, version(), c.conn.busFlags())
	return unlessSignalled(ctx, err)
}

package main

import (
	"github.com/spf13/cobra"

	"loopx/cmd/loopx/mcpserver"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "mcp", Short: "Offer goals to an agent as MCP tools, on stdin and stdout", Args: cobra.NoArgs,
		Long: `Offer goals to an agent as MCP tools, on stdin and stdout. The agent can create goals and todos,
start the work, read status and evidence, and record decisions and constraints. It cannot mark work
valid, answer a gate, raise a budget or change a validator, and you confirm each command of a new goal.`,
		Example: "  claude mcp add loopx -- loopx mcp\n  codex mcp add loopx -- loopx mcp",
		RunE: a.connected(func(cmd *cobra.Command, _ []string) error {
			if err := mcpserver.Serve(cmd.Context(), a.Node, version(), a.busFlags()); cmd.Context().Err() == nil {
				return err
			}
			return nil // a signal is how clients end their servers
		}),
	}
}

package main

import "github.com/spf13/cobra"

func newPR(services) *cobra.Command {
	return &cobra.Command{Use: "pr", Short: "Push a goal's branch, and open or update its pull request", Example: "  loopx pr"}
}

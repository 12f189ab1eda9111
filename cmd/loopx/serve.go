package main

import (
	"github.com/spf13/cobra"

	"loopx/bus"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the embedded bus in the foreground, or one node of a cluster", Args: cobra.NoArgs,
		Long: `Run the embedded bus in the foreground. You rarely need to: the first command starts it in the
background, and it exits after some idle minutes. It is only the bus, and runs no turns.`,
		Example: "  loopx serve\n  loopx serve --stop\n  loopx serve --config fleet/nats-1.conf",
	}
	stop := cmd.Flags().Bool("stop", false, "end the embedded bus")
	config := cmd.Flags().String("config", "", "a node's `file` from loopx fleet init")
	cmd.MarkFlagsMutuallyExclusive("stop", "config")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *config != "" {
			return bus.ServeConfig(cmd.Context(), *config)
		}
		home, err := home()
		if err != nil {
			return err
		}
		if !*stop {
			return bus.Serve(cmd.Context(), bus.ServeOptions{Home: home, Ready: func(url string) {
				result := struct {
					URL  string `json:"url"`
					Home string `json:"home"`
				}{url, home}
				_ = a.print(result, func() { a.out.Linef("The bus of %s is at %s. Ctrl-C ends it.", home, url) })
			}})
		}
		var result struct {
			WasRunning bool `json:"was_running"`
		}
		if result.WasRunning, err = bus.Stop(cmd.Context(), home); err != nil {
			return err
		}
		return a.print(result, func() {
			if result.WasRunning {
				a.out.Linef("The bus has stopped.")
			} else {
				a.out.Linef("The bus was not running.")
			}
		})
	}
	return cmd
}

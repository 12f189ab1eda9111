package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/bus"
)

type serveCommand struct {
	services
	stop   bool
	config string
}

func newServe(s services) *cobra.Command {
	c := &serveCommand{services: s}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the embedded bus in the foreground, or one node of a cluster",
		Long: `Run the embedded bus in the foreground. You rarely need to: the first command starts it in the
background, and it exits after some idle minutes. It is only the bus, and runs no turns.`,
		Example: "  loopx serve\n  loopx serve --stop\n  loopx serve --config fleet/nats-1.conf",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().BoolVar(&c.stop, "stop", false, "end the embedded bus")
	cmd.Flags().StringVar(&c.config, "config", "", "a node's `file` from loopx fleet init")
	cmd.MarkFlagsMutuallyExclusive("stop", "config")
	return cmd
}

func (c *serveCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	if c.config != "" {
		return bus.ServeConfig(ctx, c.config)
	}
	home, err := homeDir()
	if err != nil {
		return err
	}
	if c.stop {
		return c.stopBus(ctx, home)
	}
	go bus.LimitMemory(ctx)
	return bus.Serve(ctx, bus.ServeOptions{Home: home, Ready: func(url string) { c.announce(home, url) }})
}

func (c *serveCommand) announce(home, url string) {
	result := struct {
		URL  string `json:"url"`
		Home string `json:"home"`
	}{url, home}
	_ = c.out.print(result, func() { c.out.Linef("The bus of %s is at %s. Ctrl-C ends it.", home, url) })
}

func (c *serveCommand) stopBus(ctx context.Context, home string) error {
	wasRunning, err := bus.Stop(ctx, home)
	if err != nil {
		return err
	}
	result := struct {
		WasRunning bool `json:"was_running"`
	}{wasRunning}
	return c.out.print(result, func() {
		if wasRunning {
			c.out.Linef("The bus has stopped.")
		} else {
			c.out.Linef("The bus was not running.")
		}
	})
}

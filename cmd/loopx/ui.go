package main

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"loopx/bus"
	"loopx/cmd/loopx/web"
)

const defaultUIAddress = "127.0.0.1:7463"

type uiCommand struct {
	services
	address string
}

func newUI(s services) *cobra.Command {
	c := &uiCommand{services: s}
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live page of every goal",
		Long: `Serve a live page of every goal, and print its address. The address holds a token that is new each
time. Whoever has it can answer gates as you, so keep it out of files and commands that an agent can read.`,
		Example: "  loopx ui\n  loopx ui --listen 127.0.0.1:9000",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.address, "listen", defaultUIAddress,
		"the `host:port` to serve on; if the default port is taken, any free one")
	return cmd
}

func (c *uiCommand) run(cmd *cobra.Command, _ []string) error {
	hostName, _, err := net.SplitHostPort(c.address)
	if err != nil {
		return usagef("--listen takes a host and a port, such as %s: %w", defaultUIAddress, err)
	}
	if err := c.conn.open(cmd.Context()); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.address)
	if err != nil && !cmd.Flags().Changed("listen") {
		listener, err = net.Listen("tcp", net.JoinHostPort(hostName, "0"))
	}
	if err != nil {
		return fmt.Errorf("%w: choose another --listen", err)
	}
	return c.serve(cmd.Context(), listener, hostName)
}

func (c *uiCommand) serve(ctx context.Context, listener net.Listener, hostName string) error {
	if err := bus.HideMemory(); err != nil {
		return err
	}
	bound := listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() {
		c.out.warn("other machines can reach this page, over plain HTTP: anyone who sees its traffic gets the token, " +
			"and can then read every goal and answer gates as you. An SSH tunnel to the default address is safer.")
	}
	server := web.New(c.conn.goals, hostName)
	if bound.IP.IsUnspecified() {
		hostName = "127.0.0.1"
	}
	result := struct {
		URL string `json:"url"`
	}{server.Link(net.JoinHostPort(hostName, strconv.Itoa(bound.Port)))}
	// The address is only printed: handing it to a browser would show the token in the list of processes.
	if err := c.out.print(result, func() { c.out.Linef("%s", result.URL) }); err != nil {
		return err
	}
	c.out.stderr.Linef("Open that address in a browser. Ctrl-C ends the page, and no goal with it.")
	return unlessSignalled(ctx, server.Serve(ctx, listener))
}

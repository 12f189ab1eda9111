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

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ui", Short: "Serve a live page of every goal", Args: cobra.NoArgs,
		Long: `Serve a live page of every goal, and print its address. The address holds a token that is new each
time. Whoever has it can answer gates as you, so keep it out of files and commands that an agent can read.`,
		Example: "  loopx ui\n  loopx ui --listen 127.0.0.1:9000",
	}
	address := cmd.Flags().String("listen", defaultUIAddress, "the `host:port` to serve on; if the default port is taken, any free one")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hostName, _, err := net.SplitHostPort(*address)
		if err != nil {
			return usagef("--listen takes a host and a port, such as %s: %w", defaultUIAddress, err)
		}
		if err := a.connect(cmd.Context()); err != nil {
			return err
		}
		listener, err := net.Listen("tcp", *address)
		if err != nil && !cmd.Flags().Changed("listen") {
			listener, err = net.Listen("tcp", net.JoinHostPort(hostName, "0"))
		}
		if err != nil {
			return fmt.Errorf("%w: choose another --listen", err)
		}
		return a.serveUI(cmd.Context(), listener, hostName)
	}
	return cmd
}

func (a *app) serveUI(ctx context.Context, listener net.Listener, hostName string) error {
	if err := bus.HideMemory(); err != nil {
		return err
	}
	bound := listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() {
		a.err.Warnings([]string{"other machines can reach this page, over plain HTTP: anyone who sees its traffic gets the token, " +
			"and can then read every goal and answer gates as you. An SSH tunnel to the default address is safer."})
	}
	server := web.New(a.Operator, hostName)
	if bound.IP.IsUnspecified() {
		hostName = "127.0.0.1"
	}
	result := struct {
		URL string `json:"url"`
	}{server.Link(net.JoinHostPort(hostName, strconv.Itoa(bound.Port)))}
	// The address is only printed: handing it to a browser would show the token in the list of processes.
	if err := a.print(result, func() { a.out.Linef("%s", result.URL) }); err != nil {
		return err
	}
	a.err.Linef("Open that address in a browser. Ctrl-C ends the page, and no goal with it.")
	if err := server.Serve(ctx, listener); ctx.Err() == nil {
		return err
	}
	return nil // Ctrl-C is the way to end it
}

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"loopx/bus"
)

func (a *app) eventsAccess() *cobra.Command {
	return &cobra.Command{
		Use: "access", Short: "Print the embedded bus's URL and a read-only login, for any NATS client", Args: cobra.NoArgs,
		Long: `Print the embedded bus's URL and a read-only login, as the variables that the nats command line reads.

Both stay the same from start to start. The background server ends after some minutes without any
client, and only a loopx command starts it again: let your client reconnect, or keep the bus up
with ` + "`loopx serve`.",
		Example: `  eval "$(loopx events access)" && nats subscribe 'loopx.events.*.GateOpened.*'
  loopx events access --format json`,
		RunE: a.connected(func(*cobra.Command, []string) error {
			url, user, password, embedded := a.Store.Bus.SubscriberAccess()
			if !embedded {
				return errors.New("this is an external bus: its read-only login is the subscriber's file from `loopx fleet init`")
			}
			access := struct {
				URL      string `json:"url"`
				User     string `json:"user"`
				Password string `json:"password"`
				Stream   string `json:"stream"`
			}{url, user, password, bus.LogStream}
			return a.print(access, func() {
				a.out.Linef("export NATS_URL=%s", url)
				a.out.Linef("export NATS_USER=%s", user)
				a.out.Linef("export NATS_PASSWORD=%s", password)
			})
		}),
	}
}

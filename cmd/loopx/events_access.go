package main

import (
	"errors"

	"github.com/spf13/cobra"

	"loopx/bus"
)

type eventsAccess struct{ services }

func newEventsAccess(s services) *cobra.Command {
	return &cobra.Command{
		Use:   "access",
		Short: "Print the embedded bus's URL and a read-only login, for any NATS client",
		Long: `Print the embedded bus's URL and a read-only login, as the variables that the nats command line reads.

Both stay the same from start to start. The background server ends after some minutes without any
client, and only a loopx command starts it again: let your client reconnect, or keep the bus up
with ` + "`loopx serve`.",
		Example: `  eval "$(loopx events access)" && nats subscribe 'loopx.events.*.GateOpened.*'
  loopx events access --format json`,
		Args: cobra.NoArgs,
		RunE: eventsAccess{s}.run,
	}
}

func (c eventsAccess) run(cmd *cobra.Command, _ []string) error {
	if err := c.conn.open(cmd.Context()); err != nil {
		return err
	}
	url, user, password, embedded := c.conn.bus.SubscriberAccess()
	if !embedded {
		return errors.New("this is an external bus: " +
			"its read-only login is the subscriber's file from `loopx fleet init`")
	}
	access := struct {
		URL      string `json:"url"`
		User     string `json:"user"`
		Password string `json:"password"`
		Stream   string `json:"stream"`
	}{url, user, password, bus.LogStream}
	return c.out.print(access, func() {
		c.out.Linef("export NATS_URL=%s", url)
		c.out.Linef("export NATS_USER=%s", user)
		c.out.Linef("export NATS_PASSWORD=%s", password)
	})
}

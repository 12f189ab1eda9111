package main

import (
	"context"
	"log/slog"
	"sync"

	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/workers/webhooks"
)

type webhookDeliver struct {
	services
	background bool
}

func newWebhookDeliver(s services) *cobra.Command {
	c := &webhookDeliver{services: s}
	cmd := &cobra.Command{
		Use:   "deliver",
		Short: "Deliver the webhooks in the foreground",
		Long: `Deliver the webhooks in the foreground. You rarely need to: a fleet's schedulers do it, and on the
embedded bus commands start it in the background. Any number may run: each webhook has one at a time.`,
		Example: "  loopx webhook deliver",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().BoolVar(&c.background, "background", false, "run as the process that commands start")
	cobra.CheckErr(cmd.Flags().MarkHidden("background"))
	return cmd
}

func (c *webhookDeliver) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	log := c.out.logger()
	if c.background {
		home, err := homeDir()
		if err != nil {
			return err
		}
		return webhooks.RunInBackground(ctx, home, webhooks.DefaultIdle, log)
	}
	if err := c.conn.open(ctx); err != nil {
		return err
	}
	log.Info("waiting for events to deliver")
	return webhooks.NewDispatcher(c.conn.store, log).Run(ctx)
}

// deliverWebhooks starts a scheduler's share in delivering. stop returns once that has ended.
func deliverWebhooks(ctx context.Context, goals *store.Store, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var delivering sync.WaitGroup
	delivering.Go(func() {
		if err := webhooks.NewDispatcher(goals, log).Run(ctx); err != nil {
			log.Error("not delivering webhooks", "error", err)
		}
	})
	return func() {
		cancel()
		delivering.Wait()
	}
}

package main

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"loopx/cmd/loopx/render"
	"loopx/workers/webhooks"
)

func (a *app) webhookDeliver() *cobra.Command {
	cmd := &cobra.Command{
		Use: "deliver", Short: "Deliver the webhooks in the foreground", Args: cobra.NoArgs, Example: "  loopx webhook deliver",
		Long: `Deliver the webhooks in the foreground. You rarely need to: a fleet's schedulers do it, and on the
embedded bus commands start it in the background. Any number may run: each webhook has one at a time.`,
	}
	background := cmd.Flags().Bool("background", false, "run as the process that commands start")
	cobra.CheckErr(cmd.Flags().MarkHidden("background"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *background {
			return a.deliverInBackground(cmd.Context())
		}
		if err := a.connect(cmd.Context()); err != nil {
			return err
		}
		a.logger().Info("waiting for events to deliver")
		return webhooks.NewDispatcher(a.Store, a.logger()).Run(cmd.Context())
	}
	return cmd
}

func (a *app) deliverInBackground(ctx context.Context) error {
	home, err := home()
	if err != nil {
		return err
	}
	return webhooks.RunInBackground(ctx, home, webhooks.DefaultIdle, a.logger())
}

// deliverWebhooks is a scheduler's share in delivering. It returns once ctx has ended.
func (a *app) deliverWebhooks(ctx context.Context, log *slog.Logger) {
	if err := webhooks.NewDispatcher(a.Store, log).Run(ctx); err != nil {
		log.Error("not delivering webhooks", "error", err)
	}
}

// webhookWaker lasts as long as the process, and with it the claim on a dispatcher.
var webhookWaker = sync.OnceValues(func() (*webhooks.Waker, error) {
	home, err := home()
	if err != nil {
		return nil, err
	}
	program, err := os.Executable()
	return webhooks.NewWaker(home, program, "webhook", "deliver", "--background"), err
})

// wakeWebhooks sees to it, on the embedded bus, that what this process appends is delivered, however it ends.
func (a *app) wakeWebhooks(ctx context.Context) {
	if a.Node == nil || a.busOptions(a.Machine).Server != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	waker, err := webhookWaker()
	if err == nil {
		err = waker.Wake(ctx, a.Store.Bus)
	}
	if err != nil {
		a.err.Linef("%s any webhooks wait for the next command, or for `loopx webhook deliver`: %s", a.err.In(render.Warn, "loopx:"), err)
	}
}

// lookAfterWebhooks follows each append, so that a dispatcher that died is replaced, but acts at
// most once a second, and never holds the append up.
func (a *app) lookAfterWebhooks(ctx context.Context) {
	now, last := time.Now().UnixMilli(), a.webhooksWoken.Load()
	if now-last >= time.Second.Milliseconds() && a.webhooksWoken.CompareAndSwap(last, now) {
		a.background.Go(func() { a.wakeWebhooks(ctx) })
	}
}

package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"loopx/bus"
	"loopx/cmd/loopx/render"
	"loopx/projections/feed"
	"loopx/workers/webhooks"
)

func (a *app) webhookCommand() *cobra.Command {
	return group("webhook", "Have events posted to a URL, as when a gate opens", a.webhookAdd(), a.webhookList(),
		a.removeCommand(bus.Webhooks, "webhook", "Remove a webhook, with whatever it has not delivered", "loopx webhook", "pager"), a.webhookDeliver())
}

// addedWebhook is the result of `webhook add`, and the only place where a secret is shown.
type addedWebhook struct {
	Name     string `json:"name"`
	Receiver string `json:"receiver"`
	feed.Selection
	Secret string `json:"secret"`
}

func (a *app) webhookAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add URL", Short: "Post events to a URL from now on", Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Post events to a URL from now on: as CloudEvents, signed as Standard Webhooks specifies, in order
and at least once. The signing secret is printed once.`,
		Example: "  loopx webhook add https://example.com/loopx --name pager --type GateOpened\n  loopx webhook add http://127.0.0.1:8080/events --goal-id g",
	}
	var added addedWebhook
	var to webhooks.Receiver
	cmd.Flags().StringVar(&added.Name, "name", "", "the webhook's `name` (default: from the URL's host)")
	selection := a.selectionFlags(cmd)
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		if to, err = webhooks.ParseReceiver(args[0]); err != nil {
			return usageError{err}
		}
		added.Name, added.Receiver = cmp.Or(added.Name, to.Name()), to.String()
		added.Selection, err = selection()
		return cmp.Or(err, checkRecordName("webhook", added.Name))
	}
	cmd.RunE = a.connected(func(cmd *cobra.Command, _ []string) (err error) {
		if err := a.expectGoal(cmd.Context(), true); err != nil {
			return err
		}
		if added.Secret, err = webhooks.Add(cmd.Context(), a.Store.Bus, added.Name, to, added.Selection); err != nil {
			return err
		}
		a.wakeWebhooks(cmd.Context()) // for a run that began before there was a webhook
		return a.print(added, func() {
			a.out.Linef("Webhook %s posts %s to %s.", a.out.In(render.Strong, added.Name), added.Selection, added.Receiver)
			a.out.Linef("Its signing secret is shown only now:\n\n  %s", added.Secret)
		})
	})
	return cmd
}

// webhookRow is a webhook as `webhook list` shows it.
type webhookRow struct {
	webhooks.Status
	State webhooks.State `json:"state"`
}

func (a *app) webhookList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the webhooks, with the lag and last error of each", Args: cobra.NoArgs, Example: "  loopx webhook list",
		RunE: a.connected(func(cmd *cobra.Command, _ []string) error {
			rows, err := a.webhookRows(cmd.Context())
			if err != nil {
				return err
			}
			result := struct {
				Webhooks []webhookRow `json:"webhooks"`
			}{rows}
			return a.print(result, func() { a.showWebhooks(rows) })
		}),
	}
}

func (a *app) webhookRows(ctx context.Context) ([]webhookRow, error) {
	list, err := webhooks.List(ctx, a.Store.Bus)
	rows := make([]webhookRow, len(list))
	for i := 0; err == nil && i < len(list); i++ {
		rows[i].Status = list[i]
		rows[i].State, err = list[i].State(ctx, a.Store.Bus)
	}
	return rows, err
}

func (a *app) showWebhooks(hooks []webhookRow) {
	if len(hooks) == 0 {
		a.out.Linef("There is no webhook. `loopx webhook add URL` makes one.")
		return
	}
	tones := map[webhooks.State]render.Tone{webhooks.CaughtUp: render.Good, webhooks.Failing: render.Bad, webhooks.Unattended: render.Warn}
	rows := a.out.Header("NAME", "STATE", "LAG", "RECEIVER", "EVENTS")
	for _, hook := range hooks {
		rows = append(rows, []render.Styled{
			a.out.In(render.Strong, hook.Name), a.out.In(tones[hook.State], string(hook.State)), lagCell(hook.Lag),
			render.Sprintf("%s", hook.Receiver), render.Sprintf("%s", hook.Selection),
		})
	}
	a.out.Table("", rows)
	for _, hook := range hooks {
		if hook.LastError != "" {
			a.out.Wrapped(render.Sprintf("%s last failed at %s: ", hook.Name, render.Clock(hook.LastErrorAt)), "  ", hook.LastError)
		}
		if hook.State == webhooks.Unattended {
			a.out.Linef("Nothing is delivering %s: run `loopx webhook deliver`, or a scheduler.", hook.Name)
		}
	}
}

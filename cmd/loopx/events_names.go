package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"loopx/bus"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections/feed"
)

// durableRow is a durable name as `events durable list` shows it.
type durableRow struct {
	Name string `json:"name"`
	feed.Selection
	After    uint64      `json:"after"`
	Lag      int         `json:"lag"`
	LastUsed events.Time `json:"last_used"`
}

func (a *app) durableList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the durable names, and how far behind each is", Args: cobra.NoArgs, Example: "  loopx events durable list",
		RunE: a.connected(func(cmd *cobra.Command, _ []string) error {
			durables, err := a.durables(cmd.Context())
			if err != nil {
				return err
			}
			result := struct {
				Durables []durableRow `json:"durables"`
			}{durables}
			return a.print(result, func() { a.showDurables(durables) })
		}),
	}
}

func (a *app) durables(ctx context.Context) ([]durableRow, error) {
	records, err := feed.ReadRecords[feed.Cursor](ctx, a.Store.Bus, bus.Cursors)
	rows := make([]durableRow, len(records))
	for i := 0; err == nil && i < len(records); i++ {
		cursor := records[i].Value
		rows[i] = durableRow{Name: records[i].Name, Selection: cursor.Selection, After: cursor.After, LastUsed: cursor.Moved}
		rows[i].Lag, err = feed.Backlog(ctx, a.Store.Bus, cursor.Selection, cursor.Position)
	}
	return rows, err
}

func (a *app) showDurables(durables []durableRow) {
	if len(durables) == 0 {
		a.out.Linef("There is no durable name. `loopx events --durable NAME` makes one.")
		return
	}
	rows := a.out.Header("NAME", "AFTER", "LAG", "LAST USED", "EVENTS")
	for _, d := range durables {
		rows = append(rows, []render.Styled{
			a.out.In(render.Strong, d.Name), render.Sprintf("%d", d.After), lagCell(d.Lag),
			render.Sprintf("%s", render.Clock(d.LastUsed)), render.Sprintf("%s", d.Selection),
		})
	}
	a.out.Table("", rows)
}

func lagCell(lag int) render.Styled {
	if lag == feed.MaxBacklog {
		return render.Sprintf("%d+", lag)
	}
	return render.Styled(strconv.Itoa(lag))
}

func (a *app) durableRemove() *cobra.Command {
	return a.removeCommand(bus.Cursors, "durable", "Forget a durable name and its position", "loopx events durable", "warehouse")
}

// removeCommand returns the `remove NAME` of a group of commands that keeps its names in a bucket.
func (a *app) removeCommand(bucket bus.Bucket, kind, short, group, example string) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: short, Args: cobra.ExactArgs(1), Example: "  " + group + " remove " + example,
		ValidArgsFunction: a.completeRecords(bucket),
		PreRunE:           func(_ *cobra.Command, args []string) error { return checkRecordName(kind, args[0]) },
		RunE: a.connected(func(cmd *cobra.Command, args []string) error {
			if err := a.Store.Bus.DeleteRecord(cmd.Context(), bucket, args[0], 0); errors.Is(err, bus.ErrNoRecord) {
				return fmt.Errorf("no %s is named %s: `%s list` shows them", kind, args[0], group)
			} else if err != nil {
				return err
			}
			result := struct {
				Removed string `json:"removed"`
			}{args[0]}
			return a.print(result, func() { a.out.Linef("Removed %s.", args[0]) })
		}),
	}
}

func (a *app) completeRecords(bucket bus.Bucket) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		if a.connect(cmd.Context()) == nil {
			records, _ := a.Store.Bus.Records(cmd.Context(), bucket)
			for _, record := range records {
				words = append(words, record.Name)
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
)

func (a *app) turnCommand() *cobra.Command {
	return group("turn", "Run one turn, or look at and undo past ones",
		a.turnRunOnce(), a.turnList(), a.turnShow(), a.turnDiff(), a.turnUndo(), a.turnCancel())
}

// onTurn makes cmd act on the turn that its argument names, or else on the goal's last.
func (a *app) onTurn(cmd *cobra.Command, run func(ctx context.Context, head *store.Head, turnID string) error) *cobra.Command {
	named := a.idArgument(cmd, "turn-id", a.fromGoal(turnIDs))
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, args []string) error {
		if id := named(args); id != "" {
			return run(ctx, head, head.FullID("turn", id))
		}
		if redo, _ := cmd.Flags().GetBool("redo"); redo && len(head.Undos) > 0 {
			return run(ctx, head, head.Undos[len(head.Undos)-1].TurnID)
		}
		if gate := head.ViolationGate(); gate != nil {
			return run(ctx, head, gate.TurnID)
		}
		if head.Counts.Turns == 0 {
			return fmt.Errorf("goal %s has had no turn yet: `%s` runs it", head.ID, head.Command("run"))
		}
		return run(ctx, head, aggregates.TurnID(head.ID, head.Counts.Turns))
	})
}

func (a *app) turnList() *cobra.Command {
	type turnList struct {
		GoalID string              `json:"goal_id"`
		Turns  []*projections.Turn `json:"turns"`
		Total  int                 `json:"turns_total"`
	}
	cmd := &cobra.Command{Use: "list", Short: "List a goal's latest turns", Example: "  loopx turn list --last 500"}
	last := cmd.Flags().Uint16("last", 200, "how many turns to show")
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		total := head.Counts.Turns
		turns, err := projections.Turns(ctx, a.Store, head, total-int(*last)+1, total)
		if err != nil {
			return err
		}
		return a.print(turnList{head.ID, turns, total}, func() {
			if a.out.Turns(turns); total > int(*last) {
				a.err.Linef("These are the last %d of %d turns: --last shows more.", *last, total)
			}
		})
	})
}

func (a *app) turnShow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show [TURN]", Short: "Show a turn: its attempts, files, verdict and the brief that the agent got",
		Example: "  loopx turn show 3\n  loopx turn show g-turn-3 --request | sha256sum",
	}
	request := cmd.Flags().Bool("request", false, "print only the signed request, byte for byte")
	return a.onTurn(cmd, func(ctx context.Context, head *store.Head, turnID string) error {
		detail, err := workers.Detail(ctx, a.Store, head, turnID)
		if err != nil {
			return err
		}
		if *request {
			a.out.Patch(string(detail.Request))
			return nil
		}
		return a.print(detail, func() { a.out.Turn(detail) })
	})
}

func (a *app) turnDiff() *cobra.Command {
	cmd := &cobra.Command{Use: "diff [TURN]", Short: "Show what a turn changed, as it was recorded", Example: "  loopx turn diff 3"}
	return a.onTurn(cmd, func(ctx context.Context, head *store.Head, turnID string) error {
		detail, err := workers.Detail(ctx, a.Store, head, turnID)
		if err != nil {
			return err
		}
		if detail.Change.Diff != "" && detail.Diff == "" {
			return fmt.Errorf("the diff of %s (blob %s) is no longer stored", turnID, detail.Change.Diff.Short())
		}
		if detail.Outcome == "" && detail.Change.Tree.IsZero() {
			return fmt.Errorf("%s has not ended, so what it changed is not recorded yet", turnID)
		}
		byCheck, err := a.CheckDiff(ctx, head.Goal, detail.Verdict)
		if err != nil {
			return err
		}
		detail.Change.Files, detail.Change.FileCount = append(detail.Change.Files, byCheck.Files...), detail.Change.FileCount+byCheck.FileCount
		return a.printDiff(detail.Change, detail.Diff+string(byCheck.Patch))
	})
}

func (a *app) turnUndo() *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo [TURN]", Short: "Take a turn's changes out of the directory",
		Long: `Take a turn's changes out of the directory: files, small ignored files such as .env, and git's refs.
It refuses if any of those paths has changed since. The slot stays spent, and a todo that the turn
completed is reopened.`,
		Example: "  loopx turn undo\n  loopx turn undo 3 --redo",
	}
	redo := cmd.Flags().Bool("redo", false, "undo the undo")
	return a.onTurn(cmd, func(ctx context.Context, head *store.Head, turnID string) error {
		undone, err := a.Undo(ctx, head, turnID, *redo)
		if err != nil {
			return err
		}
		return a.print(undone, func() {
			a.out.Linef("%s: %s", a.out.In(render.Strong, turnID), projections.Describe(events.Event{Data: &events.TurnUndone{Redo: *redo}}))
			a.out.Files("  ", events.Change{Files: undone.Files})
			for _, path := range undone.Irreversible {
				a.out.Warnings([]string{path + " could not be brought back"})
			}
			if undone.OpenTodo != "" {
				a.out.Linef("%s is open again", aggregates.TodoName(undone.OpenTodo))
			}
			if undone.OpenTodo != "" && *redo {
				a.out.Next(head.Command("todo complete " + undone.OpenTodo))
			}
		})
	})
}

func (a *app) turnCancel() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel [TURN]", Short: "Stop a running turn, or all of them; it spends no slot",
		Long:    "Stop a running turn, or all of a goal's. It spends no slot. A `run` goes on with another: pause the goal first to keep it from that.",
		Example: "  loopx turn cancel",
	}
	named := a.idArgument(cmd, "turn-id", a.fromGoal(turnIDs))
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, args []string) error {
		if id := named(args); id != "" {
			return a.cancelling(ctx, head, aggregates.CancelTurn{TurnID: head.FullID("turn", id)})
		}
		var all []aggregates.Command
		for _, turn := range head.Turns {
			all = append(all, aggregates.CancelTurn{TurnID: turn.ID})
		}
		return a.cancelling(ctx, head, all...)
	})
}

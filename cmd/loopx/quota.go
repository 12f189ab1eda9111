package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/projections"
)

// shouldRun is the answer of the quota gate.
type shouldRun struct {
	GoalID string `json:"goal_id"`
	aggregates.Assessment
	Quota        aggregates.Quota  `json:"quota"`
	SelectedTodo *projections.Todo `json:"selected_todo"`
}

func (a *app) quotaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "should-run", Short: "Say whether a turn may run now, and if not, why; exits 0 either way",
		Example: "  loopx quota should-run --format json",
	}
	cmd.Flags().String("agent-id", "", "accepted for LoopX's sake: the quota is the goal's, whoever asks")
	return group("quota", "Ask the quota gate", a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		answer, err := a.shouldRun(ctx, head)
		if err != nil {
			return err
		}
		return a.print(answer, func() { a.showShouldRun(answer) })
	}))
}

func (a *app) shouldRun(ctx context.Context, head *store.Head) (shouldRun, error) {
	next, err := a.ShouldRun(ctx, head.Goal)
	return a.assessed(head, next), err
}

func (a *app) assessed(head *store.Head, next aggregates.Assessment) shouldRun {
	answer := shouldRun{GoalID: head.ID, Assessment: next, Quota: head.Quota(a.Store.Time())}
	if todo := head.Todo(next.TodoID); todo != nil {
		answer.SelectedTodo = new(projections.TodoOf(head.Goal, todo))
	}
	return answer
}

func (a *app) showShouldRun(answer shouldRun) {
	tone, verdict := render.Warn, "should not run"
	if answer.ShouldRun {
		tone, verdict = render.Good, "should run"
	}
	a.out.Linef("%s %s (%s) · %d/%d slots spent", a.out.In(render.Strong, answer.GoalID), a.out.In(tone, verdict), answer.State,
		answer.Quota.SpentSlots, answer.Quota.AllowedSlots)
	a.out.Assessment(answer.Assessment)
}

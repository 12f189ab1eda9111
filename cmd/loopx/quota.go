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

func shouldRunOf(conn *connection, head *store.Head, next aggregates.Assessment) shouldRun {
	answer := shouldRun{GoalID: head.ID, Assessment: next, Quota: head.Quota(conn.store.Time())}
	if todo := head.Todo(next.TodoID); todo != nil {
		answer.SelectedTodo = new(projections.TodoOf(head.Goal, todo))
	}
	return answer
}

func (s shouldRun) show(out *output) {
	verdict := out.In(render.Warn, "should not run")
	if s.ShouldRun {
		verdict = out.In(render.Good, "should run")
	}
	out.Linef("%s %s (%s) · %d/%d slots spent",
		out.In(render.Strong, s.GoalID), verdict, s.State, s.Quota.SpentSlots, s.Quota.AllowedSlots)
	out.Assessment(s.Assessment)
}

type quotaShouldRun struct{ services }

func newQuota(s services) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "should-run",
		Short:   "Say whether a turn may run now, and if not, why; exits 0 either way",
		Example: "  loopx quota should-run --format json",
	}
	cmd.Flags().String("agent-id", "", "accepted for LoopX's sake: the quota is the goal's, whoever asks")
	return group("quota", "Ask the quota gate", s.selector.onGoal(cmd, quotaShouldRun{s}.run))
}

func (c quotaShouldRun) run(ctx context.Context, head *store.Head) error {
	next, err := c.conn.node.ShouldRun(ctx, head.Goal)
	if err != nil {
		return err
	}
	answer := shouldRunOf(c.conn, head, next)
	return c.out.print(answer, func() { answer.show(c.out) })
}

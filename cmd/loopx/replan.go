package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/projections"
)

func (a *app) replanCommand() *cobra.Command {
	var replan aggregates.Replan
	cmd := &cobra.Command{
		Use: "replan", Short: "Add a constraint, and change course without losing the evidence",
		Long: `Add a constraint that binds every later turn. A planning turn then decides what it changes, unless
you say so yourself with --supersede and --todo. What is superseded stays in the evidence.`,
		Example: `  loopx replan --constraint "It will run serverless: cold start and size come first"
  loopx replan --constraint "No native modules" --supersede decision-1 --todo "Replace bcrypt with scrypt"`,
	}
	cmd.Flags().StringVar(&replan.Constraint, "constraint", "", "what must hold from now on")
	cmd.Flags().StringSliceVar(&replan.Supersede, "supersede", nil, "the `id` of a decision or todo that no longer holds; repeatable")
	cmd.Flags().StringArrayVar(&replan.Todos, "todo", nil, "the `text` of a successor todo; repeatable")
	completeWith(cmd, "supersede", a.fromGoal(supersedableIDs))
	required(cmd, "constraint")
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		return a.reportAndGoOn(a.Do(ctx, head.ID, replan))
	})
}

func (a *app) decisionCommand() *cobra.Command {
	return group("decision", "Record and list the choices that bind a goal", a.decisionAdd(), a.decisionList())
}

func (a *app) decisionAdd() *cobra.Command {
	var decision aggregates.AddDecision
	cmd := &cobra.Command{
		Use: "add", Short: "Record a decision, which every later turn is shown",
		Example: `  loopx decision add --text "Use PostgreSQL" --alternative SQLite --reason "Several writers"`,
	}
	flags := cmd.Flags()
	flags.StringVar(&decision.Text, "text", "", "what was chosen")
	flags.StringVar(&decision.DecisionID, "decision-id", "", "the decision's id (default: decision-N)")
	flags.StringArrayVar(&decision.Alternatives, "alternative", nil, "what was not chosen; repeatable")
	flags.StringArrayVar(&decision.Reasons, "reason", nil, "why; repeatable")
	flags.StringArrayVar(&decision.Evidence, "evidence", nil, "a measurement or a source; repeatable")
	required(cmd, "text")
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		return a.report(a.Do(ctx, head.ID, decision))
	})
}

func (a *app) decisionList() *cobra.Command {
	type decisionList struct {
		GoalID    string                 `json:"goal_id"`
		Decisions []projections.Decision `json:"decisions"`
	}
	cmd := &cobra.Command{Use: "list", Short: "List a goal's decisions; `loopx evidence` has their reasons", Example: "  loopx decision list"}
	return a.onGoal(cmd, func(_ context.Context, head *store.Head, _ []string) error {
		decisions := projections.StatusOf(head.Goal, a.Store.Time()).Decisions
		return a.print(decisionList{head.ID, decisions}, func() {
			if a.out.Decisions("", decisions); len(decisions) == 0 {
				a.out.Linef("Goal %s has no decisions.", head.ID)
			}
		})
	})
}

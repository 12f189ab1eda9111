package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/projections"
)

func newDecision(s services) *cobra.Command {
	return group("decision", "Record and list the choices that bind a goal", newDecisionAdd(s), newDecisionList(s))
}

type decisionAdd struct {
	services
	decision aggregates.AddDecision
}

func newDecisionAdd(s services) *cobra.Command {
	c := &decisionAdd{services: s}
	cmd := &cobra.Command{
		Use:     "add",
		Short:   "Record a decision, which every later turn is shown",
		Example: `  loopx decision add --text "Use PostgreSQL" --alternative SQLite --reason "Several writers"`,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.decision.Text, "text", "", "what was chosen")
	flags.StringVar(&c.decision.DecisionID, "decision-id", "", "the decision's id (default: decision-N)")
	flags.StringArrayVar(&c.decision.Alternatives, "alternative", nil, "what was not chosen; repeatable")
	flags.StringArrayVar(&c.decision.Reasons, "reason", nil, "why; repeatable")
	flags.StringArrayVar(&c.decision.Evidence, "evidence", nil, "a measurement or a source; repeatable")
	required(cmd, "text")
	return s.selector.onGoal(cmd, c.run)
}

func (c *decisionAdd) run(ctx context.Context, head *store.Head) error {
	change, err := c.conn.goals.Do(ctx, head.ID, c.decision)
	return c.reporter.report(ctx, change, err)
}

type decisionList struct{ services }

func newDecisionList(s services) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a goal's decisions; `loopx evidence` has their reasons",
		Example: "  loopx decision list",
	}
	return s.selector.onGoal(cmd, decisionList{s}.run)
}

func (c decisionList) run(_ context.Context, head *store.Head) error {
	decisions := projections.DecisionsOf(head.Goal)
	result := struct {
		GoalID    string                 `json:"goal_id"`
		Decisions []projections.Decision `json:"decisions"`
	}{head.ID, decisions}
	return c.out.print(result, func() {
		c.out.Decisions("", decisions)
		if len(decisions) == 0 {
			c.out.Linef("Goal %s has no decisions.", head.ID)
		}
	})
}

package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
)

func (a *app) gateCommand() *cobra.Command {
	return group("gate", "See and answer what a goal is asking you", a.gateList(), a.gateAnswer())
}

func gatesOf(goals []projections.Summary) []projections.Gate {
	gates := []projections.Gate{}
	for _, goal := range goals {
		gates = append(gates, goal.Gates...)
	}
	return gates
}

func (a *app) gateList() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the open gates", Args: cobra.NoArgs, Example: "  loopx gate list",
		RunE: a.connected(func(cmd *cobra.Command, _ []string) error {
			gates, err := a.openGates(cmd.Context())
			if err != nil {
				return err
			}
			result := struct {
				Gates []projections.Gate `json:"gates"`
			}{gates}
			return a.print(result, func() {
				if a.out.Gates(gates); len(gates) == 0 {
					a.out.Linef("No gate is open.")
				}
			})
		}),
	}
	a.goalFlag(cmd, "the goal (default: every goal)")
	return cmd
}

func (a *app) openGates(ctx context.Context) ([]projections.Gate, error) {
	if a.goalID == "" {
		goals, err := a.allGoals(ctx)
		return gatesOf(goals), err
	}
	head, err := a.Store.Load(ctx, a.goalID)
	if err != nil {
		return nil, err
	}
	return projections.SummaryOf(head.Goal, a.Store.Time()).Gates, nil
}

func (a *app) gateAnswer() *cobra.Command {
	var answer events.GateAnswered
	cmd := &cobra.Command{
		Use: "answer GATE", Short: "Answer a gate, so that the goal can go on",
		Example: "  loopx gate answer g-gate-1 --text \"Use PostgreSQL\"\n  loopx gate answer g-gate-2 --accept-changes",
	}
	cmd.Flags().StringVar(&answer.Text, "text", "", "your answer, which later turns are shown")
	cmd.Flags().BoolVar(&answer.AcceptChanges, "accept-changes", false, "keep the changes behind a violation as the new base")
	named := a.idArgument(cmd, "gate-id", a.fromBoard(gateIDs))
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, args []string) error {
		if answer.GateID = head.FullID("gate", named(args)); answer.GateID == "" {
			return usagef("name the gate: `loopx gate list` shows them")
		}
		return a.reportAndGoOn(a.Answer(ctx, head, answer))
	})
}

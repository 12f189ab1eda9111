package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/projections"
	"loopx/workers"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show a goal, or with none at hand, all goals and the fleet", Args: cobra.NoArgs,
		Example: "  loopx status\n  loopx status --goal-id g --format json",
	}
	all := cmd.Flags().Bool("all", false, "show all goals and the fleet, even where the directory has a goal")
	a.goalFlag(cmd, "the goal (default: this directory's)")
	cmd.MarkFlagsMutuallyExclusive("all", "goal-id")
	cmd.RunE = a.connected(func(cmd *cobra.Command, _ []string) error {
		if *all {
			return a.overview(cmd.Context())
		}
		head, err := a.goal(cmd, nil)
		if a.goalID == "" && (errors.Is(err, aggregates.ErrNoGoal) || errors.Is(err, workers.ErrSeveralGoals)) {
			return a.overview(cmd.Context())
		}
		if err != nil {
			return err
		}
		return a.goalStatus(cmd.Context(), head)
	})
	return cmd
}

func (a *app) goalStatus(ctx context.Context, head *store.Head) (err error) {
	status := projections.StatusOf(head.Goal, a.Store.Time())
	if status.Assessment, err = a.ShouldRun(ctx, head.Goal); err != nil {
		return err
	}
	result := struct {
		projections.Status
		Fleet *projections.Fleet `json:"fleet,omitempty"`
		// Faults names the messages in the goal's log that were not applied.
		Faults []string `json:"faults,omitempty"`
	}{Status: status, Faults: head.Faults}
	if head.Started {
		fleet, err := a.fleet(ctx, status.Summary)
		if result.Fleet = &fleet; err != nil {
			return err
		}
	}
	return a.print(result, func() {
		if a.out.Status(status); result.Fleet != nil {
			a.out.Fleet(*result.Fleet)
		}
		a.out.Warnings(head.Faults)
	})
}

func (a *app) overview(ctx context.Context) error {
	goals, err := a.allGoals(ctx)
	if err != nil {
		return err
	}
	fleet, err := a.fleet(ctx, goals...)
	if err != nil {
		return err
	}
	result := struct {
		goalList
		Fleet projections.Fleet `json:"fleet"`
	}{goalList{goals}, fleet}
	return a.print(result, func() {
		a.out.Goals(goals)
		if gates := gatesOf(goals); len(gates) > 0 {
			a.out.Heading("Needs you")
			a.out.Gates(gates)
		}
		a.out.Fleet(fleet)
	})
}

// fleet says who is alive for these goals, and what is wrong with an external server.
func (a *app) fleet(ctx context.Context, goals ...projections.Summary) (projections.Fleet, error) {
	fleet, err := projections.FleetFor(ctx, a.Store.Bus, goals)
	if err != nil {
		return fleet, err
	}
	health, err := a.Store.Bus.Inspect(ctx)
	fleet.Warnings = append(fleet.Warnings, health.Problems...)
	return fleet, err
}

func (a *app) evidenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "evidence", Short: "Show the chain from the objective to each diff and verdict",
		Example: "  loopx evidence\n  loopx evidence --markdown > pull-request.md",
	}
	markdown := cmd.Flags().Bool("markdown", false, "write it for a pull request")
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		evidence, err := projections.EvidenceOf(ctx, a.Store, head)
		if err != nil {
			return err
		}
		return a.print(evidence, func() {
			if *markdown {
				render.Markdown(a.out, evidence)
			} else {
				a.out.Evidence(evidence)
			}
		})
	})
}

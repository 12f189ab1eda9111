package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/goalspec"
	"loopx/events"
	"loopx/projections"
)

func (a *app) goalCommand() *cobra.Command {
	return group("goal", "Make, change and deliver goals",
		a.goalCreate(), a.goalApply(), a.goalList(), a.goalSet(), a.goalStart(), a.goalPause(), a.goalResume(), a.goalCancel(),
		a.goalDiff(), a.goalPull(), a.goalSync())
}

// settingsFlags adds the goal flags.
func (a *app) settingsFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	goalspec.Bind(cmd.Flags(), new(aggregates.DefaultSettings()), "")
	a.dshHomeFlag(cmd)
	runnerCompletions(cmd)
	completeWith(cmd, "on-stuck", oneOf(events.OnStuckWait, events.OnStuckShelve))
}

func (a *app) dshHomeFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.dshHome, "dsh-home", "", "the `directory` for dsh's transcripts (default: .local/.dsh-sessions in the project)")
}

func (a *app) goalCreate() *cobra.Command {
	var create aggregates.CreateGoal
	cmd := &cobra.Command{
		Use: "create", Short: "Make a goal", Args: cobra.NoArgs,
		Example: `  loopx goal create --goal-id g --objective "Make the tests pass" --validate "go test ./..."`,
		RunE: a.connected(func(cmd *cobra.Command, _ []string) (err error) {
			if create.Settings, err = goalspec.Apply(cmd.Flags(), aggregates.DefaultSettings(), a.Machine); err != nil {
				return err
			}
			return a.report(a.Create(cmd.Context(), a.goalID, create))
		}),
	}
	cmd.Flags().StringVar(&a.goalID, "goal-id", "", "the goal's id (default: made from the objective)")
	cmd.Flags().StringVar(&create.Objective, "objective", "", "what the goal is for")
	cmd.Flags().BoolVar(&create.Plan, "plan", false, "let a planning turn make the todos")
	a.settingsFlags(cmd)
	required(cmd, "objective")
	return cmd
}

func (a *app) goalApply() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "apply", Short: "Make or update a goal and its todos from a YAML file", Args: cobra.NoArgs,
		Long: `Make or update a goal and its todos from a YAML file. Applying it twice changes nothing.

  goal_id: parser
  objective: Make the tests pass
  validate: go test ./...     # and any other flag of goal create
  todos:
    - id: lexer
      text: Fix the lexer
    - text: Fix the parser
      after: [lexer]
      accept: go test ./parser`,
		Example: "  loopx goal apply -f goal.yaml",
		RunE: a.connected(func(cmd *cobra.Command, _ []string) error {
			file, err := goalspec.ReadFile(name)
			if err != nil {
				return err
			}
			change, err := a.apply(cmd.Context(), file)
			return a.report(change, file.Locate(err))
		}),
	}
	cmd.Flags().StringVarP(&name, "file", "f", "", "the goal `file`")
	required(cmd, "file")
	return cmd
}

func (a *app) apply(ctx context.Context, file *goalspec.File) (store.Change, error) {
	head, err := a.Store.Peek(ctx, file.GoalID, 0)
	if err != nil {
		return store.Change{}, err
	}
	settings, err := file.Settings(head.Settings.Runner, a.Machine)
	if err != nil {
		return store.Change{}, err
	}
	todos := aggregates.DeclareTodos(file.Todos)
	if head.Exists() {
		return a.Configure(ctx, file.GoalID, func(*aggregates.Goal) (aggregates.ConfigureGoal, error) {
			return aggregates.ConfigureGoal{Objective: file.Objective, Settings: settings}, nil
		}, todos)
	}
	created := events.GoalCreated{Objective: file.Objective, Settings: settings}
	return a.Create(ctx, file.GoalID, aggregates.CreateGoal{GoalCreated: created, Plan: file.Plan}, todos)
}

func (a *app) allGoals(ctx context.Context) ([]projections.Summary, error) {
	board := projections.NewBoard(a.Store)
	defer board.Save()
	return board.Goals(ctx, a.err.Counter("reading goals"))
}

type goalList struct {
	Goals []projections.Summary `json:"goals"`
}

func (a *app) goalList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List every goal, the last changed first", Args: cobra.NoArgs, Example: "  loopx goal list",
		RunE: a.connected(func(cmd *cobra.Command, _ []string) error {
			goals, err := a.allGoals(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(goalList{goals}, func() { a.out.Goals(goals) })
		}),
	}
}

func (a *app) goalSet() *cobra.Command {
	var objective string
	cmd := &cobra.Command{
		Use: "set", Short: "Change a goal's objective, budget, host or checks",
		Long:    "Change a goal's objective, budget, host or checks. A repeatable flag replaces its whole list, and an empty value clears it.",
		Example: "  loopx goal set --allowed-slots 100\n  loopx goal set --host claude-code",
	}
	a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		return a.report(a.configure(ctx, cmd, head.ID, objective))
	})
	cmd.Flags().StringVar(&objective, "objective", "", "what the goal is for")
	a.settingsFlags(cmd)
	return cmd
}

// configure applies the goal flags that were given, and a new objective if there is one.
func (a *app) configure(ctx context.Context, cmd *cobra.Command, goalID, objective string) (store.Change, error) {
	return a.Configure(ctx, goalID, func(g *aggregates.Goal) (aggregates.ConfigureGoal, error) {
		settings, err := goalspec.Apply(cmd.Flags(), g.Settings, a.Machine)
		return aggregates.ConfigureGoal{Objective: cmp.Or(objective, g.Objective), Settings: settings}, err
	})
}

func (a *app) goalStart() *cobra.Command {
	cmd := &cobra.Command{Use: "start", Short: "Hand an isolated goal to the fleet on this bus", Example: "  loopx goal start --goal-id g"}
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		change, err := a.Start(ctx, head.Goal)
		if err := a.report(change, err); err != nil {
			return err
		}
		fleet, err := projections.FleetFor(ctx, a.Store.Bus, []projections.Summary{projections.SummaryOf(change.Goal, a.Store.Time())})
		a.err.Warnings(fleet.Warnings)
		return err
	})
}

func (a *app) goalPause() *cobra.Command {
	var pause aggregates.PauseGoal
	cmd := &cobra.Command{Use: "pause", Short: "Start no more turns; running ones finish", Example: "  loopx goal pause"}
	cmd.Flags().StringVar(&pause.Reason, "reason", "", "why, for the log")
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		return a.report(a.Do(ctx, head.ID, pause))
	})
}

func (a *app) goalResume() *cobra.Command {
	cmd := &cobra.Command{Use: "resume", Short: "End a pause, or the wait after a provider's outage", Example: "  loopx goal resume"}
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		return a.reportAndGoOn(a.Do(ctx, head.ID, aggregates.ResumeGoal{}))
	})
}

func (a *app) goalCancel() *cobra.Command {
	var cancel aggregates.CancelGoal
	cmd := &cobra.Command{Use: "cancel", Short: "Give a goal up and stop its turns; its files and log stay", Example: "  loopx goal cancel --goal-id g"}
	cmd.Flags().StringVar(&cancel.Reason, "reason", "", "why, for the log")
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		return a.cancelling(ctx, head, cancel)
	})
}

package main

import (
	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
)

func completeWith(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

// oneOf completes from a fixed list.
func oneOf[T ~string](choices ...T) cobra.CompletionFunc {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func described(id, text string) cobra.Completion {
	return cobra.CompletionWithDesc(id, string(render.Sprintf("%.60s", text)))
}

// fromBoard completes from every goal's row. A completion that fails offers nothing.
func (a *app) fromBoard(offer func(projections.Summary) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		if a.connect(cmd.Context()) == nil {
			goals, _ := a.allGoals(cmd.Context())
			for _, goal := range goals {
				words = append(words, offer(goal)...)
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

// fromGoal completes from the goal that the command line names so far.
func (a *app) fromGoal(offer func(*aggregates.Goal) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		if a.connect(cmd.Context()) == nil {
			if head, err := a.goal(cmd, nil); err == nil {
				words = offer(head.Goal)
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func (a *app) completeGoals(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return a.fromBoard(func(goal projections.Summary) []cobra.Completion {
		return []cobra.Completion{described(goal.GoalID, goal.Objective)}
	})(cmd, args, typed)
}

func gateIDs(goal projections.Summary) (words []cobra.Completion) {
	for _, gate := range goal.Gates {
		words = append(words, described(gate.GateID, gate.Reason))
	}
	return words
}

func todoIDs(g *aggregates.Goal) (words []cobra.Completion) {
	for _, todo := range g.Todos {
		words = append(words, described(todo.TodoID, todo.Text))
	}
	return words
}

func supersedableIDs(g *aggregates.Goal) []cobra.Completion {
	words := todoIDs(g)
	for _, decision := range g.Decisions {
		words = append(words, described(decision.ID, decision.Text))
	}
	return words
}

func turnIDs(g *aggregates.Goal) (words []cobra.Completion) {
	const latest = 100
	for n := g.Counts.Turns; n > max(0, g.Counts.Turns-latest); n-- {
		words = append(words, aggregates.TurnID(g.ID, n))
	}
	return words
}

// runnerCompletions completes the values of the host and validator flags.
func runnerCompletions(cmd *cobra.Command) {
	completeWith(cmd, "host", oneOf(events.HostKinds...))
	completeWith(cmd, "dsh-reasoning-effort", oneOf("off", "low", "high", "max"))
}

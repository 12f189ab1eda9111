package workers

import (
	"context"
	"errors"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/bus"
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/proc"
)

// These keep a brief bounded, however long the goal has run. People's words are never left out.
const (
	briefTodos         = 20
	briefPlanningTodos = 200
	briefDecisions     = 30
	briefOutputBytes   = 12 << 10
)

// briefOf gathers, from the log alone, all that a fresh session needs for the next turn, but its history.
func briefOf(g *state.Goal, next aggregates.Assessment, request Request, protected []string) host.Brief {
	brief := host.Brief{
		GoalID: g.ID, TurnID: g.NextTurnID(next.Purpose), AgentID: request.AgentID, Purpose: next.Purpose,
		Objective: g.Objective, RequiredReads: g.Settings.RequiredReads, WriteScope: g.Settings.WriteScope,
		Protected: protected, Validator: request.runner(g).Validator.Command.String(), DoneWhen: g.Settings.DoneWhen,
		Causes: g.Causes, Decisions: liveDecisions(g),
	}
	for _, constraint := range g.Constraints {
		brief.Constraints = append(brief.Constraints, constraint.Text)
	}
	for _, answer := range g.Answers {
		brief.Answers = append(brief.Answers, host.Answer(answer))
	}
	limit := briefPlanningTodos
	if todo := g.Todo(next.TodoID); todo != nil {
		brief.Todo = new(briefTodo(todo))
		limit = briefTodos
	}
	brief.Todos, brief.OmittedTodos = otherTodos(g, next.TodoID, limit)
	return brief
}

func briefTodo(todo *state.Todo) host.Todo {
	return host.Todo{
		ID: todo.TodoID, Text: todo.Text, Status: string(todo.Status),
		Priority: todo.Priority, After: todo.After, Accept: todo.Accept,
	}
}

// otherTodos picks the first live todos and then the last completed ones, and keeps their order.
func otherTodos(g *state.Goal, except string, limit int) (todos []host.Todo, omitted int) {
	var live, done []int
	for i := range g.Todos {
		switch todo := &g.Todos[i]; {
		case todo.TodoID == except:
		case todo.Live():
			live = append(live, i)
		case todo.Status == state.TodoDone:
			done = append(done, i)
		}
	}
	picked := slices.Clip(live[:min(len(live), limit)])
	picked = append(picked, done[max(0, len(done)-(limit-len(picked))):]...)
	slices.Sort(picked)
	for _, i := range picked {
		todos = append(todos, briefTodo(&g.Todos[i]))
	}
	return todos, len(live) + len(done) - len(picked)
}

// liveDecisions returns all that people decided, and the latest that turns did.
func liveDecisions(g *state.Goal) []host.Decision {
	var live []host.Decision
	fromTurns := 0
	for _, decision := range slices.Backward(g.Decisions) {
		if decision.SupersededBy != "" {
			continue
		}
		if decision.TurnID != "" {
			fromTurns++
		}
		if decision.TurnID != "" && fromTurns > briefDecisions {
			continue
		}
		live = append(live, host.Decision{ID: decision.ID, Text: decision.Text, Reasons: decision.Reasons})
	}
	slices.Reverse(live)
	return live
}

// historyOf tells of the last turns, with the output of the latest check that failed.
func historyOf(ctx context.Context, b *bus.Bus, past []state.PastTurn) ([]host.Attempt, error) {
	attempts := make([]host.Attempt, len(past))
	shown := false
	for i, turn := range slices.Backward(past) {
		attempts[i] = host.Attempt{
			TurnID: turn.TurnID, Outcome: turn.Outcome, Summary: turn.Summary, NextAction: turn.NextAction,
			Reason: turn.Reason, Files: turn.Files, Conflicts: turn.Conflicts, Unkept: turn.Unkept,
		}
		if turn.Output != "" && !shown {
			output, err := outputExcerpt(ctx, b, turn.Output)
			if err != nil {
				return nil, err
			}
			attempts[i].Output = output
		}
		shown = shown || turn.Output != "" || turn.Outcome == events.Accepted
	}
	return attempts, nil
}

func outputExcerpt(ctx context.Context, b *bus.Bus, digest events.Digest) (string, error) {
	output, err := b.Blob(ctx, digest)
	if errors.Is(err, bus.ErrNoBlob) {
		return "(the output was purged)", nil
	}
	excerpt := proc.NewCapture(briefOutputBytes)
	_, _ = excerpt.Write(output) // never fails
	return string(excerpt.Bytes()), err
}

// promptOf returns what a model is given for a signed request.
func promptOf(signed []byte) (string, error) {
	request, err := host.Verify(signed)
	if err != nil {
		return "", err
	}
	return request.Prompt(), nil
}

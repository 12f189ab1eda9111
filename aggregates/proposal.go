package aggregates

import (
	"cmp"
	"slices"

	"loopx/aggregates/state"
	"loopx/events"
)

// holdsPlan reports whether the turn's plan, if it passes, waits for a person.
func holdsPlan(turn *state.Turn) bool {
	return turn.Purpose == events.Planning && turn.Settings.ConfirmPlan
}

func planGate(g *state.Goal, turn *state.Turn) events.GateOpened {
	result := turn.Work.Result
	proposal := &events.Proposal{
		Plan: *result.Plan, Decisions: result.Decisions, Note: noteOf(g, turn), Causes: turn.Causes,
	}
	return events.GateOpened{Kind: events.GatePlan, Reason: "may the plan of " + turn.ID + " start?", Plan: proposal}
}

// answerPlan starts a held plan, or sends it back. Its causes then still stand, so a planning turn follows.
func (d *Draft) answerPlan(gate *state.Gate, answer *events.GateAnswered) error {
	g := d.Goal
	if !answer.AcceptChanges && answer.Text == "" {
		return refuse(g, CodeGateOpen, "gate %s holds a plan: accept it, or say what should change", gate.GateID).at(gate)
	}
	if !answer.AcceptChanges {
		d.emit(gate.TurnID, answer)
		return nil
	}
	if _, err := PreviewPlan(g, gate); err != nil {
		const why = "the goal has changed, and the plan no longer fits it (%v): send it back for a new one"
		return refuse(g, CodeChangedSince, why, err)
	}
	return d.startPlan(gate, answer)
}

func (d *Draft) startPlan(gate *state.Gate, answer *events.GateAnswered) error {
	d.emit(gate.TurnID, answer)
	if err := d.adoptPlan(gate.TurnID, &gate.Plan.Plan, gate.Plan.Causes); err != nil {
		return err
	}
	d.recordChoices(gate.TurnID, "", gate.Plan.Decisions)
	return d.broken
}

// PreviewPlan returns the todos that a held plan would add now, in the order in which they would run.
// If it no longer fits the goal, it returns them as they were written, and why.
func PreviewPlan(g *state.Goal, gate *state.Gate) (todos []events.TodoSpec, err error) {
	trial := beginTrial(g)
	if err := trial.startPlan(gate, &events.GateAnswered{GateID: gate.GateID, AcceptChanges: true}); err != nil {
		for _, todo := range gate.Plan.Todos {
			priority := cmp.Or(todo.Priority, events.DefaultPriority)
			todos = append(todos, events.TodoSpec{TodoID: todo.TodoID, Text: todo.Text, Priority: priority, After: todo.After})
		}
		return todos, err
	}
	for _, todo := range trial.Goal.Todos[len(g.Todos):] {
		todos = append(todos, todo.TodoSpec)
	}
	return runOrder(todos), nil
}

// runOrder sorts todos that are in the order of their dependencies as the scheduler would take them.
func runOrder(todos []events.TodoSpec) (sorted []events.TodoSpec) {
	left := make(map[string]bool, len(todos))
	for _, todo := range todos {
		left[todo.TodoID] = true
	}
	for len(todos) > 0 {
		next := 0
		for i, todo := range todos {
			waits := slices.ContainsFunc(todo.After, func(id string) bool { return left[id] })
			if !waits && todo.Priority < todos[next].Priority {
				next = i
			}
		}
		sorted = append(sorted, todos[next])
		delete(left, todos[next].TodoID)
		todos = slices.Delete(todos, next, next+1)
	}
	return sorted
}

package replay

import (
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/events"
	"loopx/projections"
	"loopx/projections/words"
)

// explainTodos explains the last few todos that match, and counts the rest.
func (x explainer) explainTodos(match func(*state.Todo) bool) (reasons []*Reason) {
	var more []string
	for i := range slices.Backward(x.g.Todos) {
		switch todo := &x.g.Todos[i]; {
		case !match(todo):
		case len(x.told) >= todosTold || x.told[todo.TodoID]:
			more = append(more, todo.TodoID)
		default:
			reason := x.explainTodo(todo)
			reason.Text = todo.TodoID + " is " + reason.Text
			if !todo.Live() && len(reason.Because) == 1 {
				reason = reason.Because[0] // which says the same, and cites the event
			}
			reasons = append(reasons, reason)
		}
	}
	if len(more) > 0 {
		command := words.Command(x.g.ID, "why TODO")
		reasons = append(reasons, reasonf(nil, "see `%s` for %s", command, aggregates.ListSome(more)))
	}
	return reasons
}

func (x explainer) stateOf(todo *state.Todo) string {
	if todo.Live() {
		return string(projections.TodoOf(x.g, todo).Activity)
	}
	return string(todo.Status)
}

// explainTodo returns a reason whose text completes "the todo is".
func (x explainer) explainTodo(todo *state.Todo) *Reason {
	g, id := x.g, todo.TodoID
	past := x.todo(id)
	x.told[id] = true
	switch view := projections.TodoOf(g, todo); {
	case todo.Status == state.TodoSuperseded:
		return reasonf(known(x.plans[todo.SupersededBy]), "superseded by %s", todo.SupersededBy)
	case todo.Status == state.TodoDone:
		return reasonf(known(past.closed), "done (%s)", projections.DescribeProof(todo.Proof))
	case !todo.Live():
		return reasonf(known(past.closed), "%s", todo.Status)
	case view.Activity == projections.Running:
		return reasonf(known(x.explainTurn(g.TurnOn(id))), "running")
	case view.Activity == projections.Gated:
		return reasonf(known(x.explainGate(g.GateOn(id))), "blocked until a person answers")
	case view.Activity == projections.Blocked:
		first := x.explainTodos(
			func(other *state.Todo) bool { return slices.Contains(view.WaitsFor, other.TodoID) })
		return reasonf(first, "blocked: it comes after %s", aggregates.ListSome(view.WaitsFor))
	case todo.Delay.Holds(x.now):
		return reasonf(known(past.lastEnding()), "backing off until %s", todo.Delay.Until)
	case x.next.ShouldRun() && x.next.TodoID == id && past.answer != nil:
		return reasonf(known(past.answer), "next to run")
	case x.next.ShouldRun() && x.next.TodoID == id:
		return reasonf(known(past.lastEnding()), "next to run")
	default:
		return reasonf(x.inTheWay(), "ready, but not next")
	}
}

// inTheWay returns why a ready todo is not the next to run.
func (x explainer) inTheWay() []*Reason {
	if x.next.ShouldRun() && x.next.TodoID != "" {
		const order = "todos run by priority, then in order, and unvalidated edits keep the directory"
		return []*Reason{reasonf(nil, "%s goes first: %s", x.next.TodoID, order)}
	}
	return []*Reason{reasonf(x.goalReasons(), "the goal is %s", x.goalAnswer())}
}

func (x explainer) origin(todo *state.Todo) *Reason {
	origin := x.todo(todo.TodoID).opened.alone()
	if origin.Event.Type == events.TypeOf(&events.TodoAdded{}) {
		origin.Because = known(x.plans[todo.PlanID])
	}
	return origin
}

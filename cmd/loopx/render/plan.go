package render

import (
	"strings"

	"loopx/projections"
)

// HeldPlan prints a plan that waits for a person, if there is one. Nothing is cut, since they agree to all of it.
func (t *Terminal) HeldPlan(indent string, plan *projections.HeldPlan) {
	if plan == nil {
		return
	}
	margin := Styled(indent)
	row := func(label, text string) {
		if text != "" {
			t.Wrapped(Sprintf("%s%s ", margin, t.In(Faint, label+":")), margin+"  ", text)
		}
	}
	row("why", plan.Reason)
	for i, todo := range plan.Todos {
		facts := string(todo.Priority)
		if len(todo.After) > 0 {
			facts += ", after " + strings.Join(todo.After, ", ")
		}
		t.Linef("%s%d. %s %s", margin, i+1, t.In(Strong, todo.TodoID), t.In(Faint, "("+facts+")"))
		t.Block(indent+"   ", todo.Text)
		if todo.Accept != "" {
			t.Block(indent+"   ", "Its check: "+todo.Accept)
		}
	}
	if len(plan.Todos) == 0 {
		t.Linef("%sIt adds no todo.", margin)
	}
	for _, old := range plan.Supersedes {
		row("supersedes "+old.ID, old.Text)
	}
	for _, decision := range plan.Decisions {
		row("decides", decision)
	}
	if plan.Warning != "" {
		t.wrapped(margin, margin, Warn, plan.Warning)
	}
}

package projections

import (
	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/events"
)

// HeldPlan is what accepting a plan would do to the goal as it now stands.
type HeldPlan struct {
	Reason string `json:"reason,omitempty"`
	// Todos are in the order in which they would run.
	Todos      []events.TodoSpec `json:"todos,omitempty"`
	Supersedes []Replaced        `json:"supersedes,omitempty"`
	Decisions  []string          `json:"decisions,omitempty"`
	// Warning says how the goal has changed since the plan was made, if that matters.
	Warning string `json:"warning,omitempty"`
}

// Replaced is a todo or a decision that a plan would supersede.
type Replaced struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

func heldPlanOf(g *state.Goal, gate *state.Gate) *HeldPlan {
	if gate.Plan == nil {
		return nil
	}
	todos, err := aggregates.PreviewPlan(g, gate)
	plan := &HeldPlan{Reason: gate.Plan.Reason, Todos: todos}
	switch {
	case err != nil:
		plan.Warning = "the goal has changed, so this plan can only be sent back: " + err.Error()
	case len(g.Causes) > gate.Plan.Causes:
		plan.Warning = "it was made before this, so another planning turn will follow: " + g.Causes[gate.Plan.Causes].Text
	}
	for _, id := range gate.Plan.Supersede {
		if todo := g.Todo(id); todo != nil {
			plan.Supersedes = append(plan.Supersedes, Replaced{id, todo.Text})
		} else if decision := g.Decision(id); decision != nil {
			plan.Supersedes = append(plan.Supersedes, Replaced{id, decision.Text})
		}
	}
	for _, choice := range gate.Plan.Decisions {
		plan.Decisions = append(plan.Decisions, choice.Text)
	}
	return plan
}

package projections

import (
	"slices"

	"loopx/aggregates/state"
	"loopx/events"
)

// step is the unit by which a graph is paged: a link of the chain, or a todo of a plan.
type step struct {
	Link
	// run holds the turns of a step that is several in a row.
	run []string
}

// outline is the evidence as a list of steps, with its parts by id.
type outline struct {
	steps       []step
	constraints map[string]*ConstraintEvidence
	plans       map[string]*PlanEvidence
	decisions   map[string]*DecisionEvidence
	todos       map[string]*TodoEvidence
	turns       map[string]*Turn
	// decidedIn holds the decisions that turns made, by todo, and plannedBy the plans, by turn.
	decidedIn map[string][]*DecisionEvidence
	plannedBy map[string]*PlanEvidence
	// lastWorked is the todo of the last turn that had one.
	lastWorked Link
}

func byID[T any](items []T, id func(*T) string) map[string]*T {
	found := make(map[string]*T, len(items))
	for i := range items {
		found[id(&items[i])] = &items[i]
	}
	return found
}

func outlineOf(v Evidence) outline {
	o := outline{
		constraints: byID(v.Constraints, func(c *ConstraintEvidence) string { return c.ConstraintID }),
		plans:       byID(v.Plans, func(p *PlanEvidence) string { return p.PlanID }),
		plannedBy:   byID(v.Plans, func(p *PlanEvidence) string { return p.TurnID }),
		decisions:   byID(v.Decisions, func(d *DecisionEvidence) string { return d.DecisionID }),
		todos:       byID(v.Todos, func(t *TodoEvidence) string { return t.TodoID }),
		turns:       make(map[string]*Turn, len(v.Turns)), decidedIn: map[string][]*DecisionEvidence{},
	}
	delete(o.plannedBy, "")
	for _, turn := range v.Turns {
		o.turns[turn.TurnID] = turn
		if turn.TodoID != "" {
			o.lastWorked = Link{LinkTodo, turn.TodoID}
		}
	}
	ofPlanning := map[string][]string{}
	for i, decision := range v.Decisions {
		switch {
		case decision.TurnID == "":
		case decision.TodoID == "":
			ofPlanning[decision.TurnID] = append(ofPlanning[decision.TurnID], decision.DecisionID)
		default:
			o.decidedIn[decision.TodoID] = append(o.decidedIn[decision.TodoID], &v.Decisions[i])
		}
	}
	for _, link := range v.Chain {
		o.addStep(link)
		if plan := o.plans[link.ID]; link.Kind == LinkPlan {
			for _, id := range ofPlanning[plan.TurnID] {
				o.addStep(Link{LinkDecision, id})
			}
			for _, id := range plan.Successors {
				o.addStep(Link{LinkTodo, id})
			}
		}
	}
	return o
}

func (o *outline) addStep(link Link) {
	n := len(o.steps)
	switch {
	case link.Kind != LinkTurn:
		o.steps = append(o.steps, step{Link: link})
	case n > 0 && o.steps[n-1].Kind == LinkTurn && o.turns[o.steps[n-1].ID].Purpose == o.turns[link.ID].Purpose:
		o.steps[n-1].run = append(o.steps[n-1].run, link.ID)
	default:
		o.steps = append(o.steps, step{link, []string{link.ID}})
	}
}

// present returns the place of the todo that was last worked on, or else the end.
func (o *outline) present() int {
	isOpen := func(s step) bool { return s.Kind == LinkTodo && o.todos[s.ID].Status == state.TodoOpen }
	open := slices.IndexFunc(o.steps, isOpen)
	if open < 0 {
		return len(o.steps)
	}
	if worked := slices.IndexFunc(o.steps, func(s step) bool { return s.Link == o.lastWorked }); worked >= 0 {
		return worked
	}
	return open
}

// withContext adds to some steps the plans of their todos, and what those plans answered and replaced.
func (o *outline) withContext(steps []step) map[Link]bool {
	shown, plans := map[Link]bool{}, map[string]bool{}
	for _, s := range steps {
		shown[s.Link] = true
		if s.Kind == LinkPlan {
			plans[s.ID] = true
		} else if s.Kind == LinkTodo && o.todos[s.ID].PlanID != "" {
			plans[o.todos[s.ID].PlanID] = true
		}
	}
	for id := range plans {
		plan := o.plans[id]
		shown[Link{LinkPlan, id}] = true
		for _, cause := range plan.Causes[:min(len(plan.Causes), contextOfPlan)] {
			shown[linkOfCause(cause)] = true
		}
		superseded := supersededLinks(plan)
		for _, link := range superseded[:min(len(superseded), contextOfPlan)] {
			if decision := o.decisions[link.ID]; link.Kind == LinkDecision && decision.TurnID != "" &&
				decision.TodoID != "" {
				link = Link{LinkTodo, decision.TodoID}
			}
			shown[link] = true
			if link.Kind == LinkTodo {
				shown[Link{LinkPlan, o.todos[link.ID].PlanID}] = true
			}
		}
	}
	return shown
}

// constraintBehind returns the first constraint that a planning turn's plan answered, or "".
func (o *outline) constraintBehind(turnID string) string {
	if plan := o.plannedBy[turnID]; plan != nil {
		for _, cause := range plan.Causes {
			if cause.Kind == events.CauseConstraint {
				return cause.Ref
			}
		}
	}
	return ""
}

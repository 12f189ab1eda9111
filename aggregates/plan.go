package aggregates

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"loopx/events"
)

// RecordedDecision is a choice that binds later turns until a plan supersedes it.
// Its alternatives and evidence stay in the log.
type RecordedDecision struct {
	ID, Text string
	Reasons  []string `json:",omitempty"`
	// TurnID is empty when a person made the decision.
	TurnID       string `json:",omitempty"`
	SupersededBy string `json:",omitempty"`
}

// AddDecision records a person's decision.
type AddDecision events.DecisionRecorded

func (c AddDecision) decide(d *Decision) (err error) {
	if c.DecisionID, err = d.Goal.newID("decision", c.DecisionID, len(d.Goal.Decisions)); err != nil {
		return err
	}
	if c.Text, err = cleanText("the decision's text", c.Text); err != nil {
		return err
	}
	d.emit("", new(events.DecisionRecorded(c)))
	return nil
}

// recordChoices keeps the decisions of an accepted turn, less those that already stand.
func (d *Decision) recordChoices(turn *Turn) {
	g := d.Goal
	for _, choice := range turn.Result.Decisions {
		if find(g.Decisions, func(old *RecordedDecision) bool { return old.Text == choice.Text && old.SupersededBy == "" }) == nil {
			id := freeID("decision", len(g.Decisions)+1, g.taken)
			d.emit(turn.ID, &events.DecisionRecorded{DecisionID: id, TodoID: turn.TodoID, Choice: choice})
		}
	}
}

// Replan adds a constraint. With todos, or something to supersede, the person has made the plan;
// without, a planning turn makes it.
type Replan struct {
	Constraint string
	Supersede  []string
	Todos      []string
}

func (c Replan) decide(d *Decision) error {
	g := d.Goal
	text, err := cleanText("the constraint", c.Constraint)
	if err = cmp.Or(err, d.takeNewWork()); err != nil {
		return err
	}
	id := "constraint-" + strconv.Itoa(len(g.Constraints)+1)
	d.emit("", &events.ConstraintAdded{ConstraintID: id, Text: text})
	cause := events.Cause{Kind: events.CauseConstraint, Ref: id, Text: text}

	planned := len(c.Supersede)+len(c.Todos) > 0
	if planned {
		plan := events.Plan{Supersede: c.Supersede}
		for _, text := range c.Todos {
			plan.Todos = append(plan.Todos, events.PlannedTodo{Text: text})
		}
		if err := d.revise("", plan, []events.Cause{cause}); err != nil {
			return err
		}
	}
	if done, total := g.Progress(); !planned || done == total {
		d.emit("", &events.PlanRequested{Cause: cause})
	}
	return nil
}

func (d *Decision) requestPlan(turnID string, kind events.CauseKind, text string) {
	d.emit(turnID, &events.PlanRequested{Cause: events.Cause{Kind: kind, Ref: turnID, Text: text}})
}

// CheckPlan is the validation of a planning turn: it tries the plan on a copy of the goal.
func (g *Goal) CheckPlan(turn *Turn) error {
	return Begin(g, Occasion{NewID: func() string { return "" }}).adoptPlan(turn)
}

// adoptPlan carries out the plan of a planning turn. A model may not drop work or leave the goal
// with nothing to do about the cause.
func (d *Decision) adoptPlan(turn *Turn) error {
	g, plan := d.Goal, turn.Result.Plan
	if plan == nil {
		return errors.New(`the result has no "plan"`)
	}
	if len(plan.Faults) > 0 {
		return errors.New(strings.Join(plan.Faults, "; "))
	}
	causes := g.Causes[:turn.Causes]
	if len(plan.Todos) == 0 {
		for _, id := range plan.Supersede {
			if todo := g.Todo(id); todo != nil && todo.Live() {
				return fmt.Errorf("it supersedes todo %s but adds no successor", id)
			}
		}
		done, total := g.Progress()
		needsWork := done == 0 || slices.ContainsFunc(causes, func(cause events.Cause) bool { return cause.Kind == events.CauseDoneWhenFailed })
		if done == total && needsWork {
			return errors.New("it adds no todo, and the goal has no open one")
		}
	}
	return d.revise(turn.ID, *plan, causes)
}

// revise adds a plan's todos and supersedes what it replaces.
func (d *Decision) revise(turnID string, plan events.Plan, causes []events.Cause) error {
	g := d.Goal
	revision := events.Revision{PlanID: "plan-" + strconv.Itoa(g.Counts.Plans+1), Causes: causes, Reason: plan.Reason}
	replaced, err := g.sortSuperseded(plan.Supersede, &revision)
	if err != nil {
		return err
	}
	successors, err := g.successorSpecs(plan.Todos, replaced)
	if err != nil {
		return err
	}
	for _, spec := range successors {
		if err := (AddTodo{TodoSpec: spec}).decide(d); err != nil {
			return err
		}
		revision.Successors = append(revision.Successors, spec.TodoID)
	}
	if len(causes) == 1 && causes[0].Kind == events.CauseObjective {
		d.emit(turnID, &events.Planned{Revision: revision})
	} else {
		d.emit(turnID, &events.Replanned{Revision: revision})
	}
	for _, old := range replaced {
		d.closeGatesOn(old.TodoID)
		d.rewireDependants(old.TodoID, revision.Successors)
	}
	return d.broken
}

// sortSuperseded files each id under todos or decisions, and returns the todos that were still live.
func (g *Goal) sortSuperseded(ids []string, revision *events.Revision) (live []events.TodoSpec, err error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		switch todo, decision := g.Todo(id), g.Decision(id); {
		case todo != nil && todo.SupersededBy == "":
			revision.SupersededTodos = append(revision.SupersededTodos, id)
			if todo.Live() {
				live = append(live, todo.TodoSpec)
			}
		case decision != nil && decision.SupersededBy == "":
			revision.SupersededDecisions = append(revision.SupersededDecisions, id)
		case todo != nil || decision != nil:
			return nil, fmt.Errorf("%s is superseded already: leave it out", id)
		default:
			return nil, fmt.Errorf("cannot supersede %.80q: goal %s has no todo or decision with that id", id, g.ID)
		}
	}
	return live, nil
}

// successorSpecs names and orders a plan's todos. The last one inherits the checks of the replaced
// todos, and comes after the others, since those checks are about the whole of the work.
func (g *Goal) successorSpecs(planned []events.PlannedTodo, replaced []events.TodoSpec) ([]events.TodoSpec, error) {
	chosen := map[string]bool{}
	for _, todo := range planned {
		if todo.TodoID != "" && chosen[todo.TodoID] {
			return nil, fmt.Errorf("two todos have the id %.80q", todo.TodoID)
		}
		chosen[todo.TodoID] = true
	}
	specs := make([]events.TodoSpec, len(planned))
	for i, todo := range planned {
		id := cmp.Or(todo.TodoID, freeID("todo", len(g.Todos)+i+1, func(id string) bool { return chosen[id] || g.taken(id) }))
		chosen[id] = true
		specs[i] = events.TodoSpec{TodoID: id, Text: todo.Text, Priority: todo.Priority, After: todo.After}
	}
	specs, err := DependencyOrder(specs)
	if err != nil {
		return nil, err
	}
	for _, old := range replaced {
		if old.Accept == "" {
			continue
		}
		if len(specs) == 0 {
			return nil, fmt.Errorf("todo %s has an --accept check that a successor must take over: add one with --todo, or cancel the todo", old.TodoID)
		}
		heir := &specs[len(specs)-1]
		heir.Accept = bothPass(heir.Accept, old.Accept)
		for _, other := range specs[:len(specs)-1] {
			heir.After = append(slices.Clip(heir.After), other.TodoID)
		}
	}
	return specs, nil
}

// bothPass joins two shell lines. The line breaks keep a trailing comment from swallowing the rest.
func bothPass(first, second string) string {
	if first == "" || first == second {
		return second
	}
	return "(" + first + "\n) && (" + second + "\n)"
}

// rewireDependants makes the todos that waited for a superseded one wait for its successors.
func (d *Decision) rewireDependants(supersededID string, successors []string) {
	g := d.Goal
	for i := range g.Todos {
		spec := g.Todos[i].TodoSpec
		if !g.Todos[i].Live() || !slices.Contains(spec.After, supersededID) || slices.Contains(successors, spec.TodoID) {
			continue
		}
		spec.After = without(spec.After, func(id string) bool { return id == supersededID })
		for _, id := range successors {
			if !slices.Contains(spec.After, id) && g.pathTo(spec.TodoID, []string{id}, map[string]bool{}) == nil {
				spec.After = append(spec.After, id)
			}
		}
		slices.Sort(spec.After)
		d.emit("", &events.TodoEdited{TodoSpec: spec})
	}
}

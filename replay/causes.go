package replay

import (
	"fmt"
	"slices"
	"strings"

	"loopx/aggregates"
	"loopx/events"
	"loopx/projections"
)

// Reason is a fact, and the facts that led to it. Its text comes from people and models as it is.
type Reason struct {
	Text string `json:"text"`
	// Event is where the log says so. It is absent if the fact follows from the state.
	Event   *Citation `json:"event,omitempty"`
	Because []*Reason `json:"because,omitempty"`
}

// Citation points to an event.
type Citation struct {
	ID      string      `json:"id"`
	Version uint64      `json:"version"`
	Type    events.Type `json:"type"`
	Time    events.Time `json:"time"`
	Actor   string      `json:"actor"`
	TurnID  string      `json:"turn_id,omitempty"`
}

// Cite returns the citation of an event.
func Cite(e events.Event) Citation {
	return Citation{e.ID, e.Version, e.Type, e.Time, e.Actor, e.TurnID}
}

func reasonf(because []*Reason, format string, args ...any) *Reason {
	return &Reason{Text: fmt.Sprintf(format, args...), Because: because}
}

// known leaves out the reasons that are nil.
func known(reasons ...*Reason) []*Reason {
	return slices.DeleteFunc(reasons, func(reason *Reason) bool { return reason == nil })
}

// alone returns the fact without its causes. Cutting there keeps a long history from being held.
func (r *Reason) alone() *Reason {
	if r == nil {
		return nil
	}
	return &Reason{Text: r.Text, Event: r.Event}
}

// causes keeps, of a whole log, the last event of each kind that the state may need explained.
type causes struct {
	// inTurn holds the events of the open turns, by turn and then by id.
	inTurn map[string]map[string]*Reason

	created, budget, paused, closed, debit, ending, outage *Reason
	todos                                                  map[string]*todoCauses
	// gates holds the open gates, plans the plans, and requests the calls for a plan by their Ref.
	gates, plans, requests map[string]*Reason
}

// todoCauses is a todo's part of causes. The planning turns have one too, with no id.
type todoCauses struct {
	// opened made the todo live and closed ended that. answer is a person's word since its last turn.
	opened, closed, answer *Reason
	// endings holds the ends of its last few turns.
	endings []*Reason
}

const endingsKept = 5

func newCauses() *causes {
	return &causes{
		inTurn: map[string]map[string]*Reason{}, todos: map[string]*todoCauses{},
		gates: map[string]*Reason{}, plans: map[string]*Reason{}, requests: map[string]*Reason{},
	}
}

func (c *causes) todo(id string) *todoCauses {
	if c.todos[id] == nil {
		c.todos[id] = &todoCauses{}
	}
	return c.todos[id]
}

func (t *todoCauses) lastEnding() *Reason {
	if len(t.endings) == 0 {
		return nil
	}
	return t.endings[len(t.endings)-1]
}

// tracer feeds causes from a replay.
type tracer struct {
	*causes
	// todoOf says which todo an open turn or gate is about.
	todoOf map[string]string
}

func (t tracer) take(step Step) error {
	for _, e := range step.Events {
		if !slices.ContainsFunc(step.Faults, func(fault Fault) bool { return fault.Kind == BrokenRule && fault.Version == e.Version }) {
			t.note(e, step.Goal)
		}
	}
	// Only now, since what follows an ending in its decision still names the turn's events.
	for turnID := range t.inTurn {
		if step.Goal.Turn(turnID) == nil {
			delete(t.inTurn, turnID)
			delete(t.todoOf, turnID)
		}
	}
	return nil
}

func (t tracer) note(e events.Event, g *aggregates.Goal) {
	cause := t.inTurn[e.TurnID][e.CausationID]
	reason := &Reason{Text: sentence(e), Event: new(Cite(e)), Because: known(cause)}
	switch data := e.Data.(type) {
	case *events.TurnStarted:
		t.begin(e, data.Opening, reason, g)
	case *events.CheckStarted:
		t.begin(e, data.Opening, reason, g)
	case *events.TurnEnded:
		t.end(e, data.Outcome, reason)
	case *events.CheckEnded:
		t.end(e, data.Outcome, reason)
	case *events.QuotaDebited:
		t.debit = reason
	default:
		t.noteGoal(e, reason)
		t.noteTodo(e, reason)
	}
	if claim, is := e.Data.(*events.TurnClaimed); is && claim.Attempt == 1 && cause != nil {
		reason = cause // that a worker took the turn explains nothing
	}
	if byID := t.inTurn[e.TurnID]; byID != nil {
		byID[e.ID] = reason
	}
}

// begin gives a start its causes from the state: its causation id names only the event before it.
func (t tracer) begin(e events.Event, opening events.Opening, reason *Reason, g *aggregates.Goal) {
	t.inTurn[e.TurnID], t.todoOf[e.TurnID] = map[string]*Reason{}, opening.TodoID
	todo := t.todo(opening.TodoID)
	switch {
	case opening.Purpose == events.Planning:
		for _, cause := range g.Causes {
			reason.Because = append(reason.Because, known(t.requests[cause.Ref].alone())...)
		}
	case todo.answer != nil && !opening.Purpose.IsCheck():
		reason.Because = known(todo.answer)
	case opening.Purpose == events.Repair:
		reason.Because = known(todo.lastEnding().alone())
	}
	todo.answer = nil
}

func (t tracer) end(e events.Event, outcome events.Outcome, reason *Reason) {
	todo := t.todo(t.todoOf[e.TurnID])
	t.ending, todo.endings = reason, append(todo.endings[max(0, len(todo.endings)+1-endingsKept):], reason)
	if outcome == events.Outage {
		t.outage = reason
	}
}

func (t tracer) noteGoal(e events.Event, reason *Reason) {
	switch data := e.Data.(type) {
	case *events.GoalCreated:
		t.created, t.budget = reason, budgetSet(reason, data.Settings.Budget)
	case *events.GoalConfigured:
		if slices.ContainsFunc(data.Changed, func(name string) bool { return strings.HasPrefix(name, "budget.") }) {
			t.budget = budgetSet(reason, data.Settings.Budget)
		}
	case *events.GoalPaused:
		t.paused = reason
	case *events.GoalCancelled, *events.GoalCompleted:
		t.closed = reason
	case *events.GateOpened:
		t.gates[data.GateID], t.todoOf[data.GateID] = reason, data.TodoID
	case *events.GateAnswered:
		reason.Because = known(t.gates[data.GateID].alone())
		t.todo(t.todoOf[data.GateID]).answer = reason
		t.closeGate(data.GateID)
	case *events.GateClosed:
		t.closeGate(data.GateID)
	case *events.ConstraintAdded:
		t.requests[data.ConstraintID] = reason
	case *events.PlanRequested:
		if data.Cause.Kind != events.CauseConstraint {
			t.requests[data.Cause.Ref] = reason
		}
	case *events.Planned:
		t.plan(data.Revision, reason)
	case *events.Replanned:
		t.plan(data.Revision, reason)
	}
}

func budgetSet(reason *Reason, budget events.Budget) *Reason {
	set := reasonf(nil, "the budget was set to %d slots in %g h, %d turns and %d tokens", budget.AllowedSlots, budget.WindowHours, budget.MaxTurns, budget.MaxTotalTokens)
	set.Event = reason.Event
	return set
}

func (t tracer) closeGate(id string) {
	delete(t.gates, id)
	delete(t.todoOf, id)
}

// plan goes straight to what called for the plan, past the turn that wrote it.
func (t tracer) plan(revision events.Revision, reason *Reason) {
	t.plans[revision.PlanID], reason.Because = reason, nil
	if revision.Reason != "" {
		reason.Text += " (" + revision.Reason + ")"
	}
	for _, cause := range revision.Causes {
		reason.Because = append(reason.Because, known(t.requests[cause.Ref])...)
	}
}

func (t tracer) noteTodo(e events.Event, reason *Reason) {
	switch data := e.Data.(type) {
	case *events.TodoAdded:
		t.todo(data.TodoID).opened = reason
	case *events.TodoReopened:
		t.todo(data.TodoID).opened = reason
	case *events.TodoCompleted:
		t.todo(data.TodoID).closed = reason
	case *events.TodoCancelled:
		t.todo(data.TodoID).closed = reason
	}
}

// sentence is Describe, with the evidence behind a pass.
func sentence(e events.Event) string {
	text := projections.Describe(e)
	if verdict := verdictOf(e); verdict != nil && verdict.Status == events.Passed && verdict.Run != nil {
		text += fmt.Sprintf(": `%s` exited with %d on tree %.12s", verdict.Run.Command, verdict.Run.ExitCode, verdict.Tree.ID)
	}
	return text
}

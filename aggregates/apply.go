package aggregates

import (
	"errors"
	"fmt"
	"slices"

	"loopx/events"
)

// ErrRule marks an event that no decision could have made.
var ErrRule = errors.New("breaks a rule")

// Apply folds the goal's next event into the state. An event that breaks a rule takes its version
// but has no other effect, so every reader of a log reaches the same state.
func (g *Goal) Apply(e events.Event) error {
	broken := g.apply(e)
	g.Version, g.LastEvent, g.Updated = e.Version, e.ID, max(g.Updated, e.Time)
	if broken != nil {
		return fmt.Errorf("event %d (%s) %w: %w", e.Version, e.Type, ErrRule, broken)
	}
	return nil
}

// apply and the functions that it calls check first and change afterwards.
func (g *Goal) apply(e events.Event) error {
	if _, creates := e.Data.(*events.GoalCreated); creates == g.Exists() {
		return errors.New("GoalCreated must be the first event, and only the first")
	}
	switch data := e.Data.(type) {
	case *events.GoalCreated:
		if err := g.configure(data.Objective, data.Settings); err != nil {
			return err
		}
		g.Created = e.Time
		g.Origin, g.Head, g.Commit, g.Synced = data.Head, data.Head, data.Commit, data.Commit
	case *events.GoalConfigured:
		return g.configure(data.Objective, data.Settings)
	case *events.GoalStarted:
		g.Started = true
	case *events.GoalImported:
		g.Started = false
	case *events.GoalPaused:
		g.Paused = true
	case *events.GoalResumed:
		g.Paused, g.Outage = false, Outage{}
	case *events.GoalCancelled:
		g.Cancelled = true
	case *events.GoalReopened:
		g.Done = false
	case *events.GoalCompleted:
		if !g.workFinished() || g.Settings.DoneWhen != "" && !g.passedDoneWhen() {
			return errors.New("no goal is done with open todos, or without passing its --done-when check")
		}
		g.Done = true
	case *events.BlobPurged:

	case *events.GateOpened:
		g.Counts.Gates++
		g.Gates = append(slices.Clip(g.Gates), Gate{GateOpened: *data, TurnID: e.TurnID, OpenedAt: e.Time})
	case *events.GateAnswered:
		return g.applyAnswer(data)
	case *events.GateClosed:
		return g.removeGate(data.GateID)

	case *events.TodoAdded:
		return g.applyTodoAdded(data)
	case *events.TodoEdited:
		return g.applyTodoEdited(data)
	case *events.TodoCancelled:
		return g.applyTodoCancelled(data)
	case *events.TodoReopened:
		return g.applyTodoReopened(data)
	case *events.EditsShelved:
		return g.applyShelved(data)
	case *events.TurnUndone:
		g.applyUndone(e.TurnID, data)

	case *events.DecisionRecorded:
		return g.applyDecision(e.TurnID, data)
	case *events.ConstraintAdded:
		g.Constraints = append(g.Constraints, *data)
	case *events.PlanRequested:
		g.Causes = append(slices.Clip(g.Causes), data.Cause)
	case *events.Planned:
		return g.applyRevision(e.TurnID, data.Revision)
	case *events.Replanned:
		return g.applyRevision(e.TurnID, data.Revision)

	case *events.QuotaChecked:
		g.Cleared, g.Refusal = data.ShouldRun, data.Reason
	case *events.TurnStarted:
		return g.applyTurnStarted(e, data)
	case *events.CheckStarted:
		return g.applyCheckStarted(e, data)
	default:
		return g.applyToTurn(e)
	}
	return nil
}

// configure checks only what the other rules rest on. The limits of CheckSettings may change, and
// a stored log must not depend on them.
func (g *Goal) configure(objective string, settings events.Settings) error {
	if settings.Parallel < 1 || !settings.Isolated && settings.Parallel > 1 || g.Exists() && settings.Isolated != g.Settings.Isolated {
		return errors.New("a goal stays in place, one turn at a time, or isolated")
	}
	g.Objective, g.Settings = objective, settings
	return nil
}

func (g *Goal) removeGate(id string) error {
	if g.Gate(id) == nil {
		return errors.New("the gate is not open")
	}
	g.Gates = without(g.Gates, func(gate Gate) bool { return gate.GateID == id })
	return nil
}

func (g *Goal) applyAnswer(answer *events.GateAnswered) error {
	gate := g.Gate(answer.GateID)
	if err := g.removeGate(answer.GateID); err != nil {
		return err
	}
	track := g.track(gate.TodoID)
	track.Stalls, track.Failures, track.NotBefore = 0, 0, 0
	if g.IdlePlans = 0; gate.Kind == events.GateOutage {
		g.Outage = Outage{}
	}
	if answer.Text != "" {
		g.Answers = keepLast(g.Answers, Answer{Question: gate.Reason, Text: answer.Text}, answersKept)
	}
	return nil
}

func (g *Goal) applyDecision(turnID string, data *events.DecisionRecorded) error {
	if turn := g.Turn(turnID); turnID != "" && (turn == nil || !turn.passed()) {
		return errors.New("a turn's decision counts only with a passed validation")
	}
	g.Decisions = append(g.Decisions, RecordedDecision{ID: data.DecisionID, Text: data.Text, Reasons: data.Reasons, TurnID: turnID})
	return nil
}

func (g *Goal) applyRevision(turnID string, revision events.Revision) error {
	turn := g.Turn(turnID)
	if turnID != "" && (turn == nil || turn.Purpose != events.Planning || turn.Causes > len(g.Causes)) {
		return errors.New("a plan must come from a person or a planning turn")
	}
	if slices.ContainsFunc(slices.Concat(revision.Successors, revision.SupersededTodos), func(id string) bool { return g.Todo(id) == nil }) ||
		slices.ContainsFunc(revision.SupersededDecisions, func(id string) bool { return g.Decision(id) == nil }) {
		return errors.New("the plan names an unknown todo or decision")
	}

	g.Counts.Plans++
	g.IdlePlans++
	if slices.ContainsFunc(revision.Causes, events.Cause.FromPerson) {
		g.IdlePlans = 0
	}
	if turn != nil {
		// A cause that arrived during the turn stays, and gets a planning turn of its own.
		g.Causes, turn.Causes = slices.Clone(g.Causes[turn.Causes:]), 0
	}
	for _, id := range revision.Successors {
		g.Todo(id).PlanID = revision.PlanID
	}
	g.Decisions = slices.Clone(g.Decisions)
	for _, id := range revision.SupersededDecisions {
		g.Decision(id).SupersededBy = revision.PlanID
	}
	for _, id := range revision.SupersededTodos {
		g.supersede(g.Todo(id), revision)
	}
	return nil
}

// supersede closes a todo and hands its edits in the directory, or its merge, to its first successor.
func (g *Goal) supersede(todo *Todo, revision events.Revision) {
	todo.SupersededBy = revision.PlanID
	if !todo.Live() {
		return
	}
	inDirectory := !g.Settings.Isolated && todo.Edits != nil && !todo.Edits.Shelved
	if len(revision.Successors) > 0 && (inDirectory || todo.Merges != "") {
		heir := g.Todo(revision.Successors[0])
		heir.Edits, heir.Merges = todo.Edits, todo.Merges
	}
	todo.close(TodoSuperseded)
}

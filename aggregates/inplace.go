package aggregates

import (
	"slices"

	"loopx/aggregates/state"
	"loopx/events"
)

// ViolationGate returns the gate that blocks the in-place directory, or nil.
func ViolationGate(g *state.Goal) *state.Gate {
	return state.Find(g.Gates, func(gate *state.Gate) bool { return gate.Kind == events.GateViolation })
}

func (d *Draft) openViolationGate(turnID, todoID string, violations []events.Violation) {
	d.openGate(turnID, events.GateOpened{
		Kind: events.GateViolation, TodoID: todoID, Violations: violations,
		Reason: turnID + " " + describeViolations(violations),
	})
}

// ToShelve returns the gated todo whose edits must be put aside before another todo runs, or nil.
func ToShelve(g *state.Goal) *state.Todo {
	holder := g.Holder()
	if holder != nil && g.Settings.OnStuck == events.OnStuckShelve && g.GateOn(holder.TodoID) != nil {
		return holder
	}
	return nil
}

// ShelveEdits records that the edits of the todo named by ToShelve have left the directory.
type ShelveEdits struct{ TodoID string }

func (c ShelveEdits) decide(d *Draft) error {
	d.emit("", &events.EditsShelved{TodoID: c.TodoID})
	return nil
}

// Held is what a goal has left in a directory that another wants.
type Held struct {
	// TurnID is its open turn or, with TodoID, the last turn that made that todo's unvalidated edits.
	TurnID, TodoID string
	// Reason, Quota and Gate say where the holder itself stands.
	Reason events.Reason
	Quota  state.Quota
	Gate   *state.Gate
}

// Occupies returns why no other goal may work in g's directory, or nil.
func Occupies(g *state.Goal) *Assessment {
	var held Held
	switch gate, holder := ViolationGate(g), g.Holder(); {
	case gate != nil:
		a := atGate(gate)
		a.GoalID = g.ID
		return &a
	case len(g.Turns) > 0:
		held.TurnID = g.Turns[0].ID
	case holder != nil && ToShelve(g) == nil:
		own := Assess(g, g.Updated)
		held = Held{TodoID: holder.TodoID, Reason: own.Reason, Quota: own.Quota, Gate: own.Gate}
		if turns := holder.Edits.Turns; len(turns) > 0 {
			held.TurnID = turns[len(turns)-1]
		}
	default:
		return nil
	}
	return &Assessment{GoalID: g.ID, State: events.Waiting, Reason: DirectoryHeld, Held: &held}
}

// TurnMeant returns the turn that a person means who names none.
func TurnMeant(g *state.Goal, redo bool) (string, error) {
	switch gate := ViolationGate(g); {
	case redo && len(g.Undos) > 0:
		return g.Undos[len(g.Undos)-1].TurnID, nil
	case gate != nil:
		return gate.TurnID, nil
	case g.Counts.Turns == 0:
		return "", refuse(g, CodeNoTurn, "goal %s has had no turn yet", g.ID)
	default:
		return state.TurnID(g.ID, g.Counts.Turns), nil
	}
}

// UndoTurn records that an ended turn's changes were taken out of the directory, or put back.
type UndoTurn struct {
	TurnID string
	events.TurnUndone
	// Completed is set when the turn had completed its todo.
	Completed bool
	// Violations are those of the turn. A redo brings them back, and with them their gate.
	Violations []events.Violation
}

// Work returns what to take back, given Span as the turn's own work, or why that may not be done.
func (c UndoTurn) Work(g *state.Goal) (events.Span, error) {
	span, id := c.Span, c.TurnID
	if last := g.LastUndo(id); last != nil {
		span = last.Span
	}
	undone, kept := g.Undone(id), g.KeptWork(c.TodoID)
	switch {
	case g.Settings.Isolated:
		const why = "goal %s is isolated, so its turns never touched your directory: there is nothing to undo"
		return span, refuse(g, CodeIsolated, why, g.ID)
	case len(g.Turns) > 0:
		return span, underWay(g, &g.Turns[0])
	case undone && !c.Redo:
		return span, refuse(g, CodeUndone, "%s is undone already", id).about(id)
	case !undone && c.Redo:
		return span, refuse(g, CodeNothingToUndo, "%s is not undone, so there is nothing to redo", id)
	case kept != nil && slices.Contains(kept.Turns, id):
		const why = "the edits of %s are put aside already, until %s runs again"
		return span, refuse(g, CodeNothingToUndo, why, id, TodoName(c.TodoID))
	case span.To.IsZero() || span.From == span.To:
		return span, refuse(g, CodeNothingToUndo, "%s changed nothing, so there is nothing to undo", id)
	default:
		return span, nil
	}
}

func (c UndoTurn) decide(d *Draft) error {
	g := d.Goal
	todo := g.Todo(c.TodoID)
	if !c.Redo && c.Completed && todo.Status == state.TodoDone && todo.SupersededBy == "" && !g.Cancelled {
		if err := (ReopenTodo{c.TodoID}).decide(d); err != nil {
			return err
		}
	}
	d.emit(c.TurnID, &c.TurnUndone)
	if !c.Redo {
		d.closeGates("the turn was undone", func(gate state.Gate) bool {
			return gate.Kind == events.GateViolation && gate.TurnID == c.TurnID
		})
	} else if len(c.Violations) > 0 {
		d.openViolationGate(c.TurnID, c.TodoID, c.Violations)
	}
	return nil
}

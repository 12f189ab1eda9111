package state

import (
	"cmp"
	"slices"

	"loopx/events"
)

// Edits is unvalidated work: still in an in-place directory, or kept for the next turn.
type Edits struct {
	events.Span
	// Turns made the edits, oldest first, and are not undone.
	Turns []string
	// Shelved edits have been taken out of the directory.
	Shelved bool
	// Conflicts holds the files that may still have conflict markers.
	Conflicts []string
}

// Undo is what an undo or a redo last did to a turn.
type Undo struct {
	TurnID string
	events.TurnUndone
}

// LastUndo returns the last undo or redo of a turn, or nil.
func (g *Goal) LastUndo(turnID string) *Undo {
	return Find(g.Undos, func(undo *Undo) bool { return undo.TurnID == turnID })
}

// Undone reports whether a turn's changes are taken back.
func (g *Goal) Undone(turnID string) bool {
	undo := g.LastUndo(turnID)
	return undo != nil && !undo.Redo
}

// Holder returns the live todo whose unvalidated edits are in the in-place directory, or nil.
func (g *Goal) Holder() *Todo {
	if g.Settings.Isolated || g.Cancelled {
		return nil
	}
	return Find(g.Todos, func(todo *Todo) bool { return todo.Edits != nil && todo.Live() && !todo.Edits.Shelved })
}

// KeptWork returns the edits that a todo's next turn must merge in before it starts, or nil.
func (g *Goal) KeptWork(todoID string) *Edits {
	if todo := g.Todo(todoID); todo != nil && todo.Edits != nil && (g.Settings.Isolated || todo.Edits.Shelved) {
		return todo.Edits
	}
	return nil
}

// OpenConflicts adds to fresh the files in which a todo's earlier turns were given conflict markers.
func (g *Goal) OpenConflicts(todoID string, fresh []string) []string {
	if todo := g.Todo(todoID); todo != nil && todo.Edits != nil {
		fresh = slices.Concat(fresh, todo.Edits.Conflicts)
	}
	all := slices.Compact(slices.Sorted(slices.Values(fresh)))
	return all[:min(len(all), events.MaxListed)]
}

// ChangedFiles reports whether the turn, with the todo's unvalidated edits, leaves any change.
func (g *Goal) ChangedFiles(turn *Turn) bool {
	if todo := g.Todo(turn.TodoID); todo != nil && todo.Edits != nil {
		return todo.Edits.From.ID != turn.Work.Change.Tree.ID
	}
	return turn.Work.Change.FileCount > 0
}

// keepEdits tracks the work that no validation has passed.
func (g *Goal) keepEdits(turn *Turn, accepted bool) {
	inPlace := !g.Settings.Isolated
	if inPlace {
		left := cmp.Or(turn.Check.Verdict, &events.Verdict{}).Left
		g.Latest = cmp.Or(left, turn.Work.Change.Tree, g.Latest)
	}
	todo := g.Todo(turn.TodoID)
	switch {
	case todo == nil || !turn.Has(events.StepWork):
	case todo.Live() && accepted:
		todo.Worked = todo.Worked || g.ChangedFiles(turn) || len(turn.Work.Result.Decisions) > 0
		todo.Edits = nil
		todo.Merges = ""
	case todo.Live():
		g.addEdits(todo, turn)
	case todo.Status == TodoSuperseded && inPlace:
		heir := Find(g.Todos, func(heir *Todo) bool { return heir.PlanID == todo.SupersededBy && heir.Live() })
		if heir != nil {
			g.addEdits(heir, turn)
		}
	}
	// A pass in place judged the whole directory.
	for accepted && turn.Purpose != events.Planning && g.Holder() != nil {
		holder := g.Holder()
		holder.Edits = nil
		holder.Worked = true
	}
}

func (g *Goal) addEdits(todo *Todo, turn *Turn) {
	change := turn.Work.Change
	if change.Tree.IsZero() || change.FileCount == 0 && todo.Edits == nil {
		return
	}
	edits := Edits{Span: turn.Span(), Conflicts: turn.Work.Conflicts}
	if earlier := todo.Edits; earlier != nil {
		edits.Turns = earlier.Turns
		if !g.Settings.Isolated && !earlier.Shelved {
			edits.From = earlier.From
		}
	}
	if change.FileCount > 0 {
		edits.Turns = append(slices.Clip(edits.Turns), turn.ID)
	}
	todo.Edits = &edits
	if edits.From.ID == edits.To.ID && todo.Merges == "" {
		todo.Edits = nil
	}
}

func (g *Goal) shelve(data *events.EditsShelved) error {
	todo := g.Todo(data.TodoID)
	if todo == nil || todo.Edits == nil {
		return EditsHeld
	}
	todo.Edits = new(*todo.Edits)
	todo.Edits.Shelved = true
	return nil
}

func (g *Goal) undo(turnID string, data *events.TurnUndone) {
	g.Latest = data.Span.To
	g.Undos = append(without(g.Undos, func(undo Undo) bool { return undo.TurnID == turnID }), Undo{turnID, *data})
	todo := g.Todo(data.TodoID)
	switch {
	case !todo.Live():
	case todo.Edits == nil && data.Redo:
		todo.Edits = &Edits{Span: data.Span, Turns: []string{turnID}}
	case todo.Edits == nil:
		todo.Worked = false
	case !todo.Edits.Shelved:
		edits := *todo.Edits
		edits.To = data.Span.To
		edits.Turns = without(edits.Turns, func(id string) bool { return id == turnID })
		if data.Redo {
			edits.Turns = append(edits.Turns, turnID)
		}
		todo.Edits = &edits
		if len(edits.Turns) == 0 {
			todo.Edits = nil
		}
	}
}

package state

import (
	"cmp"

	"loopx/events"
)

// In schema 1, a goal that was not isolated worked in the person's directory itself, and its unvalidated
// edits lay there. This file is what the events of such a goal did.

// InPlace reports whether the goal is not isolated, and has never taken its directory in.
func (g *Goal) InPlace() bool { return !g.Settings.Isolated && g.Directory.Tree.IsZero() }

// inDirectory reports whether a todo's unvalidated edits lie in the directory.
func (g *Goal) inDirectory(todo *Todo) bool {
	return g.InPlace() && todo.Edits != nil && !todo.Edits.Shelved
}

// endInPlace notes how a turn left the directory.
func (g *Goal) endInPlace(turn *Turn, accepted bool) {
	left := cmp.Or(turn.Check.Verdict, &events.Verdict{}).Left
	g.Latest = cmp.Or(left, turn.Work.Change.Tree, g.Latest)
	if todo := g.Todo(turn.TodoID); todo != nil && todo.Status == TodoSuperseded && turn.Has(events.StepWork) {
		heir := Find(g.Todos, func(heir *Todo) bool { return heir.PlanID == todo.SupersededBy && heir.Live() })
		if heir != nil {
			g.addEdits(heir, turn)
		}
	}
	// A pass judged the whole directory.
	if accepted && turn.Purpose != events.Planning && !g.Cancelled {
		g.adoptEdits()
	}
}

// leavePlace ends the work in place. What lies in the directory is part of the head from then on.
func (g *Goal) leavePlace() {
	if g.InPlace() {
		g.adoptEdits()
		g.Latest = events.Tree{}
	}
}

func (g *Goal) adoptEdits() {
	for i := range g.Todos {
		if todo := &g.Todos[i]; g.inDirectory(todo) {
			todo.Edits = nil
			todo.Worked = true
		}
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

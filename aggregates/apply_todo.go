package aggregates

import (
	"errors"

	"loopx/events"
)

var errNotLive = errors.New("the todo is not open")

func (g *Goal) applyTodoAdded(data *events.TodoAdded) error {
	if g.Todo(data.TodoID) != nil {
		return errors.New("the todo exists already")
	}
	if err := g.checkOrder(data.TodoSpec); err != nil {
		return err
	}
	todo := Todo{TodoSpec: data.TodoSpec, Status: TodoOpen}
	if data.FromFile {
		todo.Declared = &data.TodoSpec
	}
	if data.Sync != nil {
		todo.Edits, todo.Merges = &Edits{Span: data.Sync.Incoming}, data.Sync.Commit
	}
	g.addTodo(todo)
	return nil
}

func (g *Goal) applyTodoEdited(data *events.TodoEdited) error {
	todo := g.Todo(data.TodoID)
	if todo == nil || !todo.Live() {
		return errNotLive
	}
	if err := g.checkOrder(data.TodoSpec); err != nil {
		return err
	}
	todo.TodoSpec = data.TodoSpec
	if data.FromFile {
		todo.Declared = &data.TodoSpec
	}
	return nil
}

func (g *Goal) applyTodoCancelled(data *events.TodoCancelled) error {
	todo := g.Todo(data.TodoID)
	if todo == nil || !todo.Live() {
		return errNotLive
	}
	if data.FromFile {
		todo.Declared = nil
	}
	todo.close(TodoCancelled)
	return nil
}

func (g *Goal) applyTodoReopened(data *events.TodoReopened) error {
	todo := g.Todo(data.TodoID)
	if todo == nil || todo.Live() || todo.SupersededBy != "" {
		return errors.New("only a completed or cancelled todo can be reopened")
	}
	todo.Status = TodoOpen
	return nil
}

// close drops what only a live todo needs, which keeps the state of a long goal small.
func (t *Todo) close(status TodoStatus) {
	t.Status, t.Track, t.Edits, t.Merges, t.Worked = status, Track{}, nil, "", false
}

func (g *Goal) applyShelved(data *events.EditsShelved) error {
	todo := g.Todo(data.TodoID)
	if todo == nil || todo.Edits == nil {
		return errors.New("the todo has no unvalidated edits")
	}
	todo.changeEdits(func(edits *Edits) { edits.Shelved = true })
	return nil
}

// changeEdits leaves the old value to the clones that share it.
func (t *Todo) changeEdits(change func(*Edits)) {
	edits := *t.Edits
	change(&edits)
	t.Edits = &edits
}

func (g *Goal) applyUndone(turnID string, data *events.TurnUndone) {
	g.Latest = data.Span.To
	g.Undos = append(without(g.Undos, func(undo Undo) bool { return undo.TurnID == turnID }), Undo{turnID, *data})
	todo := g.Todo(data.TodoID)
	if todo == nil || !todo.Live() {
		return
	}
	switch {
	case todo.Edits == nil && data.Redo:
		todo.Edits = &Edits{Span: data.Span, Turns: []string{turnID}}
	case todo.Edits == nil:
		todo.Worked = false
	case !todo.Edits.Shelved:
		todo.changeEdits(func(edits *Edits) {
			edits.To, edits.Turns = data.Span.To, without(edits.Turns, func(id string) bool { return id == turnID })
			if data.Redo {
				edits.Turns = append(edits.Turns, turnID)
			}
		})
		if len(todo.Edits.Turns) == 0 {
			todo.Edits = nil
		}
	}
}

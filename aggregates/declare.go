package aggregates

import (
	"loopx/aggregates/state"
	"loopx/events"
)

// DeclareTodos brings the goal in line with the todos of its file. Only what changed in the file
// counts, so what people and plans did meanwhile stays. A refusal is a TodoError.
type DeclareTodos []events.TodoSpec

func (c DeclareTodos) decide(d *Draft) error {
	ordered, err := DependencyOrder(c)
	if err != nil {
		return err
	}
	declared := make(map[string]bool, len(c))
	for _, spec := range ordered {
		declared[spec.TodoID] = true
		if err := d.declare(spec); err != nil {
			return &TodoError{spec.TodoID, err}
		}
	}
	for _, todo := range d.Goal.Todos {
		if todo.Declared == nil || !todo.Live() || declared[todo.TodoID] || d.Goal.Listed(todo.TodoID) {
			continue
		}
		if err := (CancelTodo{TodoID: todo.TodoID, FromFile: true}).decide(d); err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) declare(spec events.TodoSpec) error {
	spec, err := cleanSpec(spec)
	if err != nil {
		return err
	}
	todo := d.Goal.Todo(spec.TodoID)
	if todo == nil {
		return AddTodo{TodoSpec: spec, FromFile: true}.decide(d)
	}
	if todo.Declared != nil && sameSpec(*todo.Declared, spec) {
		return nil
	}
	// A completed todo that now asks for something else is not complete.
	if todo.Status == state.TodoDone && todo.SameTask(spec) {
		return nil
	}
	if err := (ReopenTodo{spec.TodoID}).decide(d); err != nil {
		return err
	}
	return EditTodo{TodoSpec: spec, FromFile: true}.decide(d)
}

package aggregates

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"loopx/events"
)

// maxTodos bounds a goal's todos, closed ones included.
const maxTodos = 10_000

// AddTodo adds a todo. An empty id or priority is filled in.
type AddTodo events.TodoAdded

func (c AddTodo) decide(d *Decision) (err error) {
	g := d.Goal
	if len(g.Todos) >= maxTodos {
		return fmt.Errorf("goal %s has %d todos, the most allowed: split the work over several goals", g.ID, maxTodos)
	}
	if c.TodoID, err = g.newID("todo", c.TodoID, len(g.Todos)); err != nil {
		return err
	}
	if c.TodoSpec, err = cleanSpec(c.TodoSpec); err != nil {
		return err
	}
	if err := cmp.Or(g.checkOrder(c.TodoSpec), d.takeNewWork()); err != nil {
		return err
	}
	d.emit("", new(events.TodoAdded(c)))
	return nil
}

// EditTodo replaces what a live todo asks for.
type EditTodo events.TodoEdited

func (c EditTodo) decide(d *Decision) error {
	todo, err := d.Goal.LiveTodo(c.TodoID)
	if err != nil {
		return err
	}
	if c.TodoSpec, err = cleanSpec(c.TodoSpec); err != nil {
		return err
	}
	if err := d.Goal.checkOrder(c.TodoSpec); err != nil {
		return err
	}
	if c.FromFile || !sameSpec(todo.TodoSpec, c.TodoSpec) {
		d.emit("", new(events.TodoEdited(c)))
	}
	return nil
}

// CancelTodo closes a todo that is no longer wanted. Those that came after it no longer wait.
type CancelTodo events.TodoCancelled

func (c CancelTodo) decide(d *Decision) error {
	if todo := d.Goal.Todo(c.TodoID); todo != nil && todo.Status == TodoCancelled {
		return nil
	}
	if _, err := d.Goal.LiveTodo(c.TodoID); err != nil {
		return err
	}
	if turn := d.Goal.TurnOn(c.TodoID); turn != nil {
		d.cancel(*turn)
	}
	d.emit("", new(events.TodoCancelled(c)))
	d.closeGatesOn(c.TodoID)
	return nil
}

// ReopenTodo makes a completed or cancelled todo live again.
type ReopenTodo struct{ TodoID string }

func (c ReopenTodo) decide(d *Decision) error {
	todo, err := d.Goal.KnownTodo(c.TodoID)
	if err != nil || todo.Live() {
		return err
	}
	if todo.SupersededBy != "" {
		return fmt.Errorf("todo %s was superseded by %s and stays so: add a new one with `%s`", c.TodoID, todo.SupersededBy, d.Goal.Command("todo add"))
	}
	err = d.takeNewWork()
	d.emit("", &events.TodoReopened{TodoID: c.TodoID})
	return err
}

// DeclareTodos brings the goal in line with the todos of its file. Only what changed in the file
// counts, so what people and plans did meanwhile stays. A refusal is a TodoError.
type DeclareTodos []events.TodoSpec

func (c DeclareTodos) decide(d *Decision) error {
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
		if todo.Declared != nil && todo.Live() && !declared[todo.TodoID] {
			if err := (CancelTodo{TodoID: todo.TodoID, FromFile: true}).decide(d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Decision) declare(spec events.TodoSpec) error {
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
	if todo.Status == TodoDone && todo.Text == spec.Text && todo.Accept == spec.Accept {
		return nil
	}
	if err := (ReopenTodo{spec.TodoID}).decide(d); err != nil {
		return err
	}
	return EditTodo{TodoSpec: spec, FromFile: true}.decide(d)
}

// ShelveEdits records that the edits of the todo named by ToShelve have left the directory.
type ShelveEdits struct{ TodoID string }

func (c ShelveEdits) decide(d *Decision) error {
	d.emit("", &events.EditsShelved{TodoID: c.TodoID})
	return nil
}

// KnownTodo returns the todo with this id, or an error for a person.
func (g *Goal) KnownTodo(id string) (*Todo, error) {
	if todo := g.Todo(id); todo != nil {
		return todo, nil
	}
	return nil, fmt.Errorf("goal %s has no todo %.80q: `%s` shows them", g.ID, id, g.Command("todo list"))
}

// LiveTodo is KnownTodo for a todo that must still be open.
func (g *Goal) LiveTodo(id string) (*Todo, error) {
	todo, err := g.KnownTodo(id)
	if err == nil && !todo.Live() {
		return nil, fmt.Errorf("todo %s is %s: `%s` makes it live again", id, todo.Status, g.Command("todo reopen "+id))
	}
	return todo, err
}

func cleanSpec(spec events.TodoSpec) (_ events.TodoSpec, err error) {
	spec.Priority = cmp.Or(events.Priority(strings.ToUpper(string(spec.Priority))), events.DefaultPriority)
	if !slices.Contains(events.Priorities, spec.Priority) {
		return spec, fmt.Errorf("priority %.20q is unknown: use P0 (first) to P4", spec.Priority)
	}
	spec.After = slices.Compact(slices.Sorted(slices.Values(spec.After)))
	spec.Accept = strings.TrimSpace(spec.Accept)
	spec.Text, err = cleanText("the todo's text", spec.Text)
	return spec, err
}

func sameSpec(a, b events.TodoSpec) bool {
	return a.Text == b.Text && a.Priority == b.Priority && a.Accept == b.Accept && slices.Equal(a.After, b.After)
}

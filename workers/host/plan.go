package host

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"loopx/events"
)

// Limits on a plan. One that is over them is sent back, since clipping would change its meaning.
const (
	maxPlannedTodos = 100
	maxPlannedText  = 4000
	maxPlanIDs      = 200
	maxPlanBytes    = 80 << 10
	maxPlanFaults   = 20
)

// forbiddenStems begin the names of fields that would give a command or a scope.
var forbiddenStems = []string{
	"accept", "argv", "check", "cmd", "command", "donewhen", "env", "exec", "protect", "run", "scope",
	"script", "setup", "shell", "unprotect", "validat", "verify", "writescope",
}

// planReader builds a plan, noting each fault in words that the model can act on.
type planReader struct{ events.Plan }

func (p *planReader) fault(format string, args ...any) {
	if len(p.Faults) < maxPlanFaults {
		p.Faults = append(p.Faults, fmt.Sprintf(format, args...))
	}
}

func (o object) plan() *events.Plan {
	var reader planReader
	fields, isObject := field[object](o, "plan")
	switch {
	case !isObject:
		reader.fault(`"plan" must be an object with "reason", "todos" and "supersede"`)
	case fields == nil:
		return nil
	default:
		reader.read(fields)
	}
	return &reader.Plan
}

func (p *planReader) read(fields object) {
	p.refuseAuthority("the plan", fields)
	p.Reason = fields.text("reason", maxAction)
	p.Supersede = p.ids("the plan", fields, "supersede")
	todos, isList := field[[]json.RawMessage](fields, "todos")
	if !isList {
		p.fault(`"todos" must be a list of objects`)
	}
	if len(todos) > maxPlannedTodos {
		p.fault("the plan has %d todos, and the limit is %d: merge some, or plan only the next stage",
			len(todos), maxPlannedTodos)
		return
	}
	size := 0
	for i, raw := range todos {
		todo := p.todo(fmt.Sprintf("todo %d", i+1), raw)
		size += len(todo.TodoID) + len(todo.Text) + sizeOf(todo.After)
		if size > maxPlanBytes {
			p.fault("the todos hold more than %d KB of text: shorten them", maxPlanBytes>>10)
			return
		}
		p.Todos = append(p.Todos, todo)
	}
}

func (p *planReader) todo(where string, raw json.RawMessage) events.PlannedTodo {
	var fields object
	if json.Unmarshal(raw, &fields) != nil {
		p.fault(`%s must be an object with "todo_id", "text", "priority" and "after"`, where)
		return events.PlannedTodo{}
	}
	p.refuseAuthority(where, fields)
	todo := events.PlannedTodo{
		TodoID: cmp.Or(fields.text("todo_id", maxLabel), fields.text("id", maxLabel)),
		Text:   fields.text("text", maxPlannedText+1),
		After:  p.ids(where, fields, "after"),
	}
	if _, isText := field[string](fields, "todo_id"); !isText || todo.TodoID != "" && !events.ValidID(todo.TodoID) {
		p.fault(`"todo_id" of %s must be a string of up to 64 letters, digits, - and _`, where)
	}
	if todo.Text == "" {
		p.fault(`%s needs a "text" that says what to do`, where)
	} else if utf8.RuneCountInString(todo.Text) > maxPlannedText {
		p.fault(`"text" of %s is over %d characters: shorten it, or split the todo`, where, maxPlannedText)
	}
	text, isText := field[string](fields, "priority")
	priority := events.Priority(strings.ToUpper(strings.TrimSpace(text)))
	if slices.Contains(events.Priorities, priority) {
		todo.Priority = priority
	} else if !isText || priority != "" {
		p.fault(`"priority" of %s must be one of "P0" to "P4"`, where)
	}
	return todo
}

func (p *planReader) ids(where string, fields object, name string) []string {
	ids, isList := fields.texts(name)
	invalid := func(id string) bool { return !events.ValidID(id) }
	if !isList || len(ids) > maxPlanIDs || slices.ContainsFunc(ids, invalid) {
		p.fault("%q of %s must be a list of up to %d ids, each of letters, digits, - and _", name, where, maxPlanIDs)
		return nil
	}
	if len(ids) == 0 {
		return nil
	}
	return ids
}

// refuseAuthority faults the fields by which a plan would run a command or widen a scope.
func (p *planReader) refuseAuthority(where string, fields object) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		bare := strings.ReplaceAll(snakeCase(name), "_", "")
		forbidden := slices.ContainsFunc(forbiddenStems, func(stem string) bool { return strings.HasPrefix(bare, stem) }) ||
			strings.Contains(bare, "command") || strings.Contains(bare, "scope")
		if forbidden && !slices.Contains([]string{"null", `""`, "[]", "{}"}, string(fields[name])) {
			p.fault("%s has the field %q, but only a person sets commands, checks and scopes: "+
				`remove it, and say in the todo's "text" what must be true`, where, clip(name, maxLabel))
		}
	}
}

// faultsBefore puts the faults that an adapter found in its model's plan before ours. The adapter
// has dropped the offending fields, so we could not find those faults again.
func (o object) faultsBefore(ours []string) []string {
	plan, _ := field[object](o, "plan")
	theirs, _ := plan.texts("faults")
	var reader planReader
	for _, fault := range slices.Concat(theirs, ours) {
		reader.fault("%s", clip(fault, maxSummary))
	}
	return reader.Faults
}

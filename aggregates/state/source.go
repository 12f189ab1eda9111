package state

import (
	"slices"

	"loopx/events"
)

// Listed reports whether a todo stands for a task of the goal's list or issue.
func (g *Goal) Listed(todoID string) bool {
	return slices.ContainsFunc(g.Reading.Tasks, func(task events.ListedTask) bool { return task.TodoID == todoID })
}

// readSource also puts the listed todos in the list's order, in the places that they hold between them.
func (g *Goal) readSource(data *events.SourceRead) {
	g.Source = data.Source
	g.Reading = data.Reading
	var ordered []Todo
	listed := make(map[string]bool, len(data.Tasks))
	for _, task := range data.Tasks {
		if todo := g.Todo(task.TodoID); todo != nil && !task.Gone && !listed[task.TodoID] {
			listed[task.TodoID] = true
			ordered = append(ordered, *todo)
		}
	}
	for i := range g.Todos {
		if listed[g.Todos[i].TodoID] {
			g.Todos[i] = ordered[0]
			ordered = ordered[1:]
		}
	}
	g.Reindex()
}

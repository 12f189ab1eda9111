package state

import (
	"slices"

	"loopx/events"
)

// KeepsWork reports whether an open todo has work that no check has passed.
func (g *Goal) KeepsWork() bool {
	return slices.ContainsFunc(g.Todos, func(todo Todo) bool {
		return todo.Live() && (todo.Edits != nil || todo.Held != nil)
	})
}

// isolate forgets the directory's trees, which hold files that may not travel.
func (g *Goal) isolate(data *events.GoalIsolated) error {
	if g.Settings.Isolated || data.Commit == "" || data.Head.Pack == "" || data.Origin.Pack == "" {
		return IsolatedOnce
	}
	if len(g.Turns) > 0 || g.KeepsWork() {
		return IsolatedIdle
	}
	g.Settings.Isolated = true
	g.Origin = data.Origin
	g.Head = data.Head
	g.Reference = data.Head
	g.Commit, g.Synced = data.Commit, data.Commit
	g.Baseline, g.Latest = events.Tree{}, events.Tree{}
	g.Directory = events.Directory{}
	g.Obstacle = nil
	for i := range g.Todos {
		todo := &g.Todos[i]
		todo.Landed = events.Span{}
		todo.Edits = nil
		todo.Held = nil
	}
	return nil
}

package aggregates

import (
	"fmt"
	"slices"
	"strings"

	"loopx/events"
)

// TodoStatus says whether a todo is live, and if not, how it was closed.
type TodoStatus string

// The statuses of a todo.
const (
	TodoOpen       TodoStatus = "open"
	TodoDone       TodoStatus = "done"
	TodoCancelled  TodoStatus = "cancelled"
	TodoSuperseded TodoStatus = "superseded"
)

// Todo is one piece of a goal.
type Todo struct {
	events.TodoSpec
	Track
	Status TodoStatus
	// Declared is the todo as the goal file last gave it, so that only edits of the file count.
	Declared *events.TodoSpec `json:",omitempty"`
	// PlanID is the plan that added the todo, and SupersededBy the one that replaced it.
	// A completed todo stays done when it is superseded.
	PlanID       string `json:",omitempty"`
	SupersededBy string `json:",omitempty"`
	// Worked is set once an accepted turn has changed a file or recorded a decision.
	Worked bool `json:",omitempty"`
	// Edits is the work that no validation has passed yet.
	Edits *Edits `json:",omitempty"`
	// Merges is the user's commit that the edits bring in.
	Merges string `json:",omitempty"`
}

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

// Track is what recent turns on a todo, or on planning, mean for the next one.
type Track struct {
	// Stalls counts turns in a row that changed no file and completed nothing.
	Stalls int `json:",omitempty"`
	// Failures counts turns in a row that passed no validation.
	Failures  int         `json:",omitempty"`
	NotBefore events.Time `json:",omitempty"`
	Repair    bool        `json:",omitempty"`
	// History holds the last historyLength turns, oldest first.
	History []PastTurn `json:",omitempty"`
}

const (
	historyLength = 3
	historyFiles  = 20
)

// PastTurn is what the next turn is told about an earlier one.
type PastTurn struct {
	TurnID                      string
	Outcome                     events.Outcome
	Summary, NextAction, Reason string
	// Output is what the check that did not pass printed.
	Output           events.Digest
	Files, Conflicts []string
}

// Live reports whether the todo is still to be done.
func (t *Todo) Live() bool { return t.Status == TodoOpen }

// track returns the record of a todo's turns, or of planning turns when id is empty.
func (g *Goal) track(todoID string) *Track {
	if todo := g.Todo(todoID); todo != nil {
		return &todo.Track
	}
	return &g.Planning
}

// History returns what the last turns on a todo did, or the last planning turns when id is empty.
func (g *Goal) History(todoID string) []PastTurn { return g.track(todoID).History }

// WaitsFor returns the live todos that must close before todo may run.
func (g *Goal) WaitsFor(todo *Todo) []string {
	var live []string
	for _, id := range todo.After {
		if g.Todo(id).Live() {
			live = append(live, id)
		}
	}
	return live
}

// TurnOn returns the open turn or check on a todo, or nil.
func (g *Goal) TurnOn(todoID string) *Turn {
	return find(g.Turns, func(turn *Turn) bool { return turn.TodoID == todoID })
}

// GateOn returns an open gate on a todo, or nil.
func (g *Goal) GateOn(todoID string) *Gate {
	return find(g.Gates, func(gate *Gate) bool { return gate.TodoID == todoID })
}

// ready reports whether nothing but a back-off keeps a turn off todo.
func (g *Goal) ready(todo *Todo) bool {
	return todo.Live() && len(g.WaitsFor(todo)) == 0 && g.TurnOn(todo.TodoID) == nil && g.GateOn(todo.TodoID) == nil
}

// Holder returns the live todo whose unvalidated edits are in the in-place directory, or nil.
func (g *Goal) Holder() *Todo {
	if g.Settings.Isolated || g.Cancelled {
		return nil
	}
	return find(g.Todos, func(todo *Todo) bool { return todo.Edits != nil && todo.Live() && !todo.Edits.Shelved })
}

// ToShelve returns the gated todo whose edits must be put aside before another todo runs, or nil.
func (g *Goal) ToShelve() *Todo {
	if holder := g.Holder(); holder != nil && g.Settings.OnStuck == events.OnStuckShelve && g.GateOn(holder.TodoID) != nil {
		return holder
	}
	return nil
}

// checkOrder refuses dependencies that are unknown or lead in a circle back to spec.
func (g *Goal) checkOrder(spec events.TodoSpec) error {
	for _, id := range spec.After {
		if id != spec.TodoID && g.Todo(id) == nil {
			return fmt.Errorf("todo %s cannot come after %.80q: goal %s has no such todo", spec.TodoID, id, g.ID)
		}
	}
	// Nothing can depend on a todo that does not exist yet.
	if g.Todo(spec.TodoID) == nil && !slices.Contains(spec.After, spec.TodoID) {
		return nil
	}
	if path := g.pathTo(spec.TodoID, spec.After, map[string]bool{}); path != nil {
		return fmt.Errorf("todos would wait for each other in a cycle: %s after %s", spec.TodoID, strings.Join(path, " after "))
	}
	return nil
}

// pathTo returns a chain of dependencies that starts among from and ends at target, or nil.
func (g *Goal) pathTo(target string, from []string, seen map[string]bool) []string {
	for _, id := range from {
		if id == target {
			return []string{id}
		}
		if seen[id] {
			continue
		}
		seen[id] = true
		if path := g.pathTo(target, g.Todo(id).After, seen); path != nil {
			return append([]string{id}, path...)
		}
	}
	return nil
}

// DependencyOrder sorts specs so that each follows those among them that it comes after.
// It refuses a cycle.
func DependencyOrder(specs []events.TodoSpec) ([]events.TodoSpec, error) {
	byID := make(map[string]events.TodoSpec, len(specs))
	for _, spec := range specs {
		byID[spec.TodoID] = spec
	}
	sorted := make([]events.TodoSpec, 0, len(specs))
	placed := map[string]bool{}
	var place func(id string, waiting []string) error
	place = func(id string, waiting []string) error {
		spec, listed := byID[id]
		if !listed || placed[id] {
			return nil
		}
		if at := slices.Index(waiting, id); at >= 0 {
			return &TodoError{id, fmt.Errorf("todos would wait for each other in a cycle: %s after %s", strings.Join(waiting[at:], " after "), id)}
		}
		for _, before := range spec.After {
			if err := place(before, append(waiting, id)); err != nil {
				return err
			}
		}
		placed[id], sorted = true, append(sorted, spec)
		return nil
	}
	for _, spec := range specs {
		if err := place(spec.TodoID, nil); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

// TodoError says which of several todos a command was refused for.
type TodoError struct {
	TodoID string
	Err    error
}

func (e *TodoError) Error() string { return e.Err.Error() }

func (e *TodoError) Unwrap() error { return e.Err }

// Package aggregates holds the rules of a goal. Decide turns a command into events, and Apply folds
// an event into the state. Both are pure: the time and fresh ids are inputs.
package aggregates

import (
	"maps"
	"slices"

	"loopx/events"
)

// Goal is the state of a goal, with its todos. Its size does not depend on the length of its log:
// a turn that has ended leaves only counters and a short history behind.
//
// A Goal that was handed out is never changed. Apply works on a Clone, and replaces nested slices
// and pointers rather than writing through them.
type Goal struct {
	ID        string
	Version   uint64
	LastEvent string
	Created   events.Time
	Updated   events.Time

	Objective string
	Settings  events.Settings
	// Started is set while the fleet on this bus may act on the goal.
	Started   bool
	Paused    bool
	Done      bool
	Cancelled bool

	Todos       []Todo
	Decisions   []RecordedDecision
	Constraints []events.ConstraintAdded
	// Turns holds the turns and checks that have not ended.
	Turns []Turn
	// Gates holds the open gates.
	Gates   []Gate
	Answers []Answer
	// Causes holds the reasons to plan that no plan has answered yet.
	Causes   []events.Cause
	Planning Track
	// IdlePlans counts the plans that nobody asked for since a turn last changed a file. Each plan can
	// bring fresh todos, with fresh breakers, so this is the breaker of the goal as a whole.
	IdlePlans int

	Ledger Ledger
	Outage Outage
	// Cleared is set between a QuotaChecked that allows a turn and that turn's start.
	Cleared bool
	// Refusal is the reason last recorded for not starting a turn.
	Refusal string
	Keys    []Key
	Counts  Counts

	// Origin is the tree before the first turn, and Commit the user's HEAD when the goal was made.
	Origin events.Tree
	Commit string
	// Synced is the user's newest commit that the head includes.
	Synced string
	// Head is the last validated tree.
	Head events.Tree
	// Latest is the in-place directory as a turn or an undo last left it.
	Latest events.Tree
	// Undos holds the last undo or redo of each turn that had one.
	Undos []Undo

	// positions finds a todo by id. Clones share it until one of them adds a todo.
	positions     map[string]int
	ownsPositions bool
}

// Counts holds how many of each thing the goal ever had. The next id follows from it.
type Counts struct{ Turns, Checks, Gates, Plans int }

// Key ties a --turn-instance-id to the turn that it started.
type Key struct {
	Name string
	Turn int
}

// Undo is what `turn undo` last did to a turn.
type Undo struct {
	TurnID string
	events.TurnUndone
}

// LastUndo returns the last undo or redo of a turn, or nil.
func (g *Goal) LastUndo(turnID string) *Undo {
	return find(g.Undos, func(undo *Undo) bool { return undo.TurnID == turnID })
}

// Undone reports whether a turn's changes are taken back.
func (g *Goal) Undone(turnID string) bool {
	undo := g.LastUndo(turnID)
	return undo != nil && !undo.Redo
}

// Outage is a run of turns that all used up the provider's retries.
type Outage struct {
	Since, Until events.Time
	Turns        int
}

// Exists reports whether the goal has been created.
func (g *Goal) Exists() bool { return g.Created != 0 }

// Finished reports whether the goal is done or cancelled.
func (g *Goal) Finished() bool { return g.Done || g.Cancelled }

// Clone returns a copy that Apply may change.
func (g *Goal) Clone() *Goal {
	clone := *g
	clone.Todos, clone.Turns = slices.Clone(g.Todos), slices.Clone(g.Turns)
	clone.Decisions, clone.Constraints = slices.Clip(g.Decisions), slices.Clip(g.Constraints)
	clone.Keys, clone.Ledger.Debits = slices.Clip(g.Keys), slices.Clip(g.Ledger.Debits)
	clone.ownsPositions = false
	return &clone
}

// Reindex rebuilds what a snapshot leaves out. It must follow decoding.
func (g *Goal) Reindex() {
	g.positions, g.ownsPositions = make(map[string]int, len(g.Todos)), true
	for i := range g.Todos {
		g.positions[g.Todos[i].TodoID] = i
	}
}

// Todo returns the todo with this id, or nil.
func (g *Goal) Todo(id string) *Todo {
	if i, found := g.positions[id]; found {
		return &g.Todos[i]
	}
	return nil
}

func (g *Goal) addTodo(todo Todo) {
	if !g.ownsPositions {
		shared := g.positions
		g.positions, g.ownsPositions = make(map[string]int, len(shared)+1), true
		maps.Copy(g.positions, shared)
	}
	g.positions[todo.TodoID] = len(g.Todos)
	g.Todos = append(g.Todos, todo)
}

// Turn returns the open turn or check with this id, or nil.
func (g *Goal) Turn(id string) *Turn {
	return find(g.Turns, func(turn *Turn) bool { return turn.ID == id })
}

// Gate returns the open gate with this id, or nil.
func (g *Goal) Gate(id string) *Gate {
	return find(g.Gates, func(gate *Gate) bool { return gate.GateID == id })
}

// Decision returns the decision with this id, or nil.
func (g *Goal) Decision(id string) *RecordedDecision {
	return find(g.Decisions, func(decision *RecordedDecision) bool { return decision.ID == id })
}

// TurnByKey returns the id of the turn that a --turn-instance-id started, or "".
func (g *Goal) TurnByKey(name string) string {
	if key := find(g.Keys, func(key *Key) bool { return key.Name == name }); key != nil {
		return TurnID(g.ID, key.Turn)
	}
	return ""
}

// Progress counts the completed todos, and those together with the live ones.
func (g *Goal) Progress() (done, total int) {
	for i := range g.Todos {
		switch g.Todos[i].Status {
		case TodoDone:
			done++
			total++
		case TodoOpen:
			total++
		}
	}
	return done, total
}

// workFinished reports whether only the goal's own check can stand between it and done.
func (g *Goal) workFinished() bool {
	done, total := g.Progress()
	return done > 0 && done == total && len(g.Causes) == 0 && len(g.Gates) == 0
}

// Accepts returns the --accept checks of all todos.
func (g *Goal) Accepts() []string {
	var accepts []string
	for i := range g.Todos {
		if accept := g.Todos[i].Accept; accept != "" {
			accepts = append(accepts, accept)
		}
	}
	return accepts
}

// Queue returns the queue of the goal's turns when they run with runner.
func (g *Goal) Queue(runner events.Runner) string { return queueFor(g.Settings, runner) }

func queueFor(settings events.Settings, runner events.Runner) string {
	if settings.Isolated {
		return events.FleetQueue(runner.Host.Kind, settings.Queue)
	}
	return runner.Place
}

func find[T any](items []T, match func(*T) bool) *T {
	for i := range items {
		if match(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

// without returns a copy of items that leaves out the matching ones.
func without[T any](items []T, match func(T) bool) []T {
	if kept := slices.DeleteFunc(slices.Clone(items), match); len(kept) > 0 {
		return kept
	}
	return nil
}

// keepLast returns a copy of items with item added and at most limit left.
func keepLast[T any](items []T, item T, limit int) []T {
	return append(slices.Clip(items[max(0, len(items)+1-limit):]), item)
}

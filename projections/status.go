// Package projections holds the read models behind queries. Each is rebuilt from the log, and
// the command line, the page and the MCP tools share them.
package projections

import (
	"loopx/aggregates"
	"loopx/events"
)

// Summary is a goal in one row.
type Summary struct {
	GoalID    string `json:"goal_id"`
	Objective string `json:"objective"`
	aggregates.Assessment
	Version    uint64           `json:"version"`
	TodosDone  int              `json:"todos_done"`
	TodosTotal int              `json:"todos_total"`
	Quota      aggregates.Quota `json:"quota"`
	Gates      []Gate           `json:"gates"`
	Running    []OpenTurn       `json:"running"`
	Project    string           `json:"project"`
	Isolated   bool             `json:"isolated"`
	// Queue is where the goal's turns wait, and Started whether the fleet may take them.
	Queue     string      `json:"queue"`
	Started   bool        `json:"started"`
	CreatedAt events.Time `json:"created_at"`
	UpdatedAt events.Time `json:"updated_at"`
}

// Status is the whole state of a goal.
type Status struct {
	Summary
	Todos       []Todo                   `json:"todos"`
	Decisions   []Decision               `json:"decisions"`
	Constraints []events.ConstraintAdded `json:"constraints"`
	Settings    events.Settings          `json:"settings"`
	Head        events.Tree              `json:"head,omitzero"`
}

// Gate is an open gate with the command that deals with it.
type Gate struct {
	GoalID string `json:"goal_id"`
	aggregates.Gate
	NextCommand string `json:"next_command"`
}

// OpenTurn is a turn or a check that is under way.
type OpenTurn struct {
	TurnID  string           `json:"turn_id"`
	Purpose events.Purpose   `json:"purpose"`
	TodoID  string           `json:"todo_id,omitempty"`
	Phase   aggregates.Phase `json:"phase"`
	Attempt int              `json:"attempt"`
	// Queue is where the turn waits. It stays when the goal's changes.
	Queue string `json:"queue"`
	// Unclaimed is set while the turn waits for a worker or a validator to take it.
	Unclaimed bool `json:"unclaimed"`
	// Owner is the `run` or `run-once` process that started the turn. Absent means the fleet.
	Owner     string      `json:"owner,omitempty"`
	Worker    string      `json:"worker,omitempty"`
	StartedAt events.Time `json:"started_at"`
}

// Activity says what an open todo is doing.
type Activity string

// The activities of an open todo.
const (
	Ready   Activity = "ready"
	Running Activity = "running"
	Gated   Activity = "gated"
	Blocked Activity = "blocked"
)

// Todo is a todo as people see it.
type Todo struct {
	events.TodoSpec
	Status   aggregates.TodoStatus `json:"status"`
	Activity Activity              `json:"activity,omitempty"`
	// WaitsFor holds those of After that are still open.
	WaitsFor     []string `json:"waits_for,omitempty"`
	PlanID       string   `json:"plan_id,omitempty"`
	SupersededBy string   `json:"superseded_by,omitempty"`
	Shelved      bool     `json:"shelved,omitempty"`
}

// DecisionStatus says whether a decision still binds.
type DecisionStatus string

// The statuses of a decision.
const (
	Active     DecisionStatus = "active"
	Superseded DecisionStatus = "superseded"
)

// Decision is a decision without its evidence.
type Decision struct {
	DecisionID   string         `json:"decision_id"`
	Text         string         `json:"text"`
	Status       DecisionStatus `json:"status"`
	TurnID       string         `json:"turn_id,omitempty"`
	SupersededBy string         `json:"superseded_by,omitempty"`
}

// SummaryOf returns the row of a goal as it stands at now.
func SummaryOf(g *aggregates.Goal, now events.Time) Summary {
	s := Summary{
		GoalID: g.ID, Objective: g.Objective, Assessment: g.Assess(now), Version: g.Version, Quota: g.Quota(now),
		Project: g.Settings.Runner.Project, Isolated: g.Settings.Isolated, Queue: g.Queue(g.Settings.Runner),
		Started: g.Started, CreatedAt: g.Created, UpdatedAt: g.Updated,
		Gates: each(g.Gates, func(gate *aggregates.Gate) Gate { return Gate{g.ID, *gate, gate.NextCommand()} }),
		Running: each(g.Turns, func(t *aggregates.Turn) OpenTurn {
			unclaimed := t.Phase == aggregates.Queued || t.Phase == aggregates.Validating && t.Validation == 0 && g.Settings.Isolated
			return OpenTurn{t.ID, t.Purpose, t.TodoID, t.Phase, t.Attempt, t.Queue, unclaimed, t.Owner, t.Worker, t.Started}
		}),
	}
	s.TodosDone, s.TodosTotal = g.Progress()
	return s
}

// StatusOf returns the state of a goal as it stands at now.
func StatusOf(g *aggregates.Goal, now events.Time) Status {
	return Status{
		Summary: SummaryOf(g, now), Settings: g.Settings, Head: g.Head,
		Todos:       each(g.Todos, func(todo *aggregates.Todo) Todo { return TodoOf(g, todo) }),
		Decisions:   each(g.Decisions, decisionOf),
		Constraints: append([]events.ConstraintAdded{}, g.Constraints...),
	}
}

// TodoOf returns one of g's todos as people see it.
func TodoOf(g *aggregates.Goal, todo *aggregates.Todo) Todo {
	view := Todo{TodoSpec: todo.TodoSpec, Status: todo.Status, PlanID: todo.PlanID, SupersededBy: todo.SupersededBy}
	if !todo.Live() {
		return view
	}
	view.WaitsFor, view.Shelved = g.WaitsFor(todo), todo.Edits != nil && todo.Edits.Shelved
	switch {
	case g.TurnOn(todo.TodoID) != nil:
		view.Activity = Running
	case g.GateOn(todo.TodoID) != nil:
		view.Activity = Gated
	case len(view.WaitsFor) > 0:
		view.Activity = Blocked
	default:
		view.Activity = Ready
	}
	return view
}

func decisionOf(decision *aggregates.RecordedDecision) Decision {
	view := Decision{decision.ID, decision.Text, Active, decision.TurnID, decision.SupersededBy}
	if decision.SupersededBy != "" {
		view.Status = Superseded
	}
	return view
}

// each maps items to views. The result is never nil, so JSON shows an empty list.
func each[Item, View any](items []Item, view func(*Item) View) []View {
	views := make([]View, len(items))
	for i := range items {
		views[i] = view(&items[i])
	}
	return views
}

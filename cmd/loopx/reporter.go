package main

import (
	"strings"

	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
)

// reporter prints what a command changed in a goal.
type reporter struct {
	out  *output
	conn *connection
}

// changed is the result of a command that changes a goal.
type changed struct {
	GoalID  string           `json:"goal_id"`
	State   events.GoalState `json:"state"`
	Version uint64           `json:"version"`
	// Events is empty if the goal was already as asked.
	Events     []events.Event `json:"events"`
	TodoID     string         `json:"todo_id,omitempty"`
	DecisionID string         `json:"decision_id,omitempty"`
	Protected  []string       `json:"protected,omitempty"`
}

// report prints what a change did. It takes the error too, so that it can wrap the call.
func (r reporter) report(change store.Change, err error) error {
	if err != nil {
		return err
	}
	result := changed{
		GoalID:  change.ID,
		State:   change.Assess(r.conn.store.Time()).State,
		Version: change.Version,
		Events:  append([]events.Event{}, change.Events...),
	}
	showsProtected := false
	for _, e := range change.Events {
		switch data := e.Data.(type) {
		case *events.GoalCreated, *events.GoalConfigured:
			showsProtected = true
		case *events.TodoAdded:
			result.TodoID = data.TodoID
			showsProtected = showsProtected || data.Accept != ""
		case *events.DecisionRecorded:
			result.DecisionID = data.DecisionID
		}
	}
	if showsProtected {
		result.Protected = workers.Protected(change.Goal, workers.TurnRequest{})
	}
	return r.out.print(result, func() {
		for _, e := range change.Events {
			showEvent(r.out.Terminal, change.ID, e)
		}
		if len(change.Events) == 0 {
			r.out.Linef("%s: nothing to change", r.out.In(render.Strong, change.ID))
		}
		if showsProtected {
			showProtected(r.out.Terminal, result.Protected)
		}
	})
}

// reportUnchanged says that the goal was already as asked.
func (r reporter) reportUnchanged(head *store.Head) error {
	return r.report(store.Change{Head: head}, nil)
}

// reportAndGoOn is report for a change after which the person will want the goal to run.
func (r reporter) reportAndGoOn(change store.Change, err error) error {
	if err := r.report(change, err); err != nil {
		return err
	}
	if !r.out.json() && !change.Started && change.Assess(r.conn.store.Time()).ShouldRun {
		r.out.Next(change.Command("run"))
	}
	return nil
}

func showEvent(t *render.Terminal, goalID string, e events.Event) {
	t.Fit(render.Sprintf("%s: %s", t.In(render.Strong, goalID), projections.Describe(e)))
}

func showProtected(t *render.Terminal, paths []string) {
	paths = append(paths, "git's hooks and settings that run programs")
	t.Wrapped(t.In(render.Faint, "protected: "), "  ", strings.Join(paths, ", "))
}

package main

import (
	"context"
	"errors"
	"strings"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
)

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
func (a *app) report(change store.Change, err error) error {
	if err != nil {
		return err
	}
	result := changed{GoalID: change.ID, State: change.Assess(a.Store.Time()).State, Version: change.Version, Events: append([]events.Event{}, change.Events...)}
	showsProtected := false
	for _, e := range change.Events {
		switch data := e.Data.(type) {
		case *events.GoalCreated, *events.GoalConfigured:
			showsProtected = true
		case *events.TodoAdded:
			result.TodoID, showsProtected = data.TodoID, showsProtected || data.Accept != ""
		case *events.DecisionRecorded:
			result.DecisionID = data.DecisionID
		}
	}
	if showsProtected {
		result.Protected = workers.Protected(change.Goal, workers.TurnRequest{})
	}
	return a.print(result, func() {
		for _, e := range change.Events {
			a.out.Fit(render.Sprintf("%s: %s", a.out.In(render.Strong, change.ID), projections.Describe(e)))
		}
		if len(change.Events) == 0 {
			a.out.Linef("%s: nothing to change", a.out.In(render.Strong, change.ID))
		}
		if showsProtected {
			showProtected(a.out, result.Protected)
		}
	})
}

func showProtected(t *render.Terminal, paths []string) {
	t.Wrapped(t.In(render.Faint, "protected: "), "  ", strings.Join(append(paths, "git's hooks and settings that run programs"), ", "))
}

// cancelling appends commands that may cancel turns, and returns once those have ended.
func (a *app) cancelling(ctx context.Context, head *store.Head, commands ...aggregates.Command) error {
	change, err := a.Do(ctx, head.ID, commands...)
	if err == nil && change.HasCancelledTurn() {
		err = a.inSession(ctx, change.Head, func(s *workers.Session, _ *render.Progress) error { return s.AwaitCancelled() })
	}
	return a.report(change, err)
}

// inSession runs the roles for a goal in this process, with their progress on stderr.
func (a *app) inSession(ctx context.Context, head *store.Head, use func(*workers.Session, *render.Progress) error) error {
	progress := render.NewProgress(a.err, a.Store, head)
	defer progress.Close()
	a.OnStep = progress.Step
	session, err := a.Open(ctx, head, progress.Change)
	if err != nil {
		return err
	}
	return errors.Join(use(session, progress), session.Close())
}

// reportAndGoOn is report for a change after which the person will want the goal to run.
func (a *app) reportAndGoOn(change store.Change, err error) error {
	if err := a.report(change, err); err != nil {
		return err
	}
	if !a.json() && !change.Started && change.Assess(a.Store.Time()).ShouldRun {
		a.out.Next(change.Command("run"))
	}
	return nil
}

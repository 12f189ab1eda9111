package aggregates

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"loopx/events"
)

// CreateGoal makes the goal.
type CreateGoal struct {
	events.GoalCreated
	// Plan makes the first turn a planning turn.
	Plan bool
}

// ErrGoalExists marks an attempt to create a goal twice.
var ErrGoalExists = errors.New("already exists")

func (c CreateGoal) decide(d *Decision) (err error) {
	g := d.Goal
	if g.Exists() {
		return fmt.Errorf("goal %s %w: choose another --goal-id, or change it with `%s`", g.ID, ErrGoalExists, g.Command("goal set"))
	}
	c.Objective, err = cleanText("the objective", c.Objective)
	if err = cmp.Or(CheckID("goal", g.ID), err, CheckSettings(c.Settings)); err != nil {
		return err
	}
	d.emit("", &c.GoalCreated)
	if c.Plan {
		d.emit("", &events.PlanRequested{Cause: events.Cause{Kind: events.CauseObjective, Ref: g.ID, Text: "The objective has no todos yet."}})
	}
	return nil
}

// ConfigureGoal replaces the objective and settings. If nothing differs, nothing is recorded.
type ConfigureGoal struct {
	Objective string
	Settings  events.Settings
}

func (c ConfigureGoal) decide(d *Decision) error {
	g := d.Goal
	objective, err := cleanText("the objective", c.Objective)
	sameMode := require(c.Settings.Isolated == g.Settings.Isolated, "isolated", "is fixed when a goal is made: make a new goal")
	if err = cmp.Or(err, sameMode, CheckSettings(c.Settings)); err != nil {
		return err
	}
	changed := differences("", reflect.ValueOf(g.Settings), reflect.ValueOf(c.Settings))
	if objective != g.Objective {
		changed = append(changed, "objective")
	}
	if len(changed) == 0 {
		return nil
	}
	// A finished goal has not passed a check that it did not have.
	newCheck := c.Settings.DoneWhen != "" && c.Settings.DoneWhen != g.Settings.DoneWhen
	d.emit("", &events.GoalConfigured{Objective: objective, Settings: c.Settings, Changed: changed})
	if newCheck {
		return d.takeNewWork()
	}
	return nil
}

// StartGoal hands an isolated goal to the fleet. Turns that a local run left open are abandoned,
// since the fleet was never woken for them.
type StartGoal struct{}

func (StartGoal) decide(d *Decision) error {
	g := d.Goal
	if !g.Settings.Isolated {
		return fmt.Errorf("goal %s works in place, which no fleet can: drive it with `%s`, or make a goal with --isolated", g.ID, g.Command("run"))
	}
	if err := cmp.Or(g.checkNotCancelled(), g.CheckRunnable(g.Settings.Runner, events.Work)); err != nil || g.Started {
		return err
	}
	for _, turn := range slices.Clone(g.Turns) {
		if turn.Phase != Settling {
			d.end(turn, events.Ending{Outcome: events.Abandoned, Reason: "the goal was handed to the fleet"})
		}
	}
	d.emit("", &events.GoalStarted{})
	return nil
}

// PauseGoal stops new turns.
type PauseGoal struct{ Reason string }

func (c PauseGoal) decide(d *Decision) error {
	if !d.Goal.Paused {
		d.emit("", &events.GoalPaused{Reason: c.Reason})
	}
	return d.Goal.checkNotCancelled()
}

// ResumeGoal ends a pause, and any wait for the provider.
type ResumeGoal struct{}

func (ResumeGoal) decide(d *Decision) error {
	if d.Goal.Paused || d.Now < d.Goal.Outage.Until {
		d.emit("", &events.GoalResumed{})
	}
	return d.Goal.checkNotCancelled()
}

// CancelGoal gives the goal up and tells its turns to stop.
type CancelGoal struct{ Reason string }

func (c CancelGoal) decide(d *Decision) error {
	g := d.Goal
	if g.Done {
		return fmt.Errorf("goal %s is done, so there is nothing to cancel", g.ID)
	}
	if g.Cancelled {
		return nil
	}
	for _, turn := range g.Turns {
		d.cancel(turn)
	}
	d.closeGates("the goal was cancelled", func(gate Gate) bool { return gate.Kind != events.GateViolation })
	d.emit("", &events.GoalCancelled{Reason: c.Reason})
	return nil
}

// FinishImport makes a restored goal visible, and inert.
type FinishImport events.GoalImported

func (c FinishImport) decide(d *Decision) error {
	d.emit("", new(events.GoalImported(c)))
	return nil
}

// PurgeBlob records that a blob is removed on purpose.
type PurgeBlob events.BlobPurged

func (c PurgeBlob) decide(d *Decision) error {
	d.emit("", new(events.BlobPurged(c)))
	return nil
}

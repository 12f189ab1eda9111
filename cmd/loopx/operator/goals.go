// Package operator carries out a person's commands where they involve more than one append to the log.
// It holds no rule: those are in package aggregates.
package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/workspace"
)

// Goals makes and changes goals in a person's name.
type Goals struct {
	Node *workers.Node
	// Actor names the person in events.
	Actor string
}

// Do appends a person's commands.
func (o Goals) Do(ctx context.Context, goalID string, commands ...aggregates.Command) (store.Change, error) {
	return o.Node.Store.Do(ctx, goalID, o.Actor, commands...)
}

// Create makes a goal, together with whatever follows in more, all or nothing. An empty id is filled in.
func (o Goals) Create(
	ctx context.Context, goalID string, create aggregates.CreateGoal, more ...aggregates.Command,
) (store.Change, error) {
	goalID = cmp.Or(goalID, aggregates.GoalIDFor(create.Objective, strings.ToLower(rand.Text()[:4])))
	if err := o.takeIn(ctx, goalID, &create.GoalCreated); err != nil {
		return store.Change{}, err
	}
	change, err := o.Do(ctx, goalID, append([]aggregates.Command{create}, more...)...)
	if err != nil {
		return change, err
	}
	return change, o.Node.Machine.KeepDshHome(goalID)
}

// takeIn notes the project's commit and, for an isolated goal, uploads its files.
func (o Goals) takeIn(ctx context.Context, goalID string, created *events.GoalCreated) (err error) {
	runner := created.Settings.Runner
	if !created.Settings.Isolated {
		created.Commit = workspace.HeadCommit(ctx, runner.Project)
		return nil
	}
	// The id names a folder, so it cannot wait for the goal's own check.
	if err := aggregates.CheckID("goal", goalID); err != nil {
		return err
	}
	rules := o.Node.Machine.Rules(goalID)
	rules.Secrets = o.Node.Machine.KnownSecrets(runner)
	created.Head, created.Commit, err = o.Node.Workspaces.Repository(goalID).Import(ctx, runner.Project, rules)
	return err
}

// CreateTask makes a goal whose objective is also its one todo, unless it is to be planned.
func (o Goals) CreateTask(ctx context.Context, goalID string, create aggregates.CreateGoal) (store.Change, error) {
	if create.Plan {
		return o.Create(ctx, goalID, create)
	}
	return o.Create(ctx, goalID, create, aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: create.Objective}})
}

// Edit returns the objective and the settings that a goal is to have.
type Edit func(*state.Goal) (aggregates.ConfigureGoal, error)

// Configure changes a goal by edit. If that moves an in-place goal, its snapshots follow.
func (o Goals) Configure(
	ctx context.Context, goalID string, edit Edit, more ...aggregates.Command,
) (store.Change, error) {
	var before events.Runner
	change, err := o.Node.Store.Decide(ctx, goalID, o.Actor, func(d *aggregates.Draft) error {
		before = d.Goal.Settings.Runner
		configure, err := edit(d.Goal)
		if err != nil {
			return err
		}
		return d.Decide(append([]aggregates.Command{configure}, more...)...)
	})
	if err != nil {
		return change, err
	}
	if now := change.Settings; !now.Isolated && now.Runner.Project != before.Project {
		directory, err := workspace.OpenDirectory(o.Node.Machine.Home, now.Runner.Project)
		if err != nil {
			return change, err
		}
		if err := directory.Inherit(before.Project); err != nil {
			return change, err
		}
	}
	return change, o.Node.Machine.KeepDshHome(goalID)
}

// Start hands a goal to the fleet.
func (o Goals) Start(ctx context.Context, goalID string) (store.Change, error) {
	driven, err := o.Node.Store.Bus.Driven(ctx, goalID)
	if err != nil {
		return store.Change{}, err
	}
	change, err := o.Do(ctx, goalID, aggregates.StartGoal{Driven: driven})
	if err != nil {
		return change, err
	}
	return change, o.Node.Store.Bus.EnsureQueue(ctx, aggregates.Queue(change.Settings))
}

// Resume ends a goal's pause, or else every wait for its provider. Other goals share those,
// so a person who only meant to unpause this one does not end them.
func (o Goals) Resume(ctx context.Context, g *state.Goal) (store.Change, error) {
	if err := aggregates.CheckNotCancelled(g); err != nil {
		return store.Change{}, err
	}
	if g.Paused {
		return o.Do(ctx, g.ID, aggregates.ResumeGoal{})
	}
	coolDowns, err := o.Node.Observer.CoolDowns(ctx, g)
	if err != nil {
		return store.Change{}, err
	}
	// They end first, so that whoever the event wakes finds none.
	for _, cooling := range coolDowns {
		if err := o.Node.Store.Bus.EndCooling(ctx, cooling.Provider); err != nil {
			return store.Change{}, err
		}
	}
	return o.Do(ctx, g.ID, aggregates.ResumeGoal{Cooled: len(coolDowns) > 0})
}

// Answer closes a gate. For a violation it first looks whether the changes are still there.
func (o Goals) Answer(ctx context.Context, head *store.Head, answer events.GateAnswered) (store.Change, error) {
	gate, err := aggregates.OpenGate(head.Goal, answer.GateID)
	if err != nil {
		return store.Change{}, err
	}
	if gate.Kind != events.GateViolation || answer.AcceptChanges {
		return o.Do(ctx, head.ID, aggregates.AnswerGate{GateAnswered: answer})
	}
	turn, held, err := holdFor(ctx, o.Node, head, gate.TurnID)
	if err != nil {
		return store.Change{}, err
	}
	defer held.Release()
	rules := o.Node.Machine.Rules(head.ID)
	rules.Protected = turn.Protected
	rules.Unprotected = head.Settings.Unprotect
	rules.WriteScope = head.Settings.WriteScope
	rules.Secrets = o.Node.Machine.KnownSecrets(head.Settings.Runner)
	standing, err := held.Unrestored(ctx, turn.Span().From, gate.Violations, rules)
	if err != nil {
		return store.Change{}, err
	}
	return o.Do(ctx, head.ID, aggregates.AnswerGate{GateAnswered: answer, Restored: len(standing) == 0})
}

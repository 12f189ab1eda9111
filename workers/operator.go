package workers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/workers/protect"
	"loopx/workers/workspace"
)

// Operator carries out a person's requests where they involve the project's files as well as the log.
type Operator struct {
	*Node
	// Actor names the person in events.
	Actor string
}

// Do appends a person's commands.
func (o Operator) Do(ctx context.Context, goalID string, commands ...aggregates.Command) (store.Change, error) {
	return o.Store.Do(ctx, goalID, o.Actor, commands...)
}

// Create makes a goal, together with whatever follows in more, all or nothing. An empty id is filled in.
func (o Operator) Create(ctx context.Context, goalID string, create aggregates.CreateGoal, more ...aggregates.Command) (store.Change, error) {
	settings := create.Settings
	goalID = cmp.Or(goalID, aggregates.GoalIDFor(create.Objective, randomSuffix(4)))
	if err := cmp.Or(aggregates.CheckID("goal", goalID), aggregates.CheckSettings(settings), CheckShellLines(settings)); err != nil {
		return store.Change{}, err
	}
	create.Commit = workspace.HeadCommit(ctx, settings.Runner.Project)
	if settings.Isolated {
		rules := o.Machine.rules(goalID)
		rules.Secrets = o.Machine.knownSecrets(settings.Runner)
		var err error
		if create.Head, create.Commit, err = o.repository(goalID).Import(ctx, settings.Runner.Project, rules); err != nil {
			return store.Change{}, err
		}
	}
	change, err := o.Do(ctx, goalID, append([]aggregates.Command{create}, more...)...)
	if err != nil {
		return change, err
	}
	return change, o.Machine.KeepDshHome(goalID)
}

// CreateTask makes a goal whose objective is also its one todo, unless it is to be planned.
func (o Operator) CreateTask(ctx context.Context, goalID string, create aggregates.CreateGoal) (store.Change, error) {
	if create.Plan {
		return o.Create(ctx, goalID, create)
	}
	return o.Create(ctx, goalID, create, aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: create.Objective}})
}

// Configure changes a goal's objective and settings to what edit makes of them. If that moves an
// in-place goal, its snapshots follow.
func (o Operator) Configure(ctx context.Context, goalID string, edit func(*aggregates.Goal) (aggregates.ConfigureGoal, error), more ...aggregates.Command) (store.Change, error) {
	var before events.Runner
	change, err := o.Store.Decide(ctx, goalID, o.Actor, func(d *aggregates.Decision) error {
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
		directory, err := workspace.OpenDirectory(o.Machine.Home, now.Runner.Project)
		if err != nil {
			return change, err
		}
		if err := directory.Inherit(before.Project); err != nil {
			return change, err
		}
	}
	return change, o.Machine.KeepDshHome(goalID)
}

// CheckShellLines returns a SettingError for a command that no shell could parse.
func CheckShellLines(s events.Settings) error {
	return cmp.Or(CheckShellLine("validate", s.Runner.Validator.Command.Shell), CheckShellLine("done-when", s.DoneWhen), CheckShellLine("setup", s.Setup))
}

// CheckShellLine is CheckShellLines for the value of one flag.
func CheckShellLine(flag, line string) error {
	if err := protect.CheckShell(line); line != "" && err != nil {
		return &aggregates.SettingError{Flag: flag, Problem: "is wrong: " + err.Error()}
	}
	return nil
}

// Start hands a goal to the fleet, unless a `run` is driving it.
func (o Operator) Start(ctx context.Context, g *aggregates.Goal) (store.Change, error) {
	orphans, err := o.orphans(ctx, g)
	if err != nil {
		return store.Change{}, err
	}
	for i := range g.Turns {
		if turn := &g.Turns[i]; g.Settings.Isolated && !g.Started && turn.Owner != "" && !slices.Contains(orphans, turn) {
			return store.Change{}, fmt.Errorf("%s is running %s: stop that first", turn.Owner, turn.ID)
		}
	}
	change, err := o.Do(ctx, g.ID, aggregates.StartGoal{})
	if err != nil {
		return change, err
	}
	return change, o.Store.Bus.EnsureQueue(ctx, g.Queue(g.Settings.Runner))
}

// Answer closes a gate. A violation closes only if its changes are accepted or are no longer there.
func (o Operator) Answer(ctx context.Context, head *store.Head, answer events.GateAnswered) (store.Change, error) {
	gate, err := head.OpenGate(answer.GateID)
	if err != nil {
		return store.Change{}, err
	}
	command := aggregates.AnswerGate{GateAnswered: answer}
	if gate.Kind == events.GateViolation && !answer.AcceptChanges {
		turn, held, err := o.holdFor(ctx, head, gate.TurnID)
		if err != nil {
			return store.Change{}, err
		}
		defer held.release()
		rules := o.Machine.rules(head.ID)
		rules.Protected, rules.WriteScope, rules.Secrets = turn.Protected, head.Settings.WriteScope, o.Machine.knownSecrets(head.Settings.Runner)
		rules.Unprotected = head.Settings.Unprotect
		standing, err := held.Unrestored(ctx, turn.Span().From, gate.Violations, rules)
		if err != nil {
			return store.Change{}, err
		}
		command.Restored = len(standing) == 0
	}
	return o.Do(ctx, head.ID, command)
}

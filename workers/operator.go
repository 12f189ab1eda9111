package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

// Create makes a goal, together with whatever follows in more, all or nothing.
func (o Operator) Create(ctx context.Context, goalID string, create aggregates.CreateGoal, more ...aggregates.Command) (store.Change, error) {
	settings := create.Settings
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
		standing, err := held.Unrestored(ctx, turn.Span().From, gate.Violations, rules)
		if err != nil {
			return store.Change{}, err
		}
		command.Restored = len(standing) == 0
	}
	return o.Do(ctx, head.ID, command)
}

// GoalsIn returns the goals that were made in dir or, if there are none, in the nearest folder above it.
func (n *Node) GoalsIn(ctx context.Context, dir string) ([]string, error) {
	var here events.Runner
	if err := n.Machine.Locate(&here, dir); err != nil {
		return nil, err
	}
	for dir := here.Project; ; dir = filepath.Dir(dir) {
		goals, err := n.Store.Bus.Goals(ctx, n.Machine.Place(dir))
		if err != nil || len(goals) > 0 || dir == filepath.Dir(dir) {
			return goals, err
		}
		// A repository of its own is a project of its own.
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return nil, nil
		}
	}
}

// FindGoal returns the goal that is meant in dir: its only one, or its only unfinished one.
func (n *Node) FindGoal(ctx context.Context, dir string) (*store.Head, error) {
	ids, err := n.GoalsIn(ctx, dir)
	if err != nil {
		return nil, err
	}
	all, err := n.loadAll(ctx, ids)
	if err != nil {
		return nil, err
	}
	unfinished := slices.DeleteFunc(slices.Clone(all), func(head *store.Head) bool { return head.Done || head.Cancelled })
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("%w in this directory: name one with --goal-id (`loopx goal list`), or make one with `loopx run \"TASK\" --validate CMD`", aggregates.ErrNoGoal)
	case len(all) == 1:
		return all[0], nil
	case len(unfinished) == 1:
		return unfinished[0], nil
	default:
		return nil, fmt.Errorf("%w (%s): name one with --goal-id", ErrSeveralGoals, aggregates.ListSome(ids))
	}
}

// ErrSeveralGoals means that a directory does not tell which goal is meant.
var ErrSeveralGoals = errors.New("this directory has several goals")

// FindTask returns the unfinished goal in dir that has this objective, or nil.
func (n *Node) FindTask(ctx context.Context, runner events.Runner, objective string) (*store.Head, error) {
	ids, err := n.Store.Bus.Goals(ctx, runner.Place)
	if err != nil {
		return nil, err
	}
	heads, err := n.loadAll(ctx, ids)
	for _, head := range heads {
		if head.Objective == objective && !head.Done && !head.Cancelled {
			return head, nil
		}
	}
	return nil, err
}

// loadAll leaves out goals that are half imported.
func (n *Node) loadAll(ctx context.Context, ids []string) (heads []*store.Head, err error) {
	for _, id := range ids {
		head, err := n.Store.Load(ctx, id)
		if err == nil {
			heads = append(heads, head)
		} else if !errors.Is(err, aggregates.ErrNoGoal) {
			return nil, err
		}
	}
	return heads, nil
}

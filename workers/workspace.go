package workers

import (
	"context"

	"loopx/aggregates/state"
	"loopx/events"
	"loopx/workers/workspace"
)

// Workspace is where a goal's files are: the user's directory, or checkouts of the goal's head.
type Workspace interface {
	// Begin returns the base of a new turn, with the todo's kept work, if any, merged in.
	Begin(ctx context.Context, kept *state.Edits, rules workspace.Rules) (workspace.Start, error)
	// Open returns the files for an attempt that starts from base.
	Open(ctx context.Context, base events.Tree) (Files, error)
	// Candidate returns the tree that the validator must judge.
	Candidate(ctx context.Context, turn *state.Turn, rules workspace.Rules) (Candidate, error)
}

// Files is a folder in which a host or a check runs.
type Files interface {
	Path() string
	// Ledger is the file in which the processes started here are noted, or "".
	Ledger() string
	// Prepared says that what --setup made is not the turn's work.
	Prepared(ctx context.Context) error
	// Capture returns what has changed since the folder was opened, and stores the new tree.
	Capture(ctx context.Context, rules workspace.Rules) (workspace.Change, error)
	// Inspect returns only the violations, and the folder as it stands if it is the user's.
	Inspect(ctx context.Context, rules workspace.Rules) (left events.Tree, violations []events.Violation, err error)
	Close() error
}

// Candidate is a tree to judge, or the reason why there is none.
type Candidate struct {
	Tree       events.Tree
	Conflicts  []string
	Violations []events.Violation
}

// Workspaces opens the files of goals.
type Workspaces struct {
	// Open returns the workspace of a goal's turns with a runner.
	Open    func(*state.Goal, events.Runner) (Workspace, error)
	log     *Log
	machine *Machine
}

func newWorkspaces(log *Log, machine *Machine) *Workspaces {
	w := &Workspaces{log: log, machine: machine}
	w.Open = w.open
	return w
}

func (w *Workspaces) open(g *state.Goal, runner events.Runner) (Workspace, error) {
	if g.Settings.Isolated {
		return isolated{w.Repository(g.ID), g}, nil
	}
	directory, err := workspace.OpenDirectory(w.machine.Home, runner.Project)
	return inPlace{Directory: directory, project: runner.Project, node: w.log.ID}, err
}

// Repository returns an isolated goal's trees.
func (w *Workspaces) Repository(goalID string) *workspace.Repository {
	return workspace.OpenRepository(w.machine.Home, goalID, w.log.store.Bus)
}

// rules returns the boundaries of a turn.
func (w *Workspaces) rules(goalID string, turn *state.Turn) workspace.Rules {
	rules := w.machine.Rules(goalID)
	rules.WriteScope = turn.Settings.WriteScope
	rules.Protected = turn.Protected
	rules.Unprotected = turn.Settings.Unprotect
	rules.ReadOnly = turn.Purpose == events.Planning
	return rules
}

// inPlace is the user's directory. Whoever uses it holds its lock.
type inPlace struct {
	*workspace.Directory
	project, node string
	base          events.Tree
}

func (w inPlace) Begin(ctx context.Context, kept *state.Edits, rules workspace.Rules) (workspace.Start, error) {
	if kept != nil {
		return w.Unshelve(ctx, kept.Span, rules)
	}
	base, err := w.Snapshot(ctx, rules)
	return workspace.Start{Base: base}, err
}

func (w inPlace) Open(_ context.Context, base events.Tree) (Files, error) {
	w.base = base
	return w, nil
}

// Candidate looks at the directory again unless this process has held it since the host stopped.
func (w inPlace) Candidate(ctx context.Context, turn *state.Turn, rules workspace.Rules) (Candidate, error) {
	if turn.Purpose.IsCheck() {
		tree, err := w.Snapshot(ctx, rules)
		return Candidate{Tree: tree}, err
	}
	if turn.Work.Worker == w.node {
		return Candidate{Tree: turn.Work.Change.Tree}, nil
	}
	change, err := w.Directory.Capture(ctx, turn.Work.Change.Tree, protectedOnly(rules))
	return Candidate{Tree: change.Tree, Violations: change.Violations}, err
}

func (w inPlace) Path() string                 { return w.project }
func (w inPlace) Ledger() string               { return ledgerOf(w.Directory) }
func (inPlace) Prepared(context.Context) error { return nil }
func (inPlace) Close() error                   { return nil }

func (w inPlace) Capture(ctx context.Context, rules workspace.Rules) (workspace.Change, error) {
	bringBack(w.project)
	return w.Directory.Capture(ctx, w.base, rules)
}

func (w inPlace) Inspect(ctx context.Context, rules workspace.Rules) (events.Tree, []events.Violation, error) {
	change, err := w.Capture(ctx, rules)
	return change.Tree, change.Violations, err
}

// protectedOnly holds a validator to less than a host: it may leave build output anywhere.
func protectedOnly(rules workspace.Rules) workspace.Rules {
	return workspace.Rules{Protected: rules.Protected, Unprotected: rules.Unprotected, Skip: rules.Skip}
}

// isolated is the goal's trees, as the log had them when it was opened.
type isolated struct {
	*workspace.Repository
	goal *state.Goal
}

func (w isolated) Begin(ctx context.Context, kept *state.Edits, _ workspace.Rules) (workspace.Start, error) {
	if kept != nil {
		return w.Merge(ctx, w.goal.Head, kept.Span)
	}
	return workspace.Start{Base: w.goal.Head}, nil
}

func (w isolated) Open(ctx context.Context, base events.Tree) (Files, error) {
	folder, err := w.Checkout(ctx, base)
	return checkout{folder}, err
}

// Candidate merges the turn's work onto the head, and checks its boundaries without trusting the worker.
func (w isolated) Candidate(ctx context.Context, turn *state.Turn, rules workspace.Rules) (Candidate, error) {
	head := w.goal.Head
	if turn.Span().To.IsZero() {
		return Candidate{Tree: head}, nil
	}
	merged, err := w.Merge(ctx, head, turn.Span())
	if err != nil || len(merged.Conflicts) > 0 || turn.Purpose.IsCheck() {
		return Candidate{Tree: merged.Base, Conflicts: merged.Conflicts}, err
	}
	own := events.Span{From: head, To: merged.Base}
	if w.goal.Todo(turn.TodoID).Merges != "" {
		// The user's own commits may change any path.
		own = events.Span{From: turn.Work.Base, To: turn.Work.Change.Tree}
	}
	change, err := w.Diff(ctx, own, rules)
	return Candidate{Tree: merged.Base, Violations: change.Violations}, err
}

type checkout struct{ *workspace.Checkout }

// FilesOf returns a checkout as a folder for checks.
func FilesOf(folder *workspace.Checkout) Files { return checkout{folder} }

func (c checkout) Path() string { return c.Dir }
func (checkout) Ledger() string { return "" }

func (c checkout) Inspect(ctx context.Context, rules workspace.Rules) (events.Tree, []events.Violation, error) {
	violations, err := c.Checkout.Inspect(ctx, rules)
	return events.Tree{}, violations, err
}

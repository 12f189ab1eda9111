package aggregates

import (
	"cmp"
	"time"

	"loopx/events"
)

// Phase says which role a turn waits for.
type Phase string

// The phases of a turn, in order. A retry goes back to Queued, and a check begins at Validating.
const (
	Queued     Phase = "queued"
	Running    Phase = "running"
	Validating Phase = "validating"
	Settling   Phase = "settling"
)

// Turn is a turn or a check that has not ended.
type Turn struct {
	ID      string
	Purpose events.Purpose
	Phase   Phase
	Owner   string
	Queue   string
	Started events.Time
	// LastEvent is what the next role reacts to.
	LastEvent string
	Cancelled bool
	// These are set while the turn is being settled.
	Completed, Debited bool

	// These are fixed at the start: editing the goal or the todo does not reach a running turn.
	events.TodoSpec
	Runner events.Runner
	// Check is the command that must pass: the validator, or --done-when.
	Check      events.Command
	WriteScope []string
	Protected  []string
	Envelope   events.Digest
	MaxTokens  int64
	// Causes is how many of the goal's causes a planning turn was shown.
	Causes int
	Sync   *events.Sync

	// Attempt is the current claim. A report with another number is stale.
	Attempt    int
	Worker     string
	ClaimedAt  events.Time
	RetryAt    events.Time
	LostLeases int
	Base, Onto events.Tree
	Conflicts  []string

	// These add up over all attempts.
	Elapsed time.Duration
	Steps   int
	Tokens  int64

	Change  events.Change
	Result  *events.Result
	Failure *events.Failure

	// Validation is the current validator's claim, as Attempt is the worker's.
	Validation int
	Validator  string
	Verdict    *events.Verdict
}

// Work returns what the turn would add to the goal's head.
func (t *Turn) Work() events.Span {
	if t.Sync != nil {
		return t.Sync.Incoming
	}
	return events.Span{From: cmp.Or(t.Onto, t.Base), To: t.Change.Tree}
}

// Violations returns the boundaries that the host or the validator broke.
func (t *Turn) Violations() []events.Violation { return t.Change.ViolationsWith(t.Verdict) }

// passed reports whether the turn has a verdict that may earn it credit.
func (t *Turn) passed() bool {
	return t.Verdict != nil && t.Verdict.Status == events.Passed && len(t.Violations()) == 0 && !t.Cancelled
}

// left returns the in-place directory as the turn left it.
func (t *Turn) left() events.Tree {
	if t.Verdict != nil {
		return cmp.Or(t.Verdict.Left, t.Change.Tree)
	}
	return t.Change.Tree
}

// staleness says why a passed verdict no longer counts, or "" if it does.
func (g *Goal) staleness(turn *Turn) string {
	if todo := g.Todo(turn.TodoID); todo != nil && !todo.Live() {
		return TodoName(todo.TodoID) + " was " + string(todo.Status) + " meanwhile"
	}
	judgedHead := turn.Purpose != events.Planning && g.Settings.Isolated
	if judgedHead && turn.Verdict.Head.ID != g.Head.ID && turn.Verdict.Tree.ID != g.Head.ID {
		return "the goal's head moved meanwhile"
	}
	return ""
}

// changedFiles reports whether the turn, with the todo's unvalidated edits, leaves any change.
func (g *Goal) changedFiles(turn *Turn) bool {
	if todo := g.Todo(turn.TodoID); todo != nil && todo.Edits != nil {
		return todo.Edits.From.ID != turn.Change.Tree.ID
	}
	return turn.Change.FileCount > 0
}

// ClaimsTodo reports whether the turn is of a kind that can complete its todo.
func (t *Turn) ClaimsTodo() bool {
	return t.Purpose == events.CheckTodo || t.Result != nil && t.Result.Kind == events.ValidatedProgress
}

// completes reports whether a passed turn or check closes its todo.
func (g *Goal) completes(turn *Turn) bool {
	todo := g.Todo(turn.TodoID)
	if todo == nil || todo.Text != turn.Text || todo.Accept != turn.Accept || !turn.ClaimsTodo() {
		return false
	}
	if todo.Accept != "" {
		return turn.Verdict.Accept != nil && turn.Verdict.Accept.Status == events.Passed
	}
	return turn.Purpose == events.CheckTodo || turn.Result.TodoComplete && (todo.Worked || g.changedFiles(turn) || len(turn.Result.Decisions) > 0)
}

// mayJudge reports whether a validator's claim is the current one. In place, the lock stands for it.
func (g *Goal) mayJudge(turn *Turn, claim int) bool {
	return claim == turn.Validation && (claim > 0 || !g.Settings.Isolated)
}

// Judging returns the turn that holds an isolated goal's one validation, or nil.
// It holds it until it is settled, because only then does the head move.
func (g *Goal) Judging() *Turn {
	return find(g.Turns, func(turn *Turn) bool { return turn.Validation > 0 })
}

// HasCancelledTurn reports whether a turn that was told to stop has yet to end.
func (g *Goal) HasCancelledTurn() bool {
	return find(g.Turns, func(turn *Turn) bool { return turn.Cancelled }) != nil
}

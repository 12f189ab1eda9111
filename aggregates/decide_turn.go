package aggregates

import (
	"cmp"
	"errors"
	"fmt"

	"loopx/events"
)

// ErrFenced marks a claim or a report that came too late: the turn has moved on without it.
var ErrFenced = errors.New("the turn has moved on")

// StartTurn passes the quota gate and reserves a slot, or records why it cannot.
// The caller assesses first, because the envelope depends on what would run.
type StartTurn struct {
	Owner      string
	AgentID    string
	InstanceID string
	Runner     *events.Runner
	Protected  []string
	Envelope   events.Digest
}

// NextTurnID returns the id that the next turn will have.
func (g *Goal) NextTurnID() string { return TurnID(g.ID, g.Counts.Turns+1) }

func (c StartTurn) decide(d *Decision) error {
	g := d.Goal
	d.cause = g.LastEvent
	next, quota := g.Assess(d.Now), g.Quota(d.Now)
	checked := &events.QuotaChecked{
		ShouldRun: next.ShouldRun, State: next.State, Reason: next.Reason,
		AllowedSlots: quota.AllowedSlots, SpentSlots: quota.SpentSlots, ReservedSlots: quota.ReservedSlots,
	}
	if !next.ShouldRun {
		if next.Reason != g.Refusal {
			d.emit("", checked)
		}
		return nil
	}
	opening := events.Opening{Purpose: next.Purpose, TodoID: next.TodoID, Owner: c.Owner, Runner: c.Runner, Protected: c.Protected}
	if next.Purpose.IsCheck() {
		return StartCheck{Opening: opening}.decide(d)
	}
	runner := g.runnerFor(opening)
	if err := g.CheckRunnable(runner, next.Purpose); err != nil {
		return err
	}
	if c.InstanceID != "" && g.TurnByKey(c.InstanceID) != "" {
		return fmt.Errorf("--turn-instance-id %s has had its turn: %w", c.InstanceID, ErrFenced)
	}
	id := g.NextTurnID()
	d.emit(id, checked)
	d.emit(id, &events.TurnStarted{
		Opening: opening, AgentID: c.AgentID, InstanceID: c.InstanceID, Envelope: c.Envelope,
		MaxTokens: g.tokensFor(runner, d.Now),
	})
	return nil
}

// tokensFor returns what a turn that starts now may reserve.
func (g *Goal) tokensFor(runner events.Runner, now events.Time) int64 {
	return min(runner.Limits.MaxTokens, g.Quota(now).tokensLeft())
}

func (g *Goal) runnerFor(opening events.Opening) events.Runner {
	return *cmp.Or(opening.Runner, &g.Settings.Runner)
}

// StartCheck asks for a verdict that costs no slot.
type StartCheck events.CheckStarted

func (c StartCheck) decide(d *Decision) error {
	g := d.Goal
	if err := cmp.Or(g.checkNotCancelled(), g.CheckRunnable(g.runnerFor(c.Opening), c.Purpose)); err != nil {
		return err
	}
	if gate := g.ViolationGate(); gate != nil {
		return fmt.Errorf("%s. Deal with that first: %s", gate.Reason, gate.NextCommand())
	}
	if c.Purpose == events.CheckTodo {
		if _, err := g.LiveTodo(c.TodoID); err != nil {
			return err
		}
	}
	if turn := g.inTheWay(c.TodoID); turn != nil {
		return fmt.Errorf("%s is under way: let it end, or stop it with `%s`", turn.ID, g.Command("turn cancel"))
	}
	d.emit(checkID(g.ID, g.Counts.Checks+1), new(events.CheckStarted(c)))
	return nil
}

// inTheWay returns an open turn that shares a check's directory or its todo, or nil.
func (g *Goal) inTheWay(todoID string) *Turn {
	return find(g.Turns, func(turn *Turn) bool { return !g.Settings.Isolated || todoID != "" && turn.TodoID == todoID })
}

// reactTo returns the turn if it is in this phase, and makes its last event the cause of the next.
func (d *Decision) reactTo(turnID string, phase Phase) (*Turn, error) {
	turn := d.Goal.Turn(turnID)
	if turn == nil || turn.Phase != phase {
		return nil, ErrFenced
	}
	d.cause = turn.LastEvent
	return turn, nil
}

// ClaimTurn takes the lease on the next attempt.
type ClaimTurn struct {
	TurnID string
	events.TurnClaimed
}

func (c ClaimTurn) decide(d *Decision) error {
	turn, err := d.reactTo(c.TurnID, Queued)
	if err != nil || c.Attempt != turn.Attempt+1 {
		return ErrFenced
	}
	d.emit(c.TurnID, &c.TurnClaimed)
	return nil
}

// ReportAttempt records how an attempt ended: with Result, or else with Failure.
type ReportAttempt struct {
	TurnID string
	events.Report
	Result  *events.Result
	Failure *events.Failure
}

func (c ReportAttempt) decide(d *Decision) error {
	turn, err := d.reactTo(c.TurnID, Running)
	if err != nil || c.Attempt != turn.Attempt {
		return ErrFenced
	}
	if c.Result != nil && !turn.Cancelled {
		d.emit(c.TurnID, &events.ResultParsed{Report: c.Report, Result: *c.Result})
		return nil
	}
	c.Failure = cmp.Or(c.Failure, &events.Failure{Kind: events.Interrupted})
	failed := &events.TurnFailed{Report: c.Report, Failure: *c.Failure, Retryable: c.Failure.Kind.Retryable()}
	if len(c.Change.Violations) == 0 && !turn.Cancelled {
		failed.RetryAt = turn.retryAt(*c.Failure, d.Now)
	}
	d.emit(c.TurnID, failed)
	return nil
}

// ClaimValidation takes the lease on an isolated goal's one validation.
type ClaimValidation struct {
	TurnID string
	events.ValidationClaimed
}

func (c ClaimValidation) decide(d *Decision) error {
	turn, err := d.reactTo(c.TurnID, Validating)
	if judging := d.Goal.Judging(); err != nil || c.Attempt != turn.Validation+1 || judging != nil && judging != turn {
		return ErrFenced
	}
	d.emit(c.TurnID, &c.ValidationClaimed)
	return nil
}

// KillsValidators reports whether so many validators died on the turn that no other should try.
func (t *Turn) KillsValidators() bool { return t.Validation > maxLostLeases }

// RecordVerdict records the validator's judgement of a turn or a check.
type RecordVerdict struct {
	TurnID string
	events.Verdict
}

func (c RecordVerdict) decide(d *Decision) error {
	turn, err := d.reactTo(c.TurnID, Validating)
	if err != nil || !d.Goal.mayJudge(turn, c.Attempt) {
		return ErrFenced
	}
	if turn.Purpose.IsCheck() {
		d.emit(c.TurnID, &events.Checked{Verdict: c.Verdict})
	} else {
		d.emit(c.TurnID, &events.Validated{Verdict: c.Verdict})
	}
	return nil
}

// CancelTurn tells whoever holds a turn to stop.
type CancelTurn struct{ TurnID string }

func (c CancelTurn) decide(d *Decision) error {
	turn := d.Goal.Turn(c.TurnID)
	if turn == nil {
		return fmt.Errorf("%s is not under way: `%s` shows the turns", c.TurnID, d.Goal.Command("turn list"))
	}
	d.cancel(*turn)
	return nil
}

func (d *Decision) cancel(turn Turn) {
	if !turn.Cancelled {
		d.emit(turn.ID, &events.TurnCancelled{})
	}
}

// UndoTurn records that an ended turn's changes were taken out of the directory, or put back.
type UndoTurn struct {
	TurnID string
	events.TurnUndone
	// Completed is set when the turn had completed its todo.
	Completed bool
	// Violations are those of the turn. A redo brings them back, and with them their gate.
	Violations []events.Violation
}

func (c UndoTurn) decide(d *Decision) error {
	if todo := d.Goal.Todo(c.TodoID); !c.Redo && c.Completed && todo.Status == TodoDone && todo.SupersededBy == "" && !d.Goal.Cancelled {
		if err := (ReopenTodo{c.TodoID}).decide(d); err != nil {
			return err
		}
	}
	d.emit(c.TurnID, &c.TurnUndone)
	if !c.Redo {
		d.closeGates("the turn was undone", func(gate Gate) bool { return gate.Kind == events.GateViolation && gate.TurnID == c.TurnID })
	} else if len(c.Violations) > 0 {
		d.openViolationGate(c.TurnID, c.TodoID, c.Violations)
	}
	return nil
}

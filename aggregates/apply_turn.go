package aggregates

import (
	"cmp"
	"errors"
	"slices"

	"loopx/events"
)

func (g *Goal) applyTurnStarted(e events.Event, data *events.TurnStarted) error {
	todo := g.Todo(data.TodoID)
	switch planning := data.Purpose == events.Planning; {
	case !g.Cleared:
		return errors.New("no turn starts without a quota check that allows it")
	case e.TurnID != g.NextTurnID() || data.Purpose.IsCheck():
		return errors.New("it is not the goal's next turn")
	case g.busy():
		return errors.New("the goal has no room for another turn")
	case planning != (len(g.Causes) > 0) || planning != (todo == nil) || todo != nil && !g.ready(todo):
		return errors.New("its todo or plan is not due")
	}
	if refusal := cmp.Or(g.halted(), g.shortage(e.Time)); refusal != nil {
		return errors.New("no turn starts without quota: " + refusal.Reason)
	}

	if data.MaxTokens < 1 || data.MaxTokens > g.tokensFor(g.runnerFor(data.Opening), e.Time) {
		return errors.New("no turn reserves more tokens than its goal allows")
	}

	turn := g.open(e, data.Opening, Queued)
	turn.Envelope, turn.MaxTokens, turn.Causes = data.Envelope, data.MaxTokens, len(g.Causes)
	g.Cleared, g.Refusal = false, ""
	g.Counts.Turns++
	g.Ledger.Turns++
	if data.InstanceID != "" {
		g.Keys = append(g.Keys, Key{data.InstanceID, g.Counts.Turns})
	}
	return nil
}

func (g *Goal) applyCheckStarted(e events.Event, data *events.CheckStarted) error {
	switch {
	case e.TurnID != checkID(g.ID, g.Counts.Checks+1) || !data.Purpose.IsCheck():
		return errors.New("it is not the goal's next check")
	case (data.Purpose == events.CheckTodo) != (g.Todo(data.TodoID) != nil) || (data.Purpose == events.CheckSync) != (data.Sync != nil):
		return errors.New("it does not say what to check")
	}
	g.open(e, data.Opening, Validating).Sync = data.Sync
	g.Counts.Checks++
	return nil
}

func (g *Goal) open(e events.Event, opening events.Opening, phase Phase) *Turn {
	turn := Turn{
		ID: e.TurnID, Purpose: opening.Purpose, Phase: phase, Owner: opening.Owner, Queue: e.Queue, Started: e.Time,
		LastEvent: e.ID, Runner: g.runnerFor(opening), WriteScope: g.Settings.WriteScope, Protected: opening.Protected,
	}
	if turn.Check = turn.Runner.Validator.Command; opening.Purpose == events.CheckDoneWhen {
		turn.Check = events.Command{Shell: g.Settings.DoneWhen}
	}
	if todo := g.Todo(opening.TodoID); todo != nil {
		turn.TodoSpec = todo.TodoSpec
	}
	g.Turns = append(g.Turns, turn)
	return &g.Turns[len(g.Turns)-1]
}

// applyToTurn folds the events that belong to an open turn.
func (g *Goal) applyToTurn(e events.Event) (err error) {
	turn := g.Turn(e.TurnID)
	if turn == nil {
		return errors.New("its turn is not under way")
	}
	switch data := e.Data.(type) {
	case *events.TurnClaimed:
		err = g.applyClaim(turn, e.Time, data)
	case *events.ResultParsed:
		err = g.applyResult(turn, e.Time, data)
	case *events.TurnFailed:
		err = g.applyFailure(turn, e.Time, data)
	case *events.TurnCancelled:
		// A host or a validator that may be at work reports first.
		turn.Cancelled = true
		if turn.Phase == Queued || turn.Phase == Validating && g.Settings.Isolated {
			turn.Phase = Settling
		}
	case *events.ValidationClaimed:
		err = g.applyValidationClaim(turn, data)
	case *events.Validated:
		err = g.applyVerdict(turn, &data.Verdict, false)
	case *events.Checked:
		err = g.applyVerdict(turn, &data.Verdict, true)
	case *events.HeadMoved:
		err = g.applyHeadMoved(turn, data)
	case *events.TodoCompleted:
		err = g.applyCompletion(turn, data)
	case *events.QuotaDebited:
		err = g.applyDebit(turn, e.Time, data)
	case *events.TurnEnded:
		return g.applyEnding(turn, e.Time, data)
	case *events.CheckEnded:
		return g.applyEnding(turn, e.Time, &events.TurnEnded{Ending: data.Ending})
	}
	if err == nil {
		turn.LastEvent = e.ID
	}
	return err
}

func (g *Goal) applyClaim(turn *Turn, at events.Time, claim *events.TurnClaimed) error {
	if turn.Phase != Queued || claim.Attempt != turn.Attempt+1 {
		return errors.New("it is not the turn's next attempt")
	}
	if turn.Attempt > 0 && claim.Base != turn.Base {
		return errors.New("a retry must keep the turn's base")
	}
	turn.Phase, turn.Attempt, turn.Worker, turn.ClaimedAt = Running, claim.Attempt, claim.Worker, at
	turn.Base, turn.Onto, turn.Conflicts, turn.Failure = claim.Base, claim.Onto, claim.Conflicts, nil
	g.Origin = cmp.Or(g.Origin, claim.Base)
	return nil
}

func (g *Goal) applyReport(turn *Turn, report events.Report) error {
	usage := report.Usage
	if turn.Phase != Running || report.Attempt != turn.Attempt {
		return errors.New("a stale attempt can record nothing")
	}
	if min(usage.InputTokens, usage.CachedTokens, usage.OutputTokens, usage.Tokens()) < 0 {
		return errors.New("usage cannot be negative")
	}
	tokens := usage.Tokens()
	if usage.Unknown {
		tokens = max(tokens, turn.MaxTokens-turn.Tokens)
	}
	g.Ledger.Tokens += tokens
	turn.Tokens += tokens
	turn.Steps += usage.Steps
	turn.Change, turn.Phase = report.Change, Settling
	return nil
}

func (g *Goal) applyResult(turn *Turn, at events.Time, data *events.ResultParsed) error {
	if !slices.Contains(events.ResultKinds, data.Kind) || turn.Cancelled {
		return errors.New("the result kind is unknown, or the turn was cancelled")
	}
	if err := g.applyReport(turn, data.Report); err != nil {
		return err
	}
	turn.Result = &data.Result
	turn.Elapsed += at.Sub(turn.ClaimedAt)
	if data.NeedsVerdict() {
		turn.Phase = Validating
	}
	return nil
}

func (g *Goal) applyFailure(turn *Turn, at events.Time, data *events.TurnFailed) error {
	if data.RetryAt != 0 && len(data.Change.Violations) > 0 {
		return errors.New("a violation ends the turn")
	}
	if err := g.applyReport(turn, data.Report); err != nil {
		return err
	}
	turn.Failure, turn.RetryAt = &data.Failure, data.RetryAt
	if data.Kind == events.LeaseLost {
		// Nobody knows when the host stopped, so this time is not charged.
		turn.LostLeases++
	} else {
		turn.Elapsed += at.Sub(turn.ClaimedAt)
	}
	if data.RetryAt != 0 && !turn.Cancelled {
		turn.Phase = Queued
	}
	return nil
}

func (g *Goal) applyValidationClaim(turn *Turn, claim *events.ValidationClaimed) error {
	if judging := g.Judging(); turn.Phase != Validating || claim.Attempt != turn.Validation+1 || judging != nil && judging != turn {
		return errors.New("a goal's validations run one at a time, each after its result")
	}
	turn.Validation, turn.Validator = claim.Attempt, claim.Validator
	return nil
}

func (g *Goal) applyVerdict(turn *Turn, verdict *events.Verdict, ofCheck bool) error {
	switch {
	case turn.Phase != Validating || ofCheck != turn.Purpose.IsCheck():
		return errors.New("there is nothing to judge")
	case !g.mayJudge(turn, verdict.Attempt):
		return errors.New("a validator without the lease can record nothing")
	case verdict.Status == events.Passed && turn.Purpose != events.Planning && !verdict.Run.Proves(turn.Check),
		verdict.Accept != nil && verdict.Accept.Status == events.Passed && !verdict.Accept.Proves(events.Command{Shell: turn.Accept}):
		return errors.New("a pass needs the person's own check to have exited with 0")
	}
	turn.Verdict, turn.Phase = verdict, Settling
	return nil
}

func (g *Goal) applyHeadMoved(turn *Turn, data *events.HeadMoved) error {
	if !turn.passed() || g.staleness(turn) != "" || data.Tree != turn.Verdict.Tree {
		return errors.New("the head moves only to a tree that passed on top of it")
	}
	g.Head, g.Synced, g.IdlePlans = data.Tree, cmp.Or(data.Merged, g.Synced), 0
	if !g.Settings.Isolated {
		g.Latest = data.Tree
	}
	return nil
}

func (g *Goal) applyCompletion(turn *Turn, data *events.TodoCompleted) error {
	if data.TodoID != turn.TodoID || !turn.passed() || g.staleness(turn) != "" || !g.completes(turn) {
		return errors.New("no todo completes without a passed verdict that earns it")
	}
	g.Todo(data.TodoID).close(TodoDone)
	turn.Completed = true
	return nil
}

func (g *Goal) applyDebit(turn *Turn, at events.Time, data *events.QuotaDebited) error {
	switch {
	case !turn.passed() || !turn.Completed && g.staleness(turn) != "":
		return errors.New("no slot is debited without a passed validation")
	case turn.Debited || turn.Purpose.IsCheck() || data.Slots != 1:
		return errors.New("a turn is debited one slot, once")
	}
	turn.Debited = true
	g.Ledger.debit(max(at, g.Updated))
	return nil
}

package aggregates

import (
	"cmp"
	"fmt"
	"slices"

	"loopx/events"
)

// Settle ends every turn that has nothing left to wait for. Writing back and spending are one
// decision, so neither can happen without the other.
type Settle struct{}

func (Settle) decide(d *Decision) error {
	for _, turn := range slices.Clone(d.Goal.Turns) {
		if turn.Phase != Settling {
			continue
		}
		d.cause = turn.LastEvent
		ending := d.Goal.ending(&turn)
		if ending.Outcome == events.Accepted {
			if err := d.writeBack(&turn); err != nil {
				return err
			}
		}
		d.end(turn, ending)
		if err := d.followUp(&turn, ending); err != nil {
			return err
		}
	}
	return nil
}

// ending judges how a turn ends. The first case that fits decides.
func (g *Goal) ending(turn *Turn) events.Ending {
	end := func(outcome events.Outcome, reason string) events.Ending {
		return events.Ending{Outcome: outcome, Reason: reason}
	}
	switch violations := turn.Violations(); {
	case len(violations) > 0:
		return end(events.Violated, "it "+describeViolations(violations))
	case turn.Cancelled:
		return end(events.Abandoned, "it was cancelled")
	case turn.Failure != nil:
		return end(failureOutcome(turn.Failure.Kind), describeFailure(*turn.Failure))
	case turn.Verdict == nil:
		return end(events.Stopped, "the host said "+string(turn.Result.Kind))
	case turn.Verdict.Status == events.Unavailable:
		return end(events.Blocked, turn.Verdict.Reason)
	case turn.Verdict.Status != events.Passed:
		return end(events.Refused, turn.Verdict.Reason)
	}
	if reason := g.staleness(turn); reason != "" {
		return end(events.Stale, reason)
	}
	if turn.Purpose == events.Planning {
		if err := g.CheckPlan(turn); err != nil {
			return end(events.Stale, "the goal changed meanwhile: "+err.Error())
		}
	}
	if turn.Purpose == events.CheckTodo && !g.completes(turn) {
		return end(events.Refused, g.whyIncomplete(turn))
	}
	return end(events.Accepted, g.whyIncomplete(turn))
}

func failureOutcome(kind events.FailureKind) events.Outcome {
	switch {
	case kind.FromProvider():
		return events.Outage
	case kind == events.AuthFailed || kind == events.QuotaExhausted || kind == events.EnvironmentFault:
		return events.Blocked
	case kind == events.Interrupted:
		return events.Abandoned
	default:
		return events.Failed
	}
}

func describeFailure(failure events.Failure) string {
	if failure.Message == "" {
		return string(failure.Kind)
	}
	return string(failure.Kind) + ": " + failure.Message
}

// whyIncomplete explains a todo that stays open although more was claimed or checked, or returns "".
func (g *Goal) whyIncomplete(turn *Turn) string {
	todo := g.Todo(turn.TodoID)
	switch {
	case todo == nil || g.completes(turn):
		return ""
	case todo.Text != turn.Text || todo.Accept != turn.Accept:
		return "the todo was edited meanwhile, so it stays open"
	case turn.Verdict.Accept != nil:
		return fmt.Sprintf("the todo stays open: its own check `%s` did not pass", todo.Accept)
	case turn.Result != nil && turn.Result.TodoComplete && turn.Result.Kind == events.ValidatedProgress:
		return "the todo stays open: its turns have changed no file and recorded no decision"
	default:
		return ""
	}
}

// writeBack gives an accepted turn its effects, and spends its slot.
func (d *Decision) writeBack(turn *Turn) error {
	g := d.Goal
	completes := g.completes(turn)
	if moved := g.headMove(turn); moved != nil {
		d.emit(turn.ID, moved)
	}
	if turn.Purpose == events.Planning {
		if err := d.adoptPlan(turn); err != nil {
			return err
		}
	}
	if turn.Result != nil {
		d.recordChoices(turn)
	}
	if completes {
		d.emit(turn.ID, &events.TodoCompleted{TodoID: turn.TodoID})
		d.closeGatesOn(turn.TodoID)
	}
	if turn.Purpose == events.CheckDoneWhen && g.passedDoneWhen() {
		d.emit(turn.ID, &events.GoalCompleted{})
	}
	if !turn.Purpose.IsCheck() {
		d.emit(turn.ID, &events.QuotaDebited{Slots: 1, Tokens: turn.Tokens})
	}
	return nil
}

// headMove returns the move of the head that an accepted turn earns, or nil.
func (g *Goal) headMove(turn *Turn) *events.HeadMoved {
	moved := &events.HeadMoved{Tree: turn.Verdict.Tree, Summary: turn.Text}
	if todo := g.Todo(turn.TodoID); todo != nil {
		moved.Merged = todo.Merges
	}
	switch turn.Purpose {
	case events.CheckSync:
		moved.Summary, moved.Merged = fmt.Sprintf("Merge commit %.12s", turn.Sync.Commit), turn.Sync.Commit
		return moved
	case events.Work, events.Repair:
		moved.Summary = cmp.Or(turn.Result.Summary, turn.Text)
		if g.changedFiles(turn) && moved.Tree.ID != g.Head.ID || moved.Merged != "" {
			return moved
		}
	case events.CheckTodo:
		// In place, a person may have finished the work by hand.
		if !g.Settings.Isolated && !g.Origin.IsZero() && moved.Tree.ID != g.Head.ID && g.completes(turn) {
			return moved
		}
	}
	return nil
}

// passedDoneWhen reports whether the goal's own check, as it now stands, has just passed on all its work.
func (g *Goal) passedDoneWhen() bool {
	if len(g.Turns) != 1 || !g.workFinished() {
		return false
	}
	check := &g.Turns[0]
	return check.Purpose == events.CheckDoneWhen && check.passed() && check.Check.Shell == g.Settings.DoneWhen
}

// end releases the turn's reservation, with the back-off that its ending calls for.
func (d *Decision) end(turn Turn, ending events.Ending) {
	if turn.Purpose.IsCheck() {
		d.emit(turn.ID, &events.CheckEnded{Ending: ending})
		return
	}
	ended := &events.TurnEnded{Ending: ending}
	switch {
	case ending.Outcome == events.Outage:
		ended.NotBefore = d.Now.Add(d.Goal.outageWait(&turn))
	case ending.Outcome == events.Stopped && turn.Result.Kind == events.Wait:
		ended.NotBefore = d.Now.Add(doubled(turn.firstWait(firstBackOff), d.Goal.track(turn.TodoID).Failures, longestBackOff))
	}
	d.emit(turn.ID, ended)
}

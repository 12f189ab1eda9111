package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"loopx/events"
)

// tally counts what a fault run's logs hold.
type tally struct{ Events, Turns, Debits, LostLeases, LostValidations, Throttled int }

// auditor checks one goal's raw log. It shares no code with the aggregate, whose rules it doubts.
type auditor struct {
	*tally
	faults []string
	budget events.Budget
	head   events.Tree
	debits []events.Time
	turns  map[string]*auditedTurn
	open   int
	// signatures holds, for each completed todo, the line that its file must have on the branch.
	signatures []string
}

type auditedTurn struct {
	attempt, validation int
	// worker and validator are the actors that hold the lease, or "".
	worker, validator string
	verdict           *events.Validated
	debited, ended    bool
}

// audit returns all that is wrong with the log of a finished goal, and with its pulled signatures.
func audit(log []events.Event, todos int, signatures string, total *tally) []string {
	a := &auditor{tally: total, turns: map[string]*auditedTurn{}}
	var last events.Event
	for _, e := range log {
		a.Events++
		a.need(e.Version == last.Version+1 && e.PrevHash == last.Hash, e, "breaks the chain")
		a.need(
			last.Last || last.Version == 0 || e.Actor == last.Actor && e.Sequence == last.Sequence+1,
			e,
			"interrupts a decision",
		)
		a.goalEvent(e)
		if turn := a.turns[e.TurnID]; turn != nil {
			a.need(!turn.ended, e, "follows its turn's end")
			a.leaseEvent(e, turn)
			a.settlingEvent(e, turn)
		}
		last = e
	}
	a.need(last.Last && last.Type == "GoalCompleted" && a.open == 0, last, "is not the end of a finished goal")
	a.need(
		len(a.debits) == todos && len(a.signatures) == todos,
		last,
		"ends a goal without one debit and one completion a todo",
	)
	slices.Sort(a.signatures)
	a.need(
		slices.Equal(a.signatures, slices.Sorted(strings.SplitSeq(signatures, "\n"))),
		last,
		"ends a goal whose branch holds a stale attempt:\n"+signatures,
	)
	return a.faults
}

func (a *auditor) need(holds bool, e events.Event, otherwise string) {
	if !holds {
		a.faults = append(a.faults, fmt.Sprintf("#%d, %s of %s, %s", e.Version, e.Type, e.TurnID, otherwise))
	}
}

func (a *auditor) goalEvent(e events.Event) {
	switch data := e.Data.(type) {
	case *events.GoalCreated:
		a.budget, a.head = data.Settings.Budget, data.Head
	case *events.QuotaChecked:
		if data.State == events.Throttled {
			a.Throttled++
		}
	case *events.TurnStarted:
		a.need(a.turns[e.TurnID] == nil, e, "starts it again")
		a.turns[e.TurnID] = &auditedTurn{}
		a.open++
		a.Turns++
		a.need(
			a.spent(e.Time)+a.open <= a.budget.AllowedSlots && len(a.turns) <= a.budget.MaxTurns,
			e,
			"overspends the budget",
		)
	}
}

// spent counts the debits in the window that ends at a time.
func (a *auditor) spent(at events.Time) (count int) {
	window := time.Duration(a.budget.WindowHours * float64(time.Hour))
	for _, debit := range a.debits {
		if at.Sub(debit) < window {
			count++
		}
	}
	return count
}

func (a *auditor) leaseEvent(e events.Event, turn *auditedTurn) {
	switch data := e.Data.(type) {
	case *events.TurnClaimed:
		a.need(turn.worker == "" && data.Attempt == turn.attempt+1, e, "is not the next attempt")
		turn.attempt, turn.worker = data.Attempt, e.Actor
	case *events.TurnFailed:
		a.need(
			turn.worker != "" && data.Attempt == turn.attempt && data.Kind == events.LeaseLost,
			e,
			"is stale, or no fault explains it: "+data.Message,
		)
		turn.worker = ""
		a.LostLeases++
	case *events.ResultParsed:
		a.need(e.Actor == turn.worker && data.Attempt == turn.attempt, e, "comes from a stale attempt")
		turn.worker = ""
	case *events.ValidationClaimed:
		a.need(turn.verdict == nil && data.Attempt == turn.validation+1, e, "is not the next validation")
		turn.validation, turn.validator = data.Attempt, e.Actor
		a.LostValidations += min(1, data.Attempt-1)
	case *events.Validated:
		a.need(e.Actor == turn.validator && data.Attempt == turn.validation, e, "comes from a stale validation")
		turn.validator, turn.verdict = "", data
	}
}

func (a *auditor) settlingEvent(e events.Event, turn *auditedTurn) {
	passed := turn.verdict != nil && turn.verdict.Status == events.Passed
	switch data := e.Data.(type) {
	case *events.HeadMoved:
		a.need(
			passed && turn.verdict.Head == a.head && turn.verdict.Tree == data.Tree,
			e,
			"names a tree that did not pass on the head",
		)
		a.head = data.Tree
	case *events.TodoCompleted:
		a.signatures = append(a.signatures, fmt.Sprintf("loopx/%s:%s:%s %d", e.GoalID, data.TodoID, e.TurnID, turn.attempt))
	case *events.QuotaDebited:
		a.need(passed && !turn.debited && data.Slots == 1, e, "is a second debit, or one without a pass")
		turn.debited, a.debits = true, append(a.debits, e.Time)
		a.Debits++
	case *events.TurnEnded:
		a.need(turn.debited == (data.Outcome == events.Accepted), e, "disagrees with the debits")
		turn.ended = true
		a.open--
	}
}

package aggregates

import (
	"cmp"
	"fmt"

	"loopx/events"
)

// The breakers: so many turns in a row on one todo open a gate.
const (
	maxStalls   = 3
	maxFailures = 5
)

// followUp opens the gate, or asks for the plan or the todo, that an ending calls for.
func (d *Decision) followUp(turn *Turn, ending events.Ending) error {
	g := d.Goal
	switch refused := ending.Outcome == events.Refused; {
	case ending.Outcome == events.Violated && !g.Settings.Isolated:
		d.openViolationGate(turn.ID, turn.TodoID, turn.Violations())
		return nil
	case g.Cancelled:
		return nil
	case turn.Purpose == events.CheckDoneWhen && (refused || ending.Outcome == events.Violated):
		d.requestPlan(turn.ID, events.CauseDoneWhenFailed, "Every todo is closed, but "+ending.Reason+".")
	case turn.Purpose == events.CheckSync && refused:
		return AddTodo{Sync: turn.Sync, TodoSpec: events.TodoSpec{Priority: "P0", Text: fmt.Sprintf(
			"The user's commits up to %.12s are merged into this checkout, but %s. Make the merged tree right, keeping both sides' intent.",
			turn.Sync.Commit, ending.Reason)}}.decide(d)
	case ending.Outcome == events.Accepted && turn.TodoID != "" && turn.Result != nil && turn.Result.Kind == events.ReplanRequired:
		d.requestPlan(turn.ID, events.CauseReplanRequired, "On "+TodoName(turn.TodoID)+": "+said(turn.Result))
	}
	if gate := g.gateFor(turn, ending, d.Now); gate != nil {
		d.openGate(turn.ID, *gate)
	}
	return nil
}

// gateFor returns the gate that an ending opens, or nil.
func (g *Goal) gateFor(turn *Turn, ending events.Ending, now events.Time) *events.GateOpened {
	// A person who asks for a check is there to read its verdict.
	if turn.Purpose == events.CheckTodo || turn.Purpose == events.CheckSync {
		return nil
	}
	switch {
	case ending.Outcome == events.Blocked:
		return &events.GateOpened{Kind: events.GateEnvironment, Reason: "the environment needs mending: " + ending.Reason}
	case ending.Outcome == events.Outage && now.Sub(g.Outage.Since) >= longestOutage:
		return &events.GateOpened{Kind: events.GateOutage, Reason: "the provider has been unavailable for 12 hours: " + ending.Reason}
	}

	subject, todo := "planning", g.Todo(turn.TodoID)
	if todo != nil {
		subject = TodoName(todo.TodoID)
	}
	gate := func(kind events.GateKind, reason string) *events.GateOpened {
		return &events.GateOpened{Kind: kind, TodoID: turn.TodoID, Reason: reason}
	}
	last := cmp.Or(ending.Reason, "it claimed progress")
	switch track, stopped := g.track(turn.TodoID), ending.Outcome == events.Stopped; {
	case turn.Purpose.IsCheck() || !counts(ending.Outcome) || todo != nil && !todo.Live():
		return nil
	case stopped && turn.Result.Kind == events.UserActionRequired:
		return gate(events.GateQuestion, said(turn.Result))
	case stopped && turn.Result.Kind == events.IterationFailed:
		return gate(events.GateIterationFailed, "the agent gave up on "+subject+": "+said(turn.Result))
	case turn.Failure != nil && turn.Failure.Kind == events.LeaseLost:
		return gate(events.GateCrashing, fmt.Sprintf("%d workers in a row died or hung on %s", turn.LostLeases, turn.ID))
	case track.Failures >= maxFailures:
		return gate(events.GateFailing, fmt.Sprintf("%d turns in a row on %s passed no validation; the last: %s", track.Failures, subject, last))
	case turn.Purpose == events.Planning && g.IdlePlans >= maxStalls:
		return gate(events.GateStalled, fmt.Sprintf("the goal was planned again %d times in a row, and no turn changed a file in between", g.IdlePlans))
	case track.Stalls >= maxStalls && todo != nil:
		return gate(events.GateStalled, fmt.Sprintf("%d turns in a row on %s changed no file and completed nothing; the last: %s", track.Stalls, subject, last))
	default:
		return nil
	}
}

// counts reports whether an outcome says anything about the agent, and so moves the breakers.
func counts(outcome events.Outcome) bool {
	return outcome != events.Outage && outcome != events.Blocked && outcome != events.Abandoned && outcome != events.Stale
}

// said returns the host's own words for a result.
func said(result *events.Result) string {
	ask := cmp.Or(result.NextAction, result.RecommendedAction)
	if result.Summary != "" && ask != "" && ask != result.Summary {
		return result.Summary + " " + ask
	}
	return cmp.Or(result.Summary, ask, result.Classification, "the host gave no reason")
}

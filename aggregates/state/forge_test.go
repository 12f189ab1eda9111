package state_test

import (
	"strings"
	"testing"

	"loopx/aggregates/goaltest"
	"loopx/aggregates/state"
	"loopx/events"
)

// forged is an event that no command made.
type forged struct {
	// turn is the turn's id, less its goal's.
	turn string
	data events.Data
}

// scene returns the goal that a stage's lines, parted by semicolons, lead to in a schema.
func scene(t *testing.T, lines string, schema int) *state.Goal {
	t.Helper()
	if schema == 1 {
		lines = strings.Replace(lines, "create", "create released", 1)
	}
	s := goaltest.NewStage("g")
	for line := range strings.SplitSeq(lines, "; ") {
		if line == "" {
			continue
		}
		if err := s.Play(line); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	return s.Goal.Clone()
}

// next returns f as the goal's next event, read from its stored form in a schema.
func (f forged) next(t *testing.T, g *state.Goal, schema int) events.Event {
	t.Helper()
	e := events.Event{Data: f.data, Header: events.Header{
		ID: "forged", GoalID: g.ID, Version: g.Version + 1, Type: events.TypeOf(f.data), Time: g.Updated + 1,
		SchemaVersion: schema,
	}}
	if f.turn != "" {
		e.TurnID = g.ID + "-" + f.turn
	}
	stored, err := events.Encode(&e)
	if err != nil {
		t.Fatal(err)
	}
	read, err := events.Decode(stored)
	if err != nil {
		t.Fatal(err)
	}
	return read
}

// load applies events, none of which may be void.
func load(t *testing.T, g *state.Goal, schema int, log ...forged) {
	t.Helper()
	for _, f := range log {
		if err := g.Apply(f.next(t, g, schema)); err != nil {
			t.Fatalf("in schema %d: %v", schema, err)
		}
	}
}

// The scenes that most tests begin with.
const (
	ready    = "create; todo a; todo b"
	started  = ready + "; start"
	claimed  = started + "; claim"
	reported = claimed + "; report progress changed"
	taken    = reported + "; take"
	passed   = reported + "; judge"
	// A turn that would complete its todo waits for a review.
	reviewable = claimed + "; report progress changed complete; judge"
	reviewing  = reviewable + "; take-review"
	refused    = reported + "; judge verdict=failed"
)

var (
	workSteps  = []events.Step{events.StepWork, events.StepCheck, events.StepLand}
	checkSteps = workSteps[1:]

	allowed = forged{"", &events.QuotaChecked{ShouldRun: true, State: events.Eligible}}
	debit   = forged{"turn-1", &events.QuotaDebited{Slots: 1}}
)

func start(turn, todoID string, tokens int64) forged {
	return forged{turn, &events.TurnStarted{
		Purpose: events.Work, Steps: workSteps, TodoID: todoID, MaxTokens: tokens,
	}}
}

func end(turn string, outcome events.Outcome) forged {
	return forged{turn, &events.TurnEnded{Ending: events.Ending{Outcome: outcome}}}
}

func complete(todoID string) forged { return forged{"turn-1", &events.TodoCompleted{TodoID: todoID}} }

func result(kind events.ResultKind, report events.Report) forged {
	return forged{"turn-1", &events.ResultParsed{Report: report, Result: events.Result{Kind: kind}}}
}

func verdict(v events.Verdict) forged { return forged{"turn-1", &events.Validated{Verdict: v}} }

func run(shell string, exitCode int) *events.Run {
	return &events.Run{Command: events.Command{Shell: shell}, Status: events.Passed, ExitCode: exitCode}
}

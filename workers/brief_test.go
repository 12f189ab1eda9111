package workers

import (
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/bus/bustest"
	"loopx/events"
)

// Every turn here adds a todo and a decision, and every other one fails with a flood of output.
func TestTheBriefStaysBounded(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	output, err := b.PutBlob(t.Context(), []byte(strings.Repeat("a line of output\n", 10_000)+"the last line\n"))
	if err != nil {
		t.Fatal(err)
	}
	d := aggregates.Begin(&state.Goal{ID: "g"}, aggregates.Occasion{Now: 1, NewID: store.NewID})
	do := func(commands ...aggregates.Command) {
		if err := d.Decide(commands...); err != nil {
			t.Fatal(err)
		}
	}
	settings, objective := goaltest.Settings(), strings.Repeat("A long objective. ", 500)+"Its end."
	settings.Review = events.Off
	do(aggregates.CreateGoal{GoalCreated: events.GoalCreated{Objective: objective, Settings: settings}},
		aggregates.AddDecision{Choice: events.Choice{Text: "What a person decided"}})

	turn := func(id string, status events.Status) {
		result := &events.Result{
			Kind: events.ValidatedProgress, Summary: "Did " + id, Decisions: []events.Choice{{Text: "Chose in " + id}},
		}
		report := events.Report{Attempt: 1, Change: events.Change{FileCount: 1}}
		run := &events.Run{Command: settings.Runner.Validator.Command, Status: status, Output: output}
		do(aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: "Added before " + id}}, aggregates.StartTurn{},
			aggregates.ClaimWork{TurnID: id, TurnClaimed: events.TurnClaimed{Attempt: 1}},
			aggregates.ReportWork{TurnID: id, Result: result, Report: report},
			aggregates.RecordVerdict{TurnID: id, Verdict: events.Verdict{Status: status, Run: run}},
			aggregates.Land{})
	}
	signedAfter := func(turns int) string {
		for d.Goal.Counts.Turns < turns {
			status := []events.Status{events.Passed, events.NotPassed}[d.Goal.Counts.Turns%2]
			turn(d.Goal.NextTurnID(events.Work), status)
		}
		signer := scheduler{log: &Log{store: store.New(b, t.TempDir())}}
		envelope, err := signer.sign(t.Context(), d.Goal, aggregates.Assess(d.Goal, d.Now), nil)
		if err != nil {
			t.Fatal(err)
		}
		signed, err := b.Blob(t.Context(), envelope)
		if err != nil {
			t.Fatal(err)
		}
		return string(signed)
	}
	early, late := signedAfter(100), signedAfter(1000)
	if len(late) > len(early)*101/100 {
		t.Errorf("the brief grew from %d to %d bytes", len(early), len(late))
	}
	parts := []string{objective, "What a person decided", "Chose in g-turn-999", "Did g-turn-1000", "the last line"}
	for _, part := range parts {
		if !strings.Contains(late, part) {
			t.Errorf("the brief lacks %.40q", part)
		}
	}
}

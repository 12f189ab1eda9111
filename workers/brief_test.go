package workers

import (
	"fmt"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/workers/host"
)

// Every turn here adds a todo and a decision, and every other one fails with a flood of output.
func TestTheBriefStaysBounded(t *testing.T) {
	t.Parallel()
	n := NewNode(store.New(bustest.Connect(t), t.TempDir()), &Machine{})
	output, err := n.putText(t.Context(), []byte(strings.Repeat("a line of output\n", 10_000)+"the last line\n"))
	if err != nil {
		t.Fatal(err)
	}
	d := aggregates.Begin(&state.Goal{ID: "g"}, aggregates.Occasion{Now: 1, NewID: store.NewID})
	do := func(commands ...aggregates.Command) {
		for _, command := range commands {
			if err := d.Decide(command); err != nil {
				t.Fatal(err)
			}
		}
	}
	settings, objective := aggregates.DefaultSettings(), strings.Repeat("A long objective. ", 500)+"Its end."
	settings.Runner.Validator.Command.Shell, settings.Budget.MaxTurns, settings.Budget.AllowedSlots = "check", 9999, 9999
	do(aggregates.CreateGoal{GoalCreated: events.GoalCreated{Objective: objective, Settings: settings}},
		aggregates.AddDecision{Choice: events.Choice{Text: "What a person decided"}})

	signedAfter := func(turns int) string {
		for d.Goal.Counts.Turns < turns {
			id, status := d.Goal.NextTurnID(), []events.Status{events.Passed, events.NotPassed}[d.Goal.Counts.Turns%2]
			result := &events.Result{Kind: events.ValidatedProgress, Summary: "Did " + id, Decisions: []events.Choice{{Text: "Chose in " + id}}}
			do(aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: fmt.Sprint("Added before ", id)}}, aggregates.StartTurn{},
				aggregates.ClaimWork{TurnID: id, TurnClaimed: events.TurnClaimed{Attempt: 1}},
				aggregates.ReportWork{TurnID: id, Result: result, Report: events.Report{Attempt: 1, Change: events.Change{FileCount: 1}}},
				aggregates.RecordVerdict{TurnID: id, Verdict: events.Verdict{Status: status, Run: &events.Run{Command: settings.Runner.Validator.Command, Status: status, Output: output}}},
				aggregates.Land{})
		}
		brief, err := n.brief(t.Context(), d.Goal, d.Goal.Assess(d.Now), TurnRequest{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		signed, err := host.Sign(brief)
		if err != nil {
			t.Fatal(err)
		}
		return string(signed)
	}
	early, late := signedAfter(100), signedAfter(1000)
	if len(late) > len(early)*101/100 {
		t.Errorf("the brief grew from %d to %d bytes", len(early), len(late))
	}
	for _, part := range []string{objective, "What a person decided", "Chose in g-turn-999", "Did g-turn-1000", "the last line"} {
		if !strings.Contains(late, part) {
			t.Errorf("the brief lacks %.40q", part)
		}
	}
}

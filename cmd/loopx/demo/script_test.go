package demo

import (
	"slices"
	"strings"
	"testing"

	"loopx/events"
	"loopx/projections"
)

func weighed(pinoKB, roarrKB string) string {
	return pino + " packages=7 kilobytes=" + pinoKB + "\n" +
		consola + " packages=1 kilobytes=5\n" +
		roarr + " packages=2 kilobytes=" + roarrKB + "\n"
}

func TestEvidenceIsWhatTheToolsPrinted(t *testing.T) {
	measured, err := readFootprints("noise\n" + weighed("900", "300"))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		pino + ": 7 packages, 900 KB on disk",
		consola + ": 1 package, 5 KB on disk",
		roarr + ": 2 packages, 300 KB on disk",
	}
	if got := choosePino(measured).Decisions[0].Evidence; !slices.Equal(got, want) {
		t.Errorf("evidence = %q, want %q", got, want)
	}
	if reason := replan(measured).Plan.Reason; !strings.Contains(reason, "3.0 times") {
		t.Errorf("the plan's reason is %q", reason)
	}
}

func TestFiguresThatContradictTheStoryStopIt(t *testing.T) {
	for _, output := range []string{"", weighed("", "300"), weighed("300", "900")} {
		if _, err := readFootprints(output); err == nil {
			t.Errorf("accepted %q", output)
		}
	}
}

func TestChecksRefuseALogThatTellsAnotherStory(t *testing.T) {
	claim := &events.Result{TodoComplete: true}
	other := Outcome{Tests: []TestRun{{"t", 2, 3}}, Evidence: projections.Evidence{
		Turns:     []*projections.Turn{{TurnID: "t", Result: claim, Outcome: events.Accepted, Debited: true}},
		Decisions: []projections.DecisionEvidence{{Decision: projections.Decision{Status: projections.Active}}},
	}}
	other.State = events.Done
	for i, check := range []check{falseClaimRefused, bentTestCaught, decisionKept, workAccepted} {
		if fact, err := check(other); err == nil {
			t.Errorf("check %d said %q", i, fact)
		}
	}
}

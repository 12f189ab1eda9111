package goaltest

import (
	"cmp"
	"fmt"
	"strings"

	"loopx/aggregates"
	"loopx/events"
)

// AddTodo adds a todo that comes after others.
func (h *History) AddTodo(id string, after ...string) {
	h.Do(aggregates.AddTodo{TodoSpec: events.TodoSpec{TodoID: id, Text: "Make " + id + " work", After: after}})
}

// Start starts the next turn and has a worker claim it. It returns "" if the quota gate refuses.
func (h *History) Start() (turnID string) {
	if h.Goal.InPlace() {
		directory := events.Directory{Project: h.Goal.Settings.Runner.Project, Tree: tree(0)}
		taken := events.EditsTaken{Directory: directory, Head: tree(0), Baseline: tree(0)}
		h.Do(aggregates.TakeEdits{EditsTaken: taken, Onto: h.Goal.Head})
	}
	turnID = h.Goal.NextTurnID(events.Work)
	envelope := h.Blob(`{"turn_id":%q,"brief":%q}`, turnID, strings.Repeat("Do the next step. ", 100))
	h.Do(aggregates.StartTurn{Envelope: envelope})
	if h.Goal.Turn(turnID) == nil {
		return ""
	}
	claim := events.TurnClaimed{Attempt: 1, Worker: "worker", Base: cmp.Or(h.Goal.Head, tree(0))}
	h.Do(aggregates.ClaimWork{TurnID: turnID, TurnClaimed: claim})
	return turnID
}

func tree(n int) events.Tree { return events.Tree{ID: fmt.Sprintf("%040x", n+1)} }

// Report records the result of a running turn, which has changed one file.
func (h *History) Report(turnID string, result events.Result) {
	h.Do(aggregates.ReportWork{TurnID: turnID, Result: &result, Report: events.Report{
		Attempt: h.Goal.Turn(turnID).Work.Attempt,
		Usage:   events.Usage{InputTokens: 1200, OutputTokens: 300, Steps: 4},
		Change: events.Change{
			Tree: tree(h.Goal.Counts.Turns), FileCount: 1,
			Files: []events.FileChange{{Path: "parser.go", Status: events.FileModified}},
			Diff:  h.Blob("--- a/parser.go\n+++ b/parser.go\n@@ -1,0 +1 @@\n+// %s\n", turnID),
		},
	}})
}

// Judge claims a turn's check, and records the verdict.
func (h *History) Judge(turnID string, status events.Status) {
	claim := events.ValidationClaimed{Attempt: h.Goal.Turn(turnID).Check.Attempt + 1, Validator: "validator"}
	h.Do(aggregates.ClaimCheck{TurnID: turnID, ValidationClaimed: claim})
	turn := h.Goal.Turn(turnID)
	output := h.Blob("%s: %s\n", turnID, status)
	run := &events.Run{Command: turn.Command(), Status: status, Duration: 0.5, Output: output}
	verdict := events.Verdict{
		Status: status, Attempt: claim.Attempt, Tree: turn.Work.Change.Tree, Head: h.Goal.Head, Run: run,
	}
	if status != events.Passed {
		run.ExitCode = 1
		verdict.Reason = "`make test` exited with 1"
	}
	h.Do(aggregates.RecordVerdict{TurnID: turnID, Verdict: verdict})
}

// Review claims a turn's review, and records the answer.
func (h *History) Review(turnID string, review events.Review) {
	claim := events.ReviewClaimed{Attempt: h.Goal.Turn(turnID).Review.Attempt + 1, Worker: "worker"}
	h.Do(aggregates.ClaimReview{TurnID: turnID, ReviewClaimed: claim})
	usage := events.Usage{InputTokens: 800, OutputTokens: 50, Steps: 1}
	report := events.Reviewed{Attempt: claim.Attempt, Usage: usage, Review: &review}
	h.Do(aggregates.ReportReview{TurnID: turnID, Reviewed: report})
}

// Land ends the turns that wait for nothing else, and writes their work back.
func (h *History) Land() {
	h.Do(aggregates.Land{})
	if h.Goal.Undelivered() {
		h.Do(aggregates.RecordWriteBack{Tree: h.Goal.Head})
	}
}

// Turn runs the next turn from start to end, if the quota gate allows one. A reviewer approves.
func (h *History) Turn(result events.Result, status events.Status) (turnID string) {
	turnID = h.Start()
	if turnID == "" {
		return ""
	}
	h.Report(turnID, result)
	if result.Kind.Material() {
		h.Judge(turnID, status)
	}
	if aggregates.Due(h.Goal.Turn(turnID)) == events.StepReview {
		h.Review(turnID, events.Review{Verdict: events.Approve})
	}
	h.Land()
	return turnID
}

// Progress returns a result that claims a step, and perhaps the last of its todo.
func Progress(todoComplete bool) events.Result {
	return events.Result{
		Kind: events.ValidatedProgress, Summary: "Handled one more case in the parser.", TodoComplete: todoComplete,
	}
}

// Long returns an unfinished goal of at least so many events. Each todo takes 100 turns, one turn in
// seven is refused, and each has its own envelope, diff and output.
func Long(tb TB, goalID string, atLeast int) *History {
	tb.Helper()
	h := New(tb, goalID, Settings())
	h.AddTodo("todo-1")
	for n := 1; len(h.Messages) < atLeast; n++ {
		switch {
		case n%100 == 0:
			h.AddTodo(fmt.Sprint("todo-", n/100+1))
			h.Turn(Progress(true), events.Passed)
		case n%7 == 0:
			h.Turn(Progress(false), events.NotPassed)
		default:
			h.Turn(Progress(false), events.Passed)
		}
	}
	return h
}

package replay_test

import (
	"fmt"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/replay"
)

func wantFirstFault(t *testing.T, report replay.Report, kind store.FaultKind, version uint64, part string) {
	t.Helper()
	if report.Sound() || report.Faults[0].Kind != kind || report.Faults[0].Version != version ||
		!strings.Contains(report.Faults[0].Message, part) {
		t.Fatalf("got %+v, want first a %s fault at %d with %q", report.Faults, kind, version, part)
	}
}

// judged runs a turn that claims its todo up to a verdict.
func judged(h *goaltest.History, status events.Status) string {
	turnID := h.Start()
	h.Report(turnID, goaltest.Progress(true))
	h.Judge(turnID, status)
	return turnID
}

// Each forgery ends with one well-formed, correctly chained event that breaks a rule.
var forgeries = map[string]func(h *goaltest.History){
	"debit with no turn":     func(h *goaltest.History) { h.Forge("", &events.QuotaDebited{Slots: 1}) },
	"debit before a verdict": func(h *goaltest.History) { h.Forge(h.Start(), &events.QuotaDebited{Slots: 1}) },
	"debit after a failed verdict": func(h *goaltest.History) {
		h.Forge(judged(h, events.NotPassed), &events.QuotaDebited{Slots: 1})
	},
	"debit of no slot": func(h *goaltest.History) {
		h.Forge(judged(h, events.Passed), &events.QuotaDebited{})
	},
	"second debit": func(h *goaltest.History) {
		turnID := judged(h, events.Passed)
		h.Forge(turnID, &events.QuotaDebited{Slots: 1})
		h.Forge(turnID, &events.QuotaDebited{Slots: 1})
	},
	"acceptance with no debit": func(h *goaltest.History) {
		h.Forge(judged(h, events.Passed), &events.TurnEnded{Ending: events.Ending{Outcome: events.Accepted}})
	},
	"start with no quota check": forgeStart,
	"start on a quota check that lies": func(h *goaltest.History) {
		settings := h.Goal.Settings
		settings.Budget.AllowedSlots = 1
		h.Do(aggregates.ConfigureGoal{Objective: h.Goal.Objective, Settings: settings})
		h.Forge(h.Goal.NextTurnID(events.Work),
			&events.QuotaChecked{ShouldRun: true, State: events.Eligible, AllowedSlots: 99})
		forgeStart(h)
	},
	"start while paused": func(h *goaltest.History) {
		h.Do(aggregates.PauseGoal{})
		h.Forge(h.Goal.NextTurnID(events.Work), &events.QuotaChecked{ShouldRun: true, State: events.Eligible})
		forgeStart(h)
	},
	"result from a stale attempt": func(h *goaltest.History) {
		turnID := h.Start()
		h.Do(aggregates.ReportWork{
			TurnID:  turnID,
			Report:  events.Report{Attempt: 1},
			Failure: &events.Failure{Kind: events.LeaseLost},
		})
		h.Do(aggregates.ClaimWork{
			TurnID:      turnID,
			TurnClaimed: events.TurnClaimed{Attempt: 2, Base: h.Goal.Turn(turnID).Work.Base},
		})
		h.Forge(turnID, &events.ResultParsed{Report: events.Report{Attempt: 1}, Result: goaltest.Progress(true)})
	},
	"completion with no turn": func(h *goaltest.History) { h.Forge("", &events.TodoCompleted{TodoID: "second"}) },
	"completion before a verdict": func(h *goaltest.History) {
		h.Forge(h.Start(), &events.TodoCompleted{TodoID: "second"})
	},
	"completion after a failed verdict": func(h *goaltest.History) {
		h.Forge(judged(h, events.NotPassed), &events.TodoCompleted{TodoID: "second"})
	},
	"completion of another todo": func(h *goaltest.History) {
		h.AddTodo("third")
		h.Forge(judged(h, events.Passed), &events.TodoCompleted{TodoID: "third"})
	},
	"goal done with an open todo": func(h *goaltest.History) { h.Forge("", &events.GoalCompleted{}) },
	"verdict before a result":     func(h *goaltest.History) { h.Forge(h.Start(), &events.Validated{}) },
	"pass with no run":            func(h *goaltest.History) { forgePass(h, nil) },
	"pass on a failed run": func(h *goaltest.History) {
		forgePass(h, &events.Run{Command: events.Command{Shell: "make test"}, Status: events.NotPassed, ExitCode: 1})
	},
	"pass on a run that exited with 1": func(h *goaltest.History) {
		forgePass(h, &events.Run{Command: events.Command{Shell: "make test"}, Status: events.Passed, ExitCode: 1})
	},
	"pass by another command": func(h *goaltest.History) {
		forgePass(h, &events.Run{Command: events.Command{Shell: "true"}, Status: events.Passed})
	},
	"start that reserves more tokens than a turn may": func(h *goaltest.History) {
		h.Forge(h.Goal.NextTurnID(events.Work), &events.QuotaChecked{ShouldRun: true, State: events.Eligible})
		h.Forge(h.Goal.NextTurnID(events.Work),
			&events.TurnStarted{Purpose: events.Work, TodoID: "second", Steps: events.Steps, MaxTokens: 1 << 50})
	},
	"settings that no command allows": func(h *goaltest.History) {
		settings := h.Goal.Settings
		settings.Parallel = 0
		h.Forge("", &events.GoalConfigured{Objective: "Anything", Settings: settings})
	},
}

func forgeStart(h *goaltest.History) {
	h.Forge(h.Goal.NextTurnID(events.Work),
		&events.TurnStarted{Purpose: events.Work, TodoID: "second", Steps: events.Steps, MaxTokens: 1})
}

func forgePass(h *goaltest.History, run *events.Run) {
	turnID := h.Start()
	h.Report(turnID, goaltest.Progress(true))
	h.Do(aggregates.ClaimCheck{TurnID: turnID, ValidationClaimed: events.ValidationClaimed{Attempt: 1}})
	h.Forge(turnID, &events.Validated{Verdict: events.Verdict{
		Attempt: 1, Head: h.Goal.Head, Status: events.Passed, Tree: h.Goal.Turn(turnID).Work.Change.Tree, Run: run,
	}})
}

func TestVerifyNamesTheEventThatBreaksARule(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for name, forge := range forgeries {
		t.Run(name, func(t *testing.T) {
			h := short(t, strings.ReplaceAll(name, " ", "-"))
			forge(h)
			forged := h.Goal.Version
			h.Do(aggregates.AddDecision{Choice: events.Choice{Text: "Life goes on"}})
			h.Save(s.Bus)
			wantFirstFault(t, must(replay.Verify(t.Context(), s.Bus, h.Goal.ID, checks)), store.BrokenRule, forged,
				"breaks a rule")
			wantFirstFault(t, must(must(open(export(t, s, h.Goal.ID))).Verify(t.Context(), checks)), store.BrokenRule,
				forged, "breaks a rule")
		})
	}
}

func TestVerifyReportsStraysAndExportLeavesThemOut(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), short(t, "g")
	head := save(t, s, h)
	must(s.Bus.Append(t.Context(), "g", head.Guard,
		[]bus.Message{h.Messages[4], {Subject: h.Messages[4].Subject, Body: []byte("noise")}}))
	must(s.Do(t.Context(), "g", "test", aggregates.PauseGoal{}))

	report := must(replay.Verify(t.Context(), s.Bus, "g", checks))
	wantFirstFault(t, report, store.BrokenChain, head.Version+1, "next link")
	if report.FaultCount != 2 ||
		report.Version != head.Version+1 {
		t.Errorf("got %+v", report)
	}
	if report := must(must(open(export(t, s, "g"))).Verify(t.Context(), checks)); !report.Sound() ||
		report.Version != head.Version+1 {
		t.Errorf("the export: %+v", report)
	}
}

// eventOf returns the nth event of a type.
func eventOf[D events.Data](h *goaltest.History, n int) (events.Event, D) {
	for _, message := range h.Messages {
		e := must(events.Decode(message.Body))
		if data, is := e.Data.(D); is {
			if n--; n == 0 {
				return e, data
			}
		}
	}
	panic(fmt.Sprintf("no such %T", *new(D)))
}

func TestAMissingBlobIsAFaultUntilItIsPurged(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), short(t, "g")
	h.Save(s.Bus)
	e, result := eventOf[*events.ResultParsed](h, 2)
	if err := s.Bus.PurgeBlob(t.Context(), result.Change.Diff); err != nil {
		t.Fatal(err)
	}
	both := func() []replay.Report {
		return []replay.Report{
			must(replay.Verify(t.Context(), s.Bus, "g", checks)),
			must(must(open(export(t, s, "g"))).Verify(t.Context(), checks)),
		}
	}
	for _, report := range both() {
		wantFirstFault(t, report, replay.LostBlob, e.Version,
			"diff in blob "+result.Change.Diff.Short()+", which is missing")
	}
	must(purge(t, s, result.Change.Diff.Short()))
	for _, report := range both() {
		if !report.Sound() || len(report.Purged) != 1 {
			t.Errorf("got %+v", report)
		}
	}
}

func TestHeadShowsACutTail(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), short(t, "g")
	h.Save(s.Bus)
	h.Turn(goaltest.Progress(true), events.Passed)
	early, _ := eventOf[*events.HeadMoved](h, 1)
	options := checks

	options.Head = string(early.Hash)
	if report := must(replay.Verify(t.Context(), s.Bus, "g", options)); !report.Sound() ||
		report.Reaches != early.Version {
		t.Errorf("got %+v", report)
	}
	options.Head = string(h.Hash)
	wantFirstFault(t, must(replay.Verify(t.Context(), s.Bus, "g", options)), replay.LostHead, 0, "was cut")
	wantFirstFault(t, must(must(open(export(t, s, "g"))).Verify(t.Context(), options)), replay.LostHead, 0, "was cut")
}

func purge(t *testing.T, s *store.Store, prefix string) (replay.Purged, error) {
	return replay.Purge(t.Context(), s, prefix,
		replay.PurgeOptions{Actor: "test", Reason: "a token", ParentOf: checks.ParentOf})
}

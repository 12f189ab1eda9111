package replay_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/state"
	"loopx/events"
	"loopx/replay"
)

// cited lists the types of the events behind some reasons, depth first.
func cited(reasons ...*replay.Reason) (types []string) {
	for _, reason := range reasons {
		if reason.Event != nil {
			types = append(types, string(reason.Event.Type))
		}
		types = append(types, cited(reason.Because...)...)
	}
	return types
}

func TestWhyTracesTheCauses(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	question := events.Result{Kind: events.UserActionRequired, Summary: "Which one?"}
	for name, c := range map[string]struct {
		then                  func(h *goaltest.History)
		todoID, answer, types string
	}{
		"done": {
			func(*goaltest.History) {}, "first", "done", "TodoCompleted Validated ResultParsed TurnStarted TurnEnded",
		},
		"running": {
			func(h *goaltest.History) { h.Start() }, "", "running", "TurnStarted",
		},
		"gated": {
			func(h *goaltest.History) { h.AddTodo("third", "second"); h.Turn(question, "") },
			"third", "blocked: it comes after second", "GateOpened ResultParsed TurnStarted",
		},
		"answered": {
			func(h *goaltest.History) {
				h.Turn(question, "")
				answer := events.GateAnswered{GateID: h.Goal.Gates[0].GateID, Text: "That one"}
				h.Do(aggregates.AnswerGate{GateAnswered: answer})
				h.Start()
			}, "second", "running", "TurnStarted GateAnswered GateOpened",
		},
		"failing": {
			func(h *goaltest.History) {
				for h.Turn(goaltest.Progress(true), events.NotPassed) != "" {
				}
			}, "", "blocked until a person answers", "GateOpened" + strings.Repeat(" TurnEnded ResultParsed", 5),
		},
		"throttled": {
			func(h *goaltest.History) {
				settings := h.Goal.Settings
				settings.Budget.AllowedSlots, settings.Budget.WindowHours = 1, 1000
				h.Do(aggregates.ConfigureGoal{Objective: h.Goal.Objective, Settings: settings})
			}, "", "throttled", "GoalConfigured QuotaDebited",
		},
		"superseded": {
			func(h *goaltest.History) {
				h.Do(aggregates.Replan{Constraint: "Not that way"})
				plan := &events.Plan{Supersede: []string{"second"}, Todos: []events.PlannedTodo{{Text: "This way"}}}
				h.Turn(events.Result{Kind: events.ValidatedProgress, Plan: plan}, events.Passed)
			}, "second", "superseded by plan-1", "Replanned ConstraintAdded",
		},
		"paused": {
			func(h *goaltest.History) { h.Do(aggregates.PauseGoal{}) }, "second", "ready, but not next", "GoalPaused",
		},
	} {
		h := short(t, name)
		c.then(h)
		t.Cleanup(must(s.Bus.Drive("run-"+name, name)))
		why := must(replay.Why(t.Context(), observer(s), save(t, s, h), c.todoID, replay.Point{}))
		if types := strings.Join(cited(why.Because...), " "); !strings.HasPrefix(why.Answer, c.answer) ||
			types != c.types {
			t.Errorf("%s: got %q because of %s", name, why.Answer, types)
		}
	}
}

func TestWhyCitesAnEventAtEveryPointOfRandomHistories(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for seed := range uint64(sized(4, 1)) {
		random, settings := rand.New(rand.NewPCG(seed, 2)), goaltest.Settings()
		settings.Budget.AllowedSlots, settings.Budget.WindowHours, settings.Budget.MaxTurns = 3, 1, 15
		h := goaltest.New(t, fmt.Sprint("random-", seed), settings)
		live := []*state.Goal{h.Goal}
		h.Decided = func() { live = append(live, h.Goal) }
		wander(h, random, sized(200, 100))
		head := save(t, s, h)
		for _, g := range live {
			at := replay.Point{Version: g.Version}
			why := must(replay.Why(t.Context(), observer(s), head, "", at))
			if len(cited(why.Because...)) == 0 {
				t.Fatalf("seed %d: nothing is cited for %+v", seed, why)
			}
			if len(g.Todos) > 0 {
				todoID := g.Todos[random.IntN(len(g.Todos))].TodoID
				why := must(replay.Why(t.Context(), observer(s), head, todoID, at))
				if why.Origin.Event.Version > g.Version || why.Answer == "" {
					t.Fatalf("seed %d: %+v", seed, why)
				}
			}
		}
	}
}

package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/events"
)

const (
	actor     = "person:bench"
	objective = "Keep the parser's tests green"
)

// isolatedSettings returns those of a goal for the fleet, with a budget that allow sets.
func isolatedSettings() events.Settings {
	settings := goaltest.Settings()
	settings.Isolated = true
	return settings
}

// forEach calls do for all goals at once, as far as that helps.
func (w *world) forEach(goalIDs []string, do func(goalID string) error) {
	var group errgroup.Group
	group.SetLimit(256)
	for _, id := range goalIDs {
		group.Go(func() error { return do(id) })
	}
	w.check(group.Wait())
}

// newGoals makes isolated goals with one todo each, and returns their ids.
func (w *world) newGoals(goals int) []string {
	batch, ids := strings.ToLower(rand.Text()[:6]), make([]string, goals)
	for i := range ids {
		ids[i] = fmt.Sprintf("%s-%d", batch, i)
	}
	w.forEach(ids, func(id string) error {
		_, err := w.store.Do(
			w.ctx,
			id,
			actor,
			aggregates.CreateGoal{
				GoalCreated: events.GoalCreated{Objective: objective, Settings: isolatedSettings(), Head: newTree()},
			},
			aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: objective}},
		)
		return err
	})
	return ids
}

// allow lets each goal run so many more turns, and in the same append does whatever else is given.
func (w *world) allow(s *store.Store, goalIDs []string, turns int, more ...aggregates.Command) {
	w.forEach(goalIDs, func(id string) error {
		head, err := s.Load(w.ctx, id)
		if err != nil {
			return err
		}
		configure := aggregates.ConfigureGoal{Objective: head.Objective, Settings: head.Settings}
		configure.Settings.Budget.MaxTurns = head.Counts.Turns + turns
		_, err = s.Do(w.ctx, id, actor, append([]aggregates.Command{configure}, more...)...)
		return err
	})
}

// longIsolatedGoal makes an isolated goal of at least so many events, in turns that all passed.
func (w *world) longIsolatedGoal(id string, atLeast int) {
	h := goaltest.New(w.bench, id, isolatedSettings())
	h.AddTodo("todo-1")
	for len(h.Messages) < atLeast {
		turnID := h.Start()
		h.Report(turnID, goaltest.Progress(false))
		h.Do(
			aggregates.ClaimCheck{
				TurnID:            turnID,
				ValidationClaimed: events.ValidationClaimed{Attempt: 1, Validator: "validator"},
			},
		)
		h.Do(aggregates.RecordVerdict{TurnID: turnID, Verdict: events.Verdict{
			Attempt: 1, Status: events.Passed, Tree: h.Goal.Turn(turnID).Work.Change.Tree, Head: h.Goal.Head,
			Run: &events.Run{Command: h.Goal.Settings.Runner.Validator.Command, Status: events.Passed},
		}})
		h.Do(aggregates.Land{})
	}
	h.Save(w.store.Bus)
}

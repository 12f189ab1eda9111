package operator

import (
	"context"
	"fmt"

	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
	"loopx/projections/words"
	"loopx/workers"
)

// Changed is the result of a change to a goal: where it stands afterwards, and what was recorded.
type Changed struct {
	projections.Summary
	Effect
	// Events is empty if the goal was already as asked.
	Events []events.Event `json:"events"`
}

// Effect is what a change has added to a goal.
type Effect struct {
	Added      []string `json:"added,omitempty" jsonschema:"ids of the new todos, decision or constraint"`
	TodoID     string   `json:"todo_id,omitempty" jsonschema:"the last new todo"`
	DecisionID string   `json:"decision_id,omitempty" jsonschema:"the new decision"`
	// Protected is not nil if the change may have altered it.
	Protected []string `json:"protected,omitempty" jsonschema:"paths that no turn may change"`
}

// Result describes a change that was recorded.
func (o Goals) Result(ctx context.Context, change store.Change) (Changed, error) {
	summary, err := o.Node.Observer.Summary(ctx, change.Goal)
	if err != nil {
		const recorded = "the change to goal %s is recorded, so do not repeat it, but then: %w"
		return Changed{}, fmt.Errorf(recorded, change.ID, err)
	}
	return Changed{summary, effectOf(change), append([]events.Event{}, change.Events...)}, nil
}

func effectOf(change store.Change) (effect Effect) {
	protects := false
	for _, e := range change.Events {
		switch data := e.Data.(type) {
		case *events.GoalCreated, *events.GoalConfigured:
			protects = true
		case *events.TodoAdded:
			effect.Added = append(effect.Added, data.TodoID)
			effect.TodoID = data.TodoID
			protects = protects || data.Accept != ""
		case *events.DecisionRecorded:
			effect.Added = append(effect.Added, data.DecisionID)
			effect.DecisionID = data.DecisionID
		case *events.ConstraintAdded:
			effect.Added = append(effect.Added, data.ConstraintID)
		}
	}
	if protects {
		effect.Protected = append([]string{}, workers.Protected(change.Goal, workers.Request{})...)
	}
	return effect
}

// Failure is the result of a request that failed.
type Failure struct {
	OK bool `json:"ok"`
	words.Problem
}

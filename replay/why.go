package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
)

// Explanation says why a goal or a todo stands where it does.
type Explanation struct {
	GoalID string `json:"goal_id"`
	TodoID string `json:"todo_id,omitempty"`
	// Version and Time are the point that is explained.
	Version uint64      `json:"version"`
	Time    events.Time `json:"time"`
	// State is a goal's state, or a todo's status or activity.
	State string `json:"state"`
	// Answer is the short of it, and Because the long.
	Answer  string    `json:"answer"`
	Because []*Reason `json:"because"`
	// Origin says how a todo came to be.
	Origin      *Reason `json:"origin,omitempty"`
	NextCommand string  `json:"next_command,omitempty"`
}

// Why explains a goal at a point, or one of its todos if todoID is not empty.
func Why(ctx context.Context, s *store.Store, head *store.Head, todoID string, at Point) (Explanation, error) {
	trace := tracer{newCauses(), map[string]string{}}
	g, err := Walk(ctx, s.Bus, head, at, trace.take)
	if err != nil {
		return Explanation{}, err
	}
	now := at.Moment(g, s.Time())
	x := explainer{causes: trace.causes, g: g, now: now, next: g.Assess(now), told: map[string]bool{}}
	why := Explanation{GoalID: g.ID, TodoID: todoID, Version: g.Version, Time: now}
	if todoID == "" {
		why.State = string(x.next.State)
		why.Answer = x.goalAnswer()
		why.NextCommand = x.next.NextCommand
		why.Because = append([]*Reason{}, x.goalReasons()...)
		return why, nil
	}

	todo := g.Todo(todoID)
	if todo == nil && head.Todo(todoID) != nil {
		return Explanation{}, fmt.Errorf("todo %s had not been added by version %d", todoID, g.Version)
	}
	if _, err := g.KnownTodo(todoID); err != nil {
		return Explanation{}, err
	}
	reason := x.explainTodo(todo)
	why.State = x.stateOf(todo)
	why.Answer = reason.Text
	why.Origin = x.origin(todo)
	why.Because = append([]*Reason{}, reason.Because...)
	if gate := g.GateOn(todoID); gate != nil {
		why.NextCommand = gate.NextCommand()
	} else if todo.Live() {
		why.NextCommand = x.next.NextCommand
	}
	return why, nil
}

// explainer reads the state to find what needs explaining, and causes for the events behind it.
type explainer struct {
	*causes
	g    *aggregates.Goal
	now  events.Time
	next aggregates.Assessment
	// told holds the todos that have been explained, so that none is twice.
	told map[string]bool
}

// todosTold bounds how many todos one explanation goes into.
const todosTold = 5

func (x explainer) running() bool {
	return len(x.g.Turns) > 0 && (x.next.State == events.Waiting || x.next.State == events.Eligible)
}

func (x explainer) goalAnswer() string {
	switch state := x.next.State; {
	case x.running():
		return "running"
	case state == events.OperatorGate:
		return "blocked until a person answers"
	case state == events.Eligible:
		return "ready to run: " + x.next.Reason
	case state == events.Done || state == events.Cancelled || state == events.Paused:
		return string(state)
	default:
		return string(state) + ": " + x.next.Reason
	}
}

func (x explainer) goalReasons() []*Reason {
	var turns []*Reason
	for i := range x.g.Turns {
		turns = append(turns, x.explainTurn(&x.g.Turns[i]))
	}
	if held := x.hold(); len(held)+len(turns) > 0 {
		return append(held, turns...)
	}
	switch g := x.g; {
	case len(g.Causes) > 0:
		return x.planning()
	case x.next.TodoID != "":
		todo := g.Todo(x.next.TodoID)
		return known(append(x.explainTodo(todo).Because, x.origin(todo))...)
	case len(g.Todos) == 0:
		return []*Reason{{Text: "no todo has been added since it was made", Event: x.created.Event}}
	case x.next.Until != 0:
		return x.explainTodos(func(todo *aggregates.Todo) bool { return x.now < todo.NotBefore })
	default:
		return x.explainTodos(func(*aggregates.Todo) bool { return true })
	}
}

// hold returns what keeps every new turn from starting, if anything does.
func (x explainer) hold() (reasons []*Reason) {
	switch g := x.g; x.next.State {
	case events.Cancelled:
		return known(x.closed)
	case events.Done:
		done, _ := g.Progress()
		closed := reasonf(
			x.explainTodos(func(todo *aggregates.Todo) bool { return todo.Status == aggregates.TodoDone }),
			"%s completed, and none is open", english.Plural(done, "todo was", "todos were"))
		closed.Event = x.closed.Event
		return append(slices.Clone(x.closed.Because), closed)
	case events.Paused:
		return known(x.paused)
	case events.OperatorGate:
		for i := range g.Gates {
			reasons = append(reasons, x.explainGate(&g.Gates[i]))
		}
		return reasons
	case events.Throttled:
		return known(x.budget, x.debit.alone())
	case events.Exhausted:
		return known(x.budget, x.ending.alone())
	}
	if x.now < x.g.Outage.Until {
		return known(x.outage)
	}
	return nil
}

func (x explainer) planning() (reasons []*Reason) {
	for _, cause := range x.g.Causes {
		reasons = append(reasons, x.requests[cause.Ref])
	}
	if x.now < x.g.Planning.NotBefore {
		reasons = append(reasons, x.todo("").lastEnding())
	}
	return known(reasons...)
}

// explainGate adds, to a breaker, the turns before the one that tripped it.
func (x explainer) explainGate(gate *aggregates.Gate) *Reason {
	reason := *x.gates[gate.GateID]
	if gate.Kind == events.GateStalled || gate.Kind == events.GateFailing {
		track := x.g.Planning
		if todo := x.g.Todo(gate.TodoID); todo != nil {
			track = todo.Track
		}
		inARow, endings := track.Failures, x.todo(gate.TodoID).endings
		if gate.Kind == events.GateStalled {
			inARow = track.Stalls
		}
		reason.Because = nil
		for _, ending := range slices.Backward(endings[max(0, len(endings)-inARow):]) {
			brief := ending.alone()
			for _, cause := range ending.Because {
				brief.Because = append(brief.Because, cause.alone())
			}
			reason.Because = append(reason.Because, brief)
		}
	}
	return &reason
}

func (x explainer) explainTurn(turn *aggregates.Turn) *Reason {
	doing := map[aggregates.Phase]string{
		aggregates.Queued: "waits for a worker", aggregates.Running: "is with its host",
		aggregates.Validating: "waits for its verdict", aggregates.Settling: "waits to be settled",
	}
	return reasonf(known(x.inTurn[turn.ID][turn.LastEvent]), "%s %s", turn.ID, doing[turn.Phase])
}

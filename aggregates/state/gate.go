package state

import (
	"slices"

	"loopx/events"
)

// Gate is an open question to a person.
type Gate struct {
	events.GateOpened
	TurnID   string      `json:"turn_id,omitempty"`
	OpenedAt events.Time `json:"opened_at"`
}

// Answer is what a person said at a gate.
type Answer struct{ Question, Text string }

// answersKept bounds the answers that later turns are shown.
const answersKept = 20

// Gate returns the open gate with this id, or nil.
func (g *Goal) Gate(id string) *Gate {
	return Find(g.Gates, func(gate *Gate) bool { return gate.GateID == id })
}

// GateOn returns an open gate on a todo, or nil.
func (g *Goal) GateOn(todoID string) *Gate {
	return Find(g.Gates, func(gate *Gate) bool { return gate.TodoID == todoID })
}

func (g *Goal) openGate(e events.Event, data *events.GateOpened) {
	g.Counts.Gates++
	g.Gates = append(slices.Clip(g.Gates), Gate{GateOpened: *data, TurnID: e.TurnID, OpenedAt: e.Time})
}

func (g *Goal) closeGate(id string) error {
	if g.Gate(id) == nil {
		return GateOpen
	}
	g.Gates = without(g.Gates, func(gate Gate) bool { return gate.GateID == id })
	return nil
}

func (g *Goal) answerGate(answer *events.GateAnswered) error {
	gate := g.Gate(answer.GateID)
	if err := g.closeGate(answer.GateID); err != nil {
		return err
	}
	track := g.Track(gate.TodoID)
	track.SinceAnswer = 0
	track.Delay = events.Delay{}
	g.IdlePlans = 0
	if gate.Kind == events.GateOutage {
		g.Outage = Outage{}
	}
	if answer.Text != "" {
		g.Answers = keepLast(g.Answers, Answer{Question: gate.Reason, Text: answer.Text}, answersKept)
	}
	return nil
}

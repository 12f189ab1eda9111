package replay

import (
	"fmt"
	"slices"

	"loopx/events"
)

// Reason is a fact, and the facts that led to it. Its text comes from people and models as it is.
type Reason struct {
	Text string `json:"text"`
	// Event is where the log says so. It is absent if the fact follows from the state.
	Event   *Citation `json:"event,omitempty"`
	Because []*Reason `json:"because,omitempty"`
}

// Citation points to an event.
type Citation struct {
	ID      string      `json:"id"`
	Version uint64      `json:"version"`
	Type    events.Type `json:"type"`
	Time    events.Time `json:"time"`
	Actor   string      `json:"actor"`
	TurnID  string      `json:"turn_id,omitempty"`
}

// Cite returns the citation of an event.
func Cite(e events.Event) Citation {
	return Citation{e.ID, e.Version, e.Type, e.Time, e.Actor, e.TurnID}
}

func reasonf(because []*Reason, format string, args ...any) *Reason {
	return &Reason{Text: fmt.Sprintf(format, args...), Because: because}
}

// known leaves out the reasons that are nil.
func known(reasons ...*Reason) []*Reason {
	return slices.DeleteFunc(reasons, func(reason *Reason) bool { return reason == nil })
}

// alone returns the fact without its causes. Cutting there keeps a long history from being held.
func (r *Reason) alone() *Reason {
	if r == nil {
		return nil
	}
	return &Reason{Text: r.Text, Event: r.Event}
}

// causes keeps, of a whole log, the last event of each kind that the state may need explained.
type causes struct {
	// inTurn holds the events of the open turns, by turn and then by id.
	inTurn map[string]map[string]*Reason

	created, budget, paused, closed, debit, ending, outage *Reason
	todos                                                  map[string]*todoCauses
	// gates holds the open gates, plans the plans, and requests the calls for a plan by their Ref.
	gates, plans, requests map[string]*Reason
}

// todoCauses is a todo's part of causes. The planning turns have one too, with no id.
type todoCauses struct {
	// opened made the todo live and closed ended that. answer is a person's word since its last turn.
	opened, closed, answer *Reason
	// endings holds the ends of its last few turns.
	endings []*Reason
}

const endingsKept = 5

func newCauses() *causes {
	return &causes{
		inTurn: map[string]map[string]*Reason{}, todos: map[string]*todoCauses{},
		gates: map[string]*Reason{}, plans: map[string]*Reason{}, requests: map[string]*Reason{},
	}
}

func (c *causes) todo(id string) *todoCauses {
	if c.todos[id] == nil {
		c.todos[id] = &todoCauses{}
	}
	return c.todos[id]
}

func (t *todoCauses) lastEnding() *Reason {
	if len(t.endings) == 0 {
		return nil
	}
	return t.endings[len(t.endings)-1]
}

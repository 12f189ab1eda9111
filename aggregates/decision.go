package aggregates

import (
	"loopx/aggregates/state"
	"loopx/events"
)

// AddDecision records a person's decision.
type AddDecision events.DecisionRecorded

func (c AddDecision) decide(d *Draft) (err error) {
	c.DecisionID, err = newID(d.Goal, "decision", c.DecisionID, len(d.Goal.Decisions))
	if err != nil {
		return err
	}
	c.Text, err = cleanText("the decision's text", c.Text)
	if err != nil {
		return err
	}
	d.emit("", new(events.DecisionRecorded(c)))
	return nil
}

// recordChoices keeps the decisions of an accepted turn, less those that already stand.
func (d *Draft) recordChoices(turnID, todoID string, choices []events.Choice) {
	g := d.Goal
	for _, choice := range choices {
		stands := func(old *state.Decision) bool { return old.Text == choice.Text && g.InForce(old) }
		if state.Find(g.Decisions, stands) == nil {
			id := freeID(g, "decision", len(g.Decisions)+1, nil)
			d.emit(turnID, &events.DecisionRecorded{DecisionID: id, TodoID: todoID, Choice: choice})
		}
	}
}

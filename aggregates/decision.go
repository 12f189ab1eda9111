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
func (d *Draft) recordChoices(turn *state.Turn) {
	g := d.Goal
	for _, choice := range turn.Work.Result.Decisions {
		stands := func(old *state.Decision) bool { return old.Text == choice.Text && old.SupersededBy == "" }
		if state.Find(g.Decisions, stands) == nil {
			id := freeID(g, "decision", len(g.Decisions)+1, nil)
			d.emit(turn.ID, &events.DecisionRecorded{DecisionID: id, TodoID: turn.TodoID, Choice: choice})
		}
	}
}

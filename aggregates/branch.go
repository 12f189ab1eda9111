package aggregates

import (
	"loopx/aggregates/state"
	"loopx/events"
)

// IsolateGoal lets a goal that writes back go on from its branch instead.
type IsolateGoal struct {
	events.GoalIsolated
	// Pulled is the head whose work the branch holds. The command is fenced if the head has moved since.
	Pulled events.Tree
}

func (c IsolateGoal) decide(d *Draft) error {
	g := d.Goal
	if g.Settings.Isolated || g.Head.ID != c.Pulled.ID {
		return ErrFenced
	}
	if err := CheckIsolable(g); err != nil {
		return err
	}
	d.emit("", &c.GoalIsolated)
	return nil
}

// CheckIsolable refuses a goal with work that rests on the directory's files and is on no branch.
func CheckIsolable(g *state.Goal) error {
	if len(g.Turns) > 0 {
		return underWay(g, &g.Turns[0])
	}
	if g.KeepsWork() {
		const why = "goal %s cannot go on from its branch while a todo has work that no check has passed: " +
			"finish or cancel that todo first"
		return refuse(g, CodeInvalid, why, g.ID)
	}
	return nil
}

package aggregates

import (
	"fmt"

	"loopx/aggregates/state"
	"loopx/events"
)

// TakeEdits brings the person's edits in. It is fenced if the head has moved since they were merged.
type TakeEdits struct {
	events.EditsTaken
	// Onto is the head that they were merged onto.
	Onto events.Tree
	// Unmerged is accepted work that conflicts with them in these files. It leaves the head, for an agent to merge.
	Unmerged  events.Span
	Conflicts []string
}

func (c TakeEdits) decide(d *Draft) error {
	g := d.Goal
	if g.Head.ID != c.Onto.ID || !g.HeadFree() {
		return ErrFenced
	}
	d.emit("", &c.EditsTaken)
	if len(c.Conflicts) == 0 {
		return nil
	}
	const task = "Accepted work conflicts with the user's own edits in %s. Merge the two, keeping both sides' intent."
	spec := events.TodoSpec{Priority: "P0", Text: fmt.Sprintf(task, clip(ListSome(c.Conflicts), maxText/2))}
	return AddTodo{TodoSpec: spec, Sync: &events.Sync{Incoming: c.Unmerged}}.decide(d)
}

// CheckHeadFree refuses a person's change to the head while a turn is being judged on it.
func CheckHeadFree(g *state.Goal) error {
	if g.HeadFree() {
		return nil
	}
	return underWay(g, &g.Turns[0])
}

// RecordWriteBack records that the directory has the work.
type RecordWriteBack events.WrittenBack

func (c RecordWriteBack) decide(d *Draft) error {
	d.emit("", new(events.WrittenBack(c)))
	return nil
}

// HoldWriteBack records why the directory was left alone, once, until that changes.
type HoldWriteBack events.WriteBackHeld

func (c HoldWriteBack) decide(d *Draft) error {
	held := events.WriteBackHeld{Obstacle: c.Obstacle, Detail: clip(c.Detail, maxText)}
	if last := d.Goal.Obstacle; last == nil || *last != held {
		d.emit("", &held)
	}
	return nil
}

package state

import (
	"cmp"
	"slices"

	"loopx/events"
)

// Undelivered reports whether the head has work that the person's directory is still to get.
func (g *Goal) Undelivered() bool {
	return !g.Directory.Tree.IsZero() && g.Directory.Tree.ID != g.Head.ID
}

// Work returns all that the goal has changed, without the person's own edits.
func (g *Goal) Work() events.Span {
	return events.Span{From: cmp.Or(g.Baseline, g.Origin), To: cmp.Or(g.Latest, g.Head)}
}

// HeadFree reports whether a person may move the head: no turn has been, or is being, judged on it.
func (g *Goal) HeadFree() bool {
	judged := func(turn Turn) bool { return turn.Check.Attempt > 0 || turn.Check.Verdict != nil }
	return !slices.ContainsFunc(g.Turns, judged)
}

func (g *Goal) takeEdits(data *events.EditsTaken) error {
	if g.Settings.Isolated || data.Directory.Tree.IsZero() || !g.HeadFree() {
		return EditsBetween
	}
	g.leavePlace()
	if g.Origin.IsZero() {
		g.Origin = data.Head
		g.Commit = data.Directory.Commit
	}
	g.Directory = data.Directory
	g.Head = data.Head
	g.Baseline = data.Baseline
	g.Reference = data.Reference
	g.Obstacle = nil
	return nil
}

func (g *Goal) writeBack(data *events.WrittenBack) error {
	if g.Directory.Tree.IsZero() {
		return DirectoryKnown
	}
	g.Directory.Tree = data.Tree
	g.Obstacle = nil
	return nil
}

// Trees returns those that the goal needs in order to go on.
func (g *Goal) Trees() []events.Tree {
	trees := []events.Tree{g.Origin, g.Head, g.Baseline, g.Reference, g.Latest, g.Directory.Tree}
	for i := range g.Todos {
		if edits := g.Todos[i].Edits; edits != nil {
			trees = append(trees, edits.From, edits.To)
		}
		trees = append(trees, g.Todos[i].Landed.From)
		if held := g.Todos[i].Held; held != nil {
			trees = append(trees, held.Dropped.From, held.Dropped.To)
		}
	}
	for i := range g.Turns {
		turn := &g.Turns[i]
		trees = append(trees, turn.Work.Base, turn.Work.Change.Whole, turn.Span().From, turn.Span().To)
		if verdict := turn.Check.Verdict; verdict != nil {
			trees = append(trees, verdict.Tree)
		}
	}
	return slices.DeleteFunc(trees, events.Tree.IsZero)
}

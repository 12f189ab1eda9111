package aggregates

import (
	"cmp"
	"errors"
	"slices"

	"loopx/events"
)

// applyEnding closes a turn, and keeps what the next one needs to know of it.
func (g *Goal) applyEnding(turn *Turn, at events.Time, ended *events.TurnEnded) error {
	accepted := ended.Outcome == events.Accepted
	switch {
	case turn.Phase != Settling && (ended.Outcome != events.Abandoned || !g.Settings.Isolated):
		return errors.New("the turn has not been reported on")
	case accepted && !turn.passed() || !turn.Purpose.IsCheck() && accepted != turn.Debited:
		return errors.New("a turn is accepted exactly when it passed and was debited")
	}

	if !g.Settings.Isolated {
		g.Latest = cmp.Or(turn.left(), g.Latest)
	}
	todo := g.Todo(turn.TodoID)
	switch {
	case turn.Purpose == events.CheckDoneWhen && ended.Outcome == events.Refused:
		g.Planning.remember(turn, ended.Ending)
	case turn.Purpose.IsCheck():
	case todo == nil:
		g.Planning.advance(turn, ended)
	case todo.Live():
		todo.advance(turn, ended)
		g.keepEdits(todo, turn, accepted)
	case todo.Status == TodoSuperseded:
		g.handEditsOn(todo, turn)
	}
	if accepted && turn.Purpose != events.Planning && !g.Settings.Isolated {
		g.forgetEditsInDirectory()
	}
	g.trackOutage(turn, at, ended)

	id := turn.ID
	g.Turns = without(g.Turns, func(open Turn) bool { return open.ID == id })
	return nil
}

func (g *Goal) trackOutage(turn *Turn, at events.Time, ended *events.TurnEnded) {
	switch {
	case ended.Outcome == events.Outage:
		g.Outage = Outage{Since: cmp.Or(g.Outage.Since, at), Until: ended.NotBefore, Turns: g.Outage.Turns + 1}
		g.Ledger.Turns--
	case turn.Result != nil || ended.Outcome == events.Failed:
		g.Outage = Outage{}
	}
}

// advance moves the breakers and the back-off.
func (t *Track) advance(turn *Turn, ended *events.TurnEnded) {
	accepted := ended.Outcome == events.Accepted
	if accepted && turn.Purpose == events.Planning {
		*t = Track{}
		return
	}
	// Turns that never reached the model would only push the useful ones out of the history.
	if counts(ended.Outcome) || turn.Change.FileCount > 0 {
		t.remember(turn, ended.Ending)
	}
	if !counts(ended.Outcome) {
		return
	}
	t.NotBefore = ended.NotBefore
	t.Stalls, t.Failures = t.Stalls+1, t.Failures+1
	if turn.Change.FileCount > 0 {
		t.Stalls = 0
	}
	switch ended.Outcome {
	case events.Accepted:
		t.Failures, t.Repair = 0, turn.Result.Kind == events.RepairRequired
	case events.Refused, events.Violated:
		t.Repair = true
	}
}

func (t *Track) remember(turn *Turn, ending events.Ending) {
	past := PastTurn{TurnID: turn.ID, Outcome: ending.Outcome, Reason: ending.Reason}
	if turn.Result != nil {
		past.Summary, past.NextAction = turn.Result.Summary, cmp.Or(turn.Result.NextAction, turn.Result.RecommendedAction)
	}
	for _, file := range turn.Change.Files[:min(len(turn.Change.Files), historyFiles)] {
		past.Files = append(past.Files, file.Path)
	}
	if verdict := turn.Verdict; verdict != nil {
		past.Conflicts = verdict.Conflicts
		if run := verdict.FailedRun(); run != nil {
			past.Output = run.Output
		}
	}
	t.History = keepLast(t.History, past, historyLength)
}

// keepEdits tracks the work of a todo that no validation has passed.
func (g *Goal) keepEdits(todo *Todo, turn *Turn, accepted bool) {
	if accepted {
		todo.Worked = todo.Worked || g.changedFiles(turn) || len(turn.Result.Decisions) > 0
		todo.Edits, todo.Merges = nil, ""
		return
	}
	if turn.Change.Tree.IsZero() || turn.Change.FileCount == 0 && todo.Edits == nil {
		return
	}
	edits := Edits{Span: turn.Work(), Conflicts: turn.Conflicts}
	if earlier := todo.Edits; earlier != nil {
		edits.Turns = earlier.Turns
		if !g.Settings.Isolated && !earlier.Shelved {
			edits.From = earlier.From
		}
	}
	if turn.Change.FileCount > 0 {
		edits.Turns = append(slices.Clip(edits.Turns), turn.ID)
	}
	todo.Edits = &edits
	if edits.From.ID == edits.To.ID && todo.Merges == "" {
		todo.Edits = nil
	}
}

// handEditsOn gives what a turn left in the directory to the successor of its superseded todo.
func (g *Goal) handEditsOn(superseded *Todo, turn *Turn) {
	heir := find(g.Todos, func(todo *Todo) bool { return todo.PlanID == superseded.SupersededBy && todo.Live() })
	if heir != nil && !g.Settings.Isolated {
		g.keepEdits(heir, turn, false)
	}
}

// forgetEditsInDirectory follows a pass in place, which judged the whole directory.
func (g *Goal) forgetEditsInDirectory() {
	for holder := g.Holder(); holder != nil; holder = g.Holder() {
		holder.Edits, holder.Worked = nil, true
	}
}

// KeptWork returns the edits that a todo's next turn must merge in before it starts, or nil.
func (g *Goal) KeptWork(todoID string) *Edits {
	if todo := g.Todo(todoID); todo != nil && todo.Edits != nil && (g.Settings.Isolated || todo.Edits.Shelved) {
		return todo.Edits
	}
	return nil
}

// OpenConflicts adds to fresh the files in which a todo's earlier turns were given conflict markers.
func (g *Goal) OpenConflicts(todoID string, fresh []string) []string {
	if todo := g.Todo(todoID); todo != nil && todo.Edits != nil {
		fresh = slices.Concat(fresh, todo.Edits.Conflicts)
	}
	all := slices.Compact(slices.Sorted(slices.Values(fresh)))
	return all[:min(len(all), events.MaxListed)]
}

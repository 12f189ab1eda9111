package aggregates

import (
	"fmt"

	"loopx/aggregates/state"
	"loopx/events"
)

// ClaimsTodo reports whether the turn is of a kind that can complete its todo.
func ClaimsTodo(turn *state.Turn) bool {
	result := turn.Work.Result
	progressed := result != nil && result.Kind == events.ValidatedProgress
	return progressed || turn.Purpose == events.CheckTodo || turn.Held != nil
}

// completes reports whether a passed turn closes its todo.
func completes(g *state.Goal, turn *state.Turn) bool {
	todo := g.Todo(turn.TodoID)
	switch {
	case todo == nil || !todo.SameTask(turn.TodoSpec) || !ClaimsTodo(turn):
		return false
	case todo.Accept != "":
		return turn.PassedOwnCheck()
	case turn.Purpose == events.CheckTodo:
		return true
	case turn.Held != nil:
		return turn.Held.Complete
	default:
		worked := todo.Worked || g.ChangedFiles(turn) || len(turn.Work.Result.Decisions) > 0
		return turn.Work.Result.TodoComplete && worked
	}
}

// whyIncomplete explains a todo that stays open although more was claimed or checked, or returns "".
func whyIncomplete(g *state.Goal, turn *state.Turn) string {
	todo := g.Todo(turn.TodoID)
	switch {
	case todo == nil || completes(g, turn):
		return ""
	case !todo.SameTask(turn.TodoSpec):
		return "the todo was edited meanwhile, so it stays open"
	case turn.Check.Verdict.Accept != nil:
		return fmt.Sprintf("the todo stays open: its own check `%s` did not pass", todo.Accept)
	case ClaimsTodo(turn) && turn.Work.Result != nil && turn.Work.Result.TodoComplete:
		return "the todo stays open: its turns have changed no file and recorded no decision"
	default:
		return ""
	}
}

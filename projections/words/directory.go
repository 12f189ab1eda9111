package words

import (
	"fmt"

	"loopx/aggregates"
	"loopx/events"
)

// Obstacle says what keeps work out of the directory.
func Obstacle(held *events.WriteBackHeld) string {
	switch held.Obstacle {
	case events.ObstacleConflict:
		return "the work conflicts with your own edits in " + held.Detail
	case events.ObstacleBranch:
		return "it is on another branch now, " + held.Detail
	case events.ObstacleGitBusy:
		return "git is in the middle of a " + held.Detail
	default:
		return held.Detail
	}
}

// NotWrittenBack says why accepted work is not in the directory and how to get it, or returns "".
func NotWrittenBack(a aggregates.Assessment) string {
	if a.Obstacle == nil {
		return ""
	}
	run, sync := Command(a.GoalID, "run"), Command(a.GoalID, "goal sync")
	way := fmt.Sprintf("Once that is over, `%s` writes it", run)
	switch a.Obstacle.Obstacle {
	case events.ObstacleConflict:
		way = fmt.Sprintf("`%s` adds a todo to merge the two (cancel it to keep only yours)", sync)
	case events.ObstacleBranch:
		way = fmt.Sprintf("Switch back and `%s` writes it, or `%s` brings it to this branch", run, sync)
	}
	const text = "Accepted work is not in your directory: %s. %s. `%s` puts it on a branch of its own."
	return fmt.Sprintf(text, Obstacle(a.Obstacle), way, Command(a.GoalID, "goal pull"))
}

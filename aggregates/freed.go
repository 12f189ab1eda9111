package aggregates

import (
	"loopx/aggregates/state"
	"loopx/events"
)

// Collectable reports whether a goal needs its files no more.
func Collectable(g *state.Goal) bool {
	return g.Finished() && !g.Undelivered() && len(g.Gates)+len(g.Turns) == 0
}

// CheckFreeable refuses a goal that has no trees on the bus, or still needs them.
func CheckFreeable(g *state.Goal) error {
	switch {
	case !g.Settings.Isolated:
		return refuse(g, CodeInvalid, "goal %s is not isolated, so it has no trees on the bus", g.ID)
	case !Collectable(g):
		return refuse(g, CodeInvalid, "goal %s has not finished, so it needs its trees: cancel it first", g.ID)
	default:
		return nil
	}
}

// FreeTrees gives up an isolated goal's trees for good. It does nothing if the goal has moved on from Version,
// at which the caller saw that its work was safe.
type FreeTrees struct{ Version uint64 }

func (c FreeTrees) decide(d *Draft) error {
	if d.Goal.Freed || d.Goal.Version != c.Version {
		return nil
	}
	if err := CheckFreeable(d.Goal); err != nil {
		return err
	}
	d.emit("", &events.TreesFreed{})
	return nil
}

// Freed returns the error for whatever needs the trees of a freed goal.
func Freed(goalID string) error {
	text := "the trees of goal " + goalID + " were freed by `loopx gc`: its log and its turns' diffs remain, " +
		"and more work takes a new goal"
	return &Error{Code: CodeTreesFreed, Text: text, GoalID: goalID}
}

// needsTrees reports whether an event would set a finished goal to work again.
func needsTrees(data events.Data) bool {
	switch data.(type) {
	case *events.GoalReopened, *events.TurnStarted, *events.TurnUndone:
		return true
	default:
		return false
	}
}

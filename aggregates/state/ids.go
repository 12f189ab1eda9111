package state

import (
	"strconv"
	"strings"

	"loopx/events"
)

// Turn and gate ids carry their goal's id, so that each names one thing on the whole bus.
// Turns with no work step are numbered apart, as checks.
const (
	turnInfix  = "-turn-"
	checkInfix = "-check-"
	gateInfix  = "-gate-"
)

// TurnID returns the id of a goal's nth turn.
func TurnID(goalID string, n int) string { return goalID + turnInfix + strconv.Itoa(n) }

// NextTurnID returns the id that the next turn of a purpose will have.
func (g *Goal) NextTurnID(purpose events.Purpose) string {
	if purpose.IsCheck() {
		return g.ID + checkInfix + strconv.Itoa(g.Counts.Checks+1)
	}
	return TurnID(g.ID, g.Counts.Turns+1)
}

// NextGateID returns the id that the next gate will have.
func (g *Goal) NextGateID() string { return g.ID + gateInfix + strconv.Itoa(g.Counts.Gates+1) }

// SplitTurnID is the inverse of TurnID.
func SplitTurnID(id string) (goalID string, n int, ok bool) { return splitID(id, turnInfix) }

// SplitCheckID returns the goal and the number of a check.
func SplitCheckID(id string) (goalID string, n int, ok bool) { return splitID(id, checkInfix) }

func splitID(id, infix string) (goalID string, n int, ok bool) {
	at := strings.LastIndex(id, infix)
	if at < 1 {
		return "", 0, false
	}
	n, err := strconv.Atoi(id[at+len(infix):])
	return id[:at], n, err == nil && n > 0
}

// GoalOf returns the goal that the id of a turn or a gate belongs to, or "".
func GoalOf(id string) string {
	for _, infix := range []string{turnInfix, checkInfix, gateInfix} {
		if goalID, _, ok := splitID(id, infix); ok {
			return goalID
		}
	}
	return ""
}

// FullID completes an id that leaves out its goal, such as turn-3, or its kind too, such as 3.
func (g *Goal) FullID(kind, id string) string {
	if _, err := strconv.Atoi(id); err == nil {
		id = kind + "-" + id
	}
	if GoalOf(g.ID+"-"+id) == g.ID {
		return g.ID + "-" + id
	}
	return id
}

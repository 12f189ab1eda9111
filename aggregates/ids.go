package aggregates

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"loopx/events"
)

// Turn, check and gate ids carry their goal's id, so that each names one thing on the whole bus.
const (
	turnInfix  = "-turn-"
	checkInfix = "-check-"
	gateInfix  = "-gate-"
)

// TurnID returns the id of a goal's nth turn.
func TurnID(goalID string, n int) string { return goalID + turnInfix + strconv.Itoa(n) }

// GateID returns the id of a goal's nth gate.
func GateID(goalID string, n int) string { return goalID + gateInfix + strconv.Itoa(n) }

func checkID(goalID string, n int) string { return goalID + checkInfix + strconv.Itoa(n) }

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

// CheckID says why id cannot name a thing of this kind, if it cannot.
func CheckID(kind, id string) error {
	if !events.ValidID(id) {
		return fmt.Errorf("%s id %.80q is not allowed: use 1 to 64 letters, digits, - and _, not starting with -", kind, id)
	}
	return nil
}

// taken reports whether a todo or a decision has this id. A plan supersedes both by id alone.
func (g *Goal) taken(id string) bool { return g.Todo(id) != nil || g.Decision(id) != nil }

// freeID returns the first id of the form kind-N, from N = from, that is not in use.
func freeID(kind string, from int, inUse func(string) bool) string {
	for n := from; ; n++ {
		if id := kind + "-" + strconv.Itoa(n); !inUse(id) {
			return id
		}
	}
}

// newID checks the id that was chosen for a todo or decision, or makes one if none was.
func (g *Goal) newID(kind, chosen string, existing int) (string, error) {
	if chosen == "" {
		return freeID(kind, existing+1, g.taken), nil
	}
	if g.taken(chosen) {
		return "", fmt.Errorf("goal %s already has a todo or decision called %s: choose another id", g.ID, chosen)
	}
	return chosen, CheckID(kind, chosen)
}

// GoalOf returns the goal that the id of a turn, a check or a gate belongs to, or "".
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

// GoalIDFor makes an id from the first words of an objective, and a suffix that sets it apart.
func GoalIDFor(objective, suffix string) string {
	const longest = 20
	slug := ""
	for word := range strings.FieldsFuncSeq(strings.ToLower(objective), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }) {
		if len(slug)+len(word) > longest {
			break
		}
		slug += word + "-"
	}
	return cmp.Or(slug, "goal-") + suffix
}

// TodoName names a todo in a sentence.
func TodoName(id string) string {
	if strings.HasPrefix(id, "todo") {
		return id
	}
	return "todo " + id
}

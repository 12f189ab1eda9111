package aggregates

import (
	"fmt"
	"slices"
	"strings"

	"loopx/events"
)

// Gate is an open question to a person.
type Gate struct {
	events.GateOpened
	TurnID   string      `json:"turn_id,omitempty"`
	OpenedAt events.Time `json:"opened_at"`
}

// Answer is what a person said at a gate.
type Answer struct{ Question, Text string }

// answersKept bounds the answers that later turns are shown.
const answersKept = 20

// blocksGoal is true of a violation too, because the directory is shared.
func (gate *Gate) blocksGoal() bool { return gate.TodoID == "" || gate.Kind == events.GateViolation }

// NextCommand returns the command that deals with the gate.
func (gate *Gate) NextCommand() string {
	answer := "loopx gate answer " + gate.GateID
	switch gate.Kind {
	case events.GateViolation:
		return "loopx turn undo " + gate.TurnID + "  # or: " + answer + " --accept-changes"
	case events.GateEnvironment, events.GateOutage, events.GateCrashing:
		return answer
	default:
		return answer + " --text TEXT"
	}
}

func (gate *Gate) assessment() Assessment {
	return Assessment{State: events.OperatorGate, Reason: gate.Reason, NextCommand: gate.NextCommand()}
}

// ViolationGate returns the gate that blocks the in-place directory, or nil.
func (g *Goal) ViolationGate() *Gate {
	return find(g.Gates, func(gate *Gate) bool { return gate.Kind == events.GateViolation })
}

// OpenGate returns the open gate with this id, or an error for a person.
func (g *Goal) OpenGate(id string) (*Gate, error) {
	if gate := g.Gate(id); gate != nil {
		return gate, nil
	}
	return nil, fmt.Errorf("goal %s has no open gate %.80q: `%s` shows them", g.ID, id, g.Command("gate list"))
}

// AnswerGate closes a gate, and gives its todo a fresh run at the breakers.
type AnswerGate struct {
	events.GateAnswered
	// Restored is set when the paths behind a violation have been found to be as they were.
	Restored bool
}

func (c AnswerGate) decide(d *Decision) error {
	gate, err := d.Goal.OpenGate(c.GateID)
	if err != nil {
		return err
	}
	switch violation := gate.Kind == events.GateViolation; {
	case violation && !c.AcceptChanges && !c.Restored:
		return fmt.Errorf("the changes behind %s are still there: %s", gate.GateID, gate.NextCommand())
	case !violation && c.AcceptChanges:
		return fmt.Errorf("gate %s is not about changed paths: leave out --accept-changes", gate.GateID)
	}
	if c.Text != "" {
		if c.Text, err = cleanText("the answer", c.Text); err != nil {
			return err
		}
	}
	d.emit(gate.TurnID, &c.GateAnswered)
	return nil
}

func (d *Decision) openGate(turnID string, gate events.GateOpened) {
	g := d.Goal
	if g.Cancelled && gate.Kind != events.GateViolation {
		return
	}
	// Parallel turns meet a broken environment together, but a person is asked once.
	shared := gate.Kind == events.GateEnvironment || gate.Kind == events.GateOutage
	if shared && slices.ContainsFunc(g.Gates, func(open Gate) bool { return open.Kind == gate.Kind }) {
		return
	}
	gate.GateID = GateID(g.ID, g.Counts.Gates+1)
	d.emit(turnID, &gate)
}

func (d *Decision) openViolationGate(turnID, todoID string, violations []events.Violation) {
	d.openGate(turnID, events.GateOpened{
		Kind: events.GateViolation, TodoID: todoID, Violations: violations,
		Reason: turnID + " " + describeViolations(violations),
	})
}

func (d *Decision) closeGates(reason string, match func(Gate) bool) {
	for _, gate := range d.Goal.Gates {
		if match(gate) {
			d.emit(gate.TurnID, &events.GateClosed{GateID: gate.GateID, Reason: reason})
		}
	}
}

// closeGatesOn closes the gates of a todo that is no longer live. A violation outlasts its todo.
func (d *Decision) closeGatesOn(todoID string) {
	d.closeGates(TodoName(todoID)+" is "+string(d.Goal.Todo(todoID).Status), func(gate Gate) bool {
		return gate.TodoID == todoID && gate.Kind != events.GateViolation
	})
}

var ruleWords = map[events.Rule]string{
	events.RuleOutOfScope: "outside the write scope",
	events.RuleProtected:  "protected",
	events.RuleReadOnly:   "a planning turn writes no files",
	events.RuleRefLost:    "a git ref was lost",
	events.RuleSecretLost: "a secret file was lost",
	events.RuleSecretLeak: "holds a secret's value",
}

func describeViolations(violations []events.Violation) string {
	described := make([]string, len(violations))
	for i, violation := range violations {
		described[i] = fmt.Sprintf("%s (%s)", violation.Path, ruleWords[violation.Rule])
	}
	return "changed what it must not: " + ListSome(described)
}

// ListSome joins the first few items, and counts the rest.
func ListSome(items []string) string {
	const shown = 10
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

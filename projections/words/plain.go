package words

import (
	"strings"

	"loopx/events"
)

// State names a goal's state for a person. JSON keeps the state itself.
func State(state events.GoalState) string {
	switch state {
	case events.Eligible:
		return "ready"
	case events.OperatorGate:
		return "needs you"
	case events.Exhausted:
		return "out of budget"
	default:
		return string(state)
	}
}

// Claim completes "the agent".
func Claim(result *events.Result) string {
	switch result.Kind {
	case events.RepairRequired:
		return "says its work needs repair"
	case events.ReplanRequired:
		return "asks for a new plan"
	case events.UserActionRequired:
		return "has a question"
	case events.Wait:
		return "has to wait"
	case events.IterationFailed:
		return "gave up"
	}
	if result.TodoComplete {
		return "says it is done"
	}
	return "reports progress"
}

// GateKind names why a gate is open.
func GateKind(kind events.GateKind) string {
	if kind == events.GateIterationFailed {
		return "the agent gave up"
	}
	return strings.ReplaceAll(string(kind), "_", " ")
}

package projections

import "loopx/events"

// AsTurn returns an event's payload, with that of a check in the shape of a turn's.
func AsTurn(e events.Event) events.Data {
	switch data := e.Data.(type) {
	case *events.CheckStarted:
		return &events.TurnStarted{Opening: data.Opening}
	case *events.Checked:
		return &events.Validated{Verdict: data.Verdict}
	case *events.CheckEnded:
		return &events.TurnEnded{Ending: data.Ending}
	default:
		return data
	}
}

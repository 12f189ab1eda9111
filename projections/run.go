package projections

import (
	"loopx/aggregates/state"
	"loopx/events"
)

// RunSummary says where a run left its goal, what has changed and what the run cost.
type RunSummary struct {
	Summary
	// Stopped says why the run ended, if that was not for the goal's own reason.
	Stopped string `json:"stopped,omitempty"`
	// Files is the goal's whole change so far, with changed and deleted tests first.
	Files     []events.FileChange `json:"files"`
	FileCount int                 `json:"file_count"`
	// Unkept names what turns changed and loopx did not keep, such as ignored files.
	Unkept  []string       `json:"unkept,omitempty"`
	Cost    Cost           `json:"run"`
	Seconds events.Seconds `json:"seconds"`
}

// Cost is what one run used.
type Cost struct {
	Turns  int   `json:"turns"`
	Slots  int   `json:"slots"`
	Tokens int64 `json:"tokens"`
}

// CostBetween returns what a goal used from one state to a later one.
func CostBetween(before, after *state.Goal) Cost {
	return Cost{
		Turns:  after.Counts.Turns - before.Counts.Turns + endedOf(before, after),
		Slots:  after.Ledger.Slots - before.Ledger.Slots,
		Tokens: after.Ledger.Tokens - before.Ledger.Tokens,
	}
}

// endedOf counts the agents' turns that were open before, and that the run has seen to their end.
func endedOf(before, after *state.Goal) (n int) {
	for i := range before.Turns {
		if turn := &before.Turns[i]; turn.Has(events.StepWork) && after.Turn(turn.ID) == nil {
			n++
		}
	}
	return n
}

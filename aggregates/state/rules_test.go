package state_test

import (
	"fmt"
	"slices"
	"testing"

	"loopx/aggregates/state"
	"loopx/events"
)

// failedTurns returns turns on todo a whose hosts give no result.
func failedTurns(count int) (log []forged) {
	for n := range count {
		turn := fmt.Sprint("turn-", n+1)
		failure := &events.TurnFailed{Report: first, Failure: events.Failure{Kind: events.TimeLimit}}
		log = append(log, allowed, start(turn, "a", 1), forged{turn, &events.TurnClaimed{Attempt: 1}},
			forged{turn, failure}, end(turn, events.Failed))
	}
	return log
}

// facts says all that these logs are about.
func facts(g *state.Goal) string {
	var running []string
	for _, turn := range g.Turns {
		running = append(running, turn.TodoID)
	}
	const format = "a is %s; %d turns, %d slots, %d gates; running %v"
	return fmt.Sprintf(format, g.Todo("a").Status, g.Counts.Turns, g.Ledger.Slots, len(g.Gates), running)
}

// Today's rules would have decided none of these logs. Loading does not ask them.
func TestALogDecidedUnderOtherRulesLoadsWhole(t *testing.T) {
	accept := []forged{debit, end("turn-1", events.Accepted)}
	gate := forged{"turn-1", &events.GateOpened{GateID: "g-gate-1", Kind: events.GateFailing, TodoID: "a"}}
	for name, c := range map[string]struct {
		scene string
		log   []forged
		want  string
	}{
		"a todo completed with no change and no claim": {
			claimed + "; report progress; judge", slices.Concat([]forged{complete("a")}, accept),
			"a is done; 1 turns, 1 slots, 0 gates; running []",
		},
		"a todo completed although the host asked for a repair": {
			claimed + "; report repair_required changed; judge", slices.Concat([]forged{complete("a")}, accept),
			"a is done; 1 turns, 1 slots, 0 gates; running []",
		},
		"a todo left open although it was claimed and changed": {
			ready + "; set review=off; start; claim; report progress changed complete; judge", accept,
			"a is open; 1 turns, 1 slots, 0 gates; running []",
		},
		"a gate after one failure": {
			ready, append(failedTurns(1), gate), "a is open; 1 turns, 0 slots, 1 gates; running []",
		},
		"no gate after ten failures": {
			ready, failedTurns(10), "a is open; 10 turns, 0 slots, 0 gates; running []",
		},
		"a turn beside a gate on its todo": {
			ready + "; turn user_action_required", []forged{allowed, start("turn-2", "a", 1)},
			"a is open; 2 turns, 0 slots, 1 gates; running [a]",
		},
		"a turn beside a gate on the goal": {
			ready + "; turn auth_failed", []forged{allowed, start("turn-2", "b", 1)},
			"a is open; 2 turns, 0 slots, 1 gates; running [b]",
		},
		"a turn during a back-off": {
			ready + "; turn wait", []forged{allowed, start("turn-2", "a", 1)},
			"a is open; 2 turns, 0 slots, 0 gates; running [a]",
		},
		"a turn out of the order of priority": {
			"create; todo a priority=P0; todo b priority=P4", []forged{allowed, start("turn-1", "b", 1)},
			"a is open; 1 turns, 0 slots, 0 gates; running [b]",
		},
		"a retry of a failure that has none today": {
			claimed, []forged{
				{"turn-1", &events.TurnFailed{
					Report: first, Failure: events.Failure{Kind: events.AuthFailed}, RetryAt: 1,
				}},
				claim(2, "origin"),
			},
			"a is open; 1 turns, 0 slots, 0 gates; running [a]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for schema := 1; schema <= events.Schema; schema++ {
				g := scene(t, c.scene, schema)
				load(t, g, schema, c.log...)
				if got := facts(g); got != c.want {
					t.Errorf("in schema %d: %s", schema, got)
				}
			}
		})
	}
}

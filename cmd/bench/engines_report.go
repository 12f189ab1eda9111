package main

import (
	"fmt"
	"slices"
	"time"
)

func (b *bench) reportEngines(l lineup) {
	where := "in a process of its own"
	if b.inProcessBus {
		where = "in that process too"
	}
	figures := table{append(b.loadHeader("Engine"), "Disk flushes a turn, one goal")}
	for _, e := range present(l.fleet, l.apart, l.session, l.long, l.crowd, l.dbos, l.queues, l.temporal) {
		row, flushes := []string{e.name}, absent
		for _, goals := range b.loads {
			row = append(row, pace(goals, e.perTurn[goals]))
		}
		if b.countsFlushes && e.turns > 0 {
			flushes = fmt.Sprintf("%.1f", float64(e.flushes)/float64(e.turns))
		}
		figures.add(append(row, flushes)...)
	}
	figures.print("Turns on the engines", fmt.Sprintf("Medians of %d rounds of about %s, with fsync on everywhere. "+
		"On the peers a turn is two steps that do nothing, each returning 400 bytes. On loopx it is a whole governed turn, "+
		"in which only the host (a summary of 400 bytes), the check (no output) and the workspace (no diff) do nothing, "+
		"and no process is started or confined. "+
		"The roles and the peers' workers run in the benchmark's process, and the bus %s. "+
		"After each round the turns are counted in the engine's own records.", b.rounds, b.round, where))
	b.engineRatios(l).print("The engines against their targets", "")
	b.peerSetups(present(l.dbos, l.queues, l.temporal)).print("The peers' settings",
		"One short trial of each. The one in bold was measured above. "+
			"What was far behind with fewer goals was not tried with more.")
}

func (b *bench) loadHeader(first string) []string {
	header := []string{first}
	for _, goals := range b.loads {
		if goals == 1 {
			header = append(header, "One goal, a turn")
		} else {
			header = append(header, fmt.Sprintf("%d goals, turns/s", goals))
		}
	}
	return header
}

// pace shows the time of a turn for one goal, and the turns a second for several.
func pace(goals int, perTurn time.Duration) string {
	switch {
	case perTurn == 0:
		return absent
	case goals == 1:
		return millis(perTurn)
	default:
		return count(int(time.Second / perTurn))
	}
}

// against returns how many times as long as other's an engine's turns took, if both were measured.
func (e *engine) against(other *engine, goals int) (_ float64, measured bool) {
	if other == nil || e.perTurn[goals] == 0 || other.perTurn[goals] == 0 {
		return 0, false
	}
	return ratio(e.perTurn[goals], other.perTurn[goals]), true
}

func (b *bench) engineRatios(l lineup) table {
	t := table{{"Engine", "Measure", "Ratio", "Target"}}
	for _, e := range present(l.fleet, l.apart, l.session) {
		if slower, measured := e.against(l.temporal, 1); measured {
			t.add(e.name, "Time a turn with one goal, to Temporal's", times(slower), target("0.20x or less", slower <= 0.2))
		}
		if slower, measured := e.against(l.dbos, 1); measured {
			t.add(e.name, "Time a turn with one goal, to DBOS's", times(slower), absent)
		}
		for _, goals := range b.loads {
			if slower, measured := e.against(l.dbos, goals); measured && goals > 1 {
				verdict := absent
				if goals == 128 {
					verdict = target("2x", slower <= 0.5) + "; " + target("at least 1x", slower <= 1)
				}
				t.add(e.name, fmt.Sprintf("Turns a second with %d goals, to DBOS's", goals), times(1/slower), verdict)
			}
		}
	}
	for _, e := range present(l.apart) {
		if slower, measured := e.against(l.queues, 128); measured {
			t.add(e.name, "Turns a second with 128 goals, to DBOS's queues", times(1/slower), target("2x", slower <= 0.5))
		}
	}
	for _, e := range present(l.long, l.crowd) {
		for _, goals := range b.loads {
			if slower, measured := e.against(l.fleet, goals); measured {
				t.add(
					e.name,
					fmt.Sprintf("Time a turn with %d at once, to the small case", goals),
					times(slower),
					scaleTarget(slower),
				)
			}
		}
	}
	return t
}

func (b *bench) peerSetups(peers []*engine) table {
	t := table{slices.Insert(b.loadHeader("Settings"), 0, "Peer")}
	for _, e := range peers {
		for _, s := range e.setups {
			row := []string{e.name, s.name}
			for _, goals := range b.loads {
				cell := pace(goals, s.tried[goals])
				if s == e.best(goals) {
					cell = "**" + cell + "**"
				}
				row = append(row, cell)
			}
			t.add(row...)
		}
	}
	return t
}

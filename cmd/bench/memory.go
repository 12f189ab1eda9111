package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"loopx/aggregates"
	"loopx/bus"
)

// measureIdle watches the real program in each role, with nothing to do.
func measureIdle(b *bench) {
	const (
		memoryLimit = 40e6
		// The kernel counts in ticks of 10 ms, so one tick may be charged for next to nothing.
		tick     = 10 * time.Millisecond
		cpuLimit = 0.001
	)
	w := b.newWorld()
	w.newGoals(b.usual.goals)
	var servers []*server
	for _, role := range roles {
		s := b.serve(w.loopx(w.root, string(role)))
		b.awaitText(s, "loopx "+string(role), "ready")
		servers = append(servers, s)
	}
	servers = append(servers, w.server)
	b.sleep(time.Second)
	var before []time.Duration
	for _, s := range servers {
		before = append(before, b.cpuTime(s))
	}
	b.sleep(b.idle)

	t := table{{"Process", "Resident", "Target", "CPU, of one core", "Target"}}
	for i, s := range servers {
		memory, used := b.resident(s), (b.cpuTime(s) - before[i]).Round(tick)
		share := fmt.Sprintf("%.2f%%", 100*ratio(used, b.idle))
		if s == w.server {
			t.add("`loopx serve`", megabytes(memory), absent, share, absent)
			continue
		}
		t.add(fmt.Sprintf("`loopx %s`", roles[i]), megabytes(memory), target("40 MB", memory <= memoryLimit),
			share, target("none measurable", used <= tick || ratio(used, b.idle) <= cpuLimit))
	}
	t.print(
		"An idle fleet",
		fmt.Sprintf("Watched for %s. Resident memory includes the program's own pages, which the processes share. "+
			"CPU is measurable if it is over 0.1%% and over one tick of the kernel's clock.", b.idle),
	)
}

// measureSoak samples the memory of each role, in a process of its own, over many turns.
func measureSoak(b *bench) {
	const (
		goals, samples = 128, 10
		// flat is how much the second half's peak may exceed the first half's.
		flat = 1.1
	)
	w := b.newWorld()
	w.ensureQueue()
	self, err := os.Executable()
	b.check(err)
	var servers []*server
	for _, role := range roles {
		cmd := w.commandIn(w.root, self)
		cmd.Env = slices.Concat(w.env, []string{roleVariable + "=" + string(role)})
		s := b.serve(cmd)
		b.awaitText(s, "the "+string(role), "ready")
		servers = append(servers, s)
	}
	servers = append(servers, w.server)

	ids, turns := w.newGoals(goals), (b.soakTurns+goals-1)/goals
	header, memory := []string{"Process"}, make([][]uint64, len(servers))
	started := time.Now()
	w.allow(w.store, ids, turns, aggregates.StartGoal{})
	w.followDebits(goals*turns, func(debited int) {
		if debited%(goals*turns/samples) == 0 {
			header = append(header, count(debited))
			for i, s := range servers {
				memory[i] = append(memory[i], b.resident(s))
			}
		}
	})
	took := time.Since(started)
	w.verifyDebits(0, ids, turns)

	t := table{append(header, "Growth", "Target")}
	for i, taken := range memory {
		growth := float64(slices.Max(taken[samples/2:])) / float64(slices.Max(taken[:samples/2]))
		row, verdict := []string{"bus"}, absent
		if i < len(roles) {
			row, verdict = []string{string(roles[i])}, target("flat, "+times(flat), growth <= flat)
		}
		for _, bytes := range taken {
			row = append(row, fmt.Sprint(bytes/1e6))
		}
		t.add(append(row, times(growth), verdict)...)
	}
	t.print("A soak", fmt.Sprintf("Resident MB after so many turns of %d goals, at %s turns a second. "+
		"Each role is a process of the benchmark's program, which is larger than loopx. "+
		"Growth is the second half's peak over the first half's.",
		goals, pace(goals, took/time.Duration(goals*turns))))
}

// followDebits calls seen with the count of debits as each comes, until there are total or they stop.
func (w *world) followDebits(total int, seen func(debited int)) {
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	stalled, debited := time.AfterFunc(patience, cancel), 0
	defer stalled.Stop()
	for _, err := range w.store.Bus.Follow(ctx, bus.Filter{Types: debits}, 0) {
		w.check(err)
		stalled.Reset(patience)
		debited++
		if seen(debited); debited == total {
			return
		}
	}
}

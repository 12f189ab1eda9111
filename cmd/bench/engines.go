package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// engine is something that runs durable turns.
type engine struct {
	name string
	// setups are the ways to configure it. The fastest at each load is the one that is measured.
	setups      []*setup
	oneGoalOnly bool

	// perTurn holds the median time between turns, by the number of goals.
	perTurn map[int]time.Duration
	// flushes and turns are summed over the rounds with one goal.
	flushes, turns int
}

type setup struct {
	name string
	// run takes each goal through so many turns, one after another, verifies that they were
	// recorded, and returns how long they took.
	run func(goals, turns int) time.Duration
	// tried holds the time between turns in a short trial, by the number of goals.
	tried map[int]time.Duration
}

func newEngine(name string, setups ...*setup) *engine {
	for _, s := range setups {
		s.tried = map[int]time.Duration{}
	}
	return &engine{name: name, setups: setups, perTurn: map[int]time.Duration{}}
}

func ourEngine(name string, run func(goals, turns int) time.Duration) *engine {
	return newEngine("loopx, "+name, &setup{run: run})
}

func (e *engine) forOneGoal() *engine {
	e.oneGoalOnly = true
	return e
}

// lineup holds the engines of a run. One that was not chosen is nil.
type lineup struct{ fleet, apart, session, long, crowd, dbos, queues, temporal *engine }

func present(engines ...*engine) []*engine {
	return slices.DeleteFunc(engines, func(e *engine) bool { return e == nil })
}

func measureEngines(b *bench) {
	var l lineup
	if b.chosen("engines", "temporal") {
		// Temporal keeps a core busy long after a round, so it runs alone and is gone before the others.
		b.check(b.scope("temporal", func(b *bench) {
			l.temporal = b.startTemporal()
			b.race(l.temporal)
		}))
	}
	if b.chosen("engines", "dbos", "queues") {
		l.dbos, l.queues = b.startDBOS()
	}
	if b.chosen("engines", "fleet", "scale") {
		l.fleet = ourEngine("three roles on one store", b.newEngineWorld().newSharedFleet().run)
	}
	if b.chosen("engines", "apart") {
		w := b.newEngineWorld()
		l.apart = ourEngine("a store and a connection for each role", w.newFleet(w.newStore).run)
	}
	if b.chosen("engines", "session") {
		l.session = ourEngine("one session, as in `loopx run`", b.newEngineWorld().runSession).forOneGoal()
	}
	if b.chosen("engines", "scale") {
		l.long, l.crowd = b.longEngine(), b.crowdEngine()
	}
	b.race(present(l.fleet, l.dbos, l.apart, l.queues, l.session, l.long, l.crowd)...)
	b.reportEngines(l)
}

func (b *bench) longEngine() *engine {
	w := b.newEngineWorld()
	w.longIsolatedGoal("long", b.longEvents)
	f := w.newSharedFleet()
	f.goals = func(int) []string { return []string{"long"} }
	return ourEngine(fmt.Sprintf("one store, %s events in the goal", count(b.longEvents)), f.run).forOneGoal()
}

func (b *bench) crowdEngine() *engine {
	w := b.newEngineWorld()
	w.newGoals(b.crowdGoals)
	return ourEngine(fmt.Sprintf("one store, %s goals on the bus", count(b.crowdGoals)), w.newSharedFleet().run)
}

// race measures the engines at every load, in rounds that take turns.
func (b *bench) race(engines ...*engine) {
	flushDisks()
	for _, goals := range slices.Sorted(slices.Values(b.loads)) {
		entered := slices.DeleteFunc(slices.Clone(engines), func(e *engine) bool { return e.oneGoalOnly && goals > 1 })
		var rounds []func() time.Duration
		for _, e := range entered {
			log.Printf("  %s, with %d at once", e.name, goals)
			rounds = append(rounds, b.roundOf(e, goals))
		}
		for i, perTurn := range medians(b.rounds, rounds...) {
			entered[i].perTurn[goals] = perTurn
		}
	}
	for _, e := range engines {
		if b.countsFlushes && e.flushes < e.turns {
			b.fatalf("%s is not durable: it flushed the disk %d times in %d turns", e.name, e.flushes, e.turns)
		}
	}
}

// roundOf tries an engine's setups, and returns a function that runs one round on the best.
func (b *bench) roundOf(e *engine, goals int) func() time.Duration {
	for _, s := range e.contenders(goals) {
		first := max(1, 8/goals)
		perTurn := s.run(goals, first) / time.Duration(goals*first)
		// One turn a goal that takes a whole round is trial enough.
		if turns := turnsIn(b.round/2, goals, perTurn); turns > first {
			perTurn = s.run(goals, turns) / time.Duration(goals*turns)
		}
		s.tried[goals] = perTurn
	}
	best := e.best(goals)
	turns := turnsIn(b.round, goals, best.tried[goals])
	return func() time.Duration {
		before := diskFlushes()
		took := best.run(goals, turns)
		if goals == 1 {
			e.flushes, e.turns = e.flushes+diskFlushes()-before, e.turns+turns
		}
		return took / time.Duration(goals*turns)
	}
}

// turnsIn returns how many turns each goal needs to fill a stretch of time.
func turnsIn(stretch time.Duration, goals int, perTurn time.Duration) int {
	return int(stretch/perTurn)/goals + 1
}

// contenders leaves out the setups that were far behind at a lower load of several goals.
func (e *engine) contenders(goals int) []*setup {
	const farBehind = 1.5
	return slices.DeleteFunc(slices.Clone(e.setups), func(s *setup) bool {
		for load, perTurn := range s.tried {
			if load > 1 && load < goals && ratio(perTurn, e.best(load).tried[load]) > farBehind {
				return true
			}
		}
		return false
	})
}

// best returns the setup that was fastest in its trial with so many goals.
func (e *engine) best(goals int) *setup {
	tried := slices.DeleteFunc(slices.Clone(e.setups), func(s *setup) bool { return s.tried[goals] == 0 })
	return slices.MinFunc(tried, func(a, b *setup) int { return cmp.Compare(a.tried[goals], b.tried[goals]) })
}

// inParallel times the work of so many goals, all at once.
func (b *bench) inParallel(goals int, work func(goal int) error) time.Duration {
	var group errgroup.Group
	started := time.Now()
	for goal := range goals {
		group.Go(func() error { return work(goal) })
	}
	b.check(group.Wait())
	return time.Since(started)
}

// shape is how a peer's turns are divided among workflows.
type shape string

const (
	workflowPerTurn shape = "a workflow a turn"
	workflowPerGoal shape = "a workflow a goal"
)

// split returns how many workflows make up a goal's turns, and how many turns each has.
func (s shape) split(turns int) (workflows, each int) {
	if s == workflowPerGoal {
		return 1, turns
	}
	return turns, 1
}

// step is a peer's step.
func step(context.Context) (string, error) { return payload, nil }

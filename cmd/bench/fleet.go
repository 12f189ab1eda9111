package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/workers"
)

var roles = []bus.Role{bus.Scheduler, bus.Worker, bus.Validator}

// concurrency is the scheduler's default. Workers and validators get as much, so no turn queues.
const concurrency = 256

func newPost(role bus.Role) *workers.Post {
	post := &workers.Post{Role: role, Queue: events.DefaultQueue, Concurrency: concurrency, Log: slog.Default()}
	if role != bus.Scheduler {
		post.Hosts = []events.HostKind{isolatedSettings().Runner.Host.Kind}
	}
	return post
}

// roleVariable makes this program play one role for the bus of LOOPX_HOME, and nothing else.
const roleVariable = "LOOPX_BENCH_ROLE"

func serveOneRole(ctx context.Context, role bus.Role, home string) error {
	connection, err := bus.Connect(ctx, bus.Options{Home: home, Guest: true})
	if err != nil {
		return err
	}
	defer connection.Close()
	post := newPost(role)
	post.Ready = func() { log.Print("ready") }
	node := newNode(store.New(connection, filepath.Join(home, string(role))), home, os.Environ())
	return post.Serve(ctx, node)
}

// fleet is the three roles, in this process, on the shared consumers of a world's bus.
type fleet struct {
	*world
	// goals returns the goals for a round.
	goals func(count int) []string
	// left counts the debits that the round still needs. The last one is sent on finished.
	left     atomic.Int64
	finished chan time.Time
}

// newFleet starts the roles, each on the store that storeFor returns.
func (w *world) newFleet(storeFor func() *store.Store) *fleet {
	f := &fleet{world: w, goals: w.newGoals, finished: make(chan time.Time, 1)}
	w.ensureQueue()
	var serving sync.WaitGroup
	for _, role := range roles {
		node := newNode(storeFor(), w.home, w.env)
		node.OnAppend = f.countDebits
		serving.Go(func() {
			if err := newPost(role).Serve(w.ctx, node); err != nil && w.ctx.Err() == nil {
				log.Printf("the %s has stopped: %v", role, err)
			}
		})
	}
	w.cleanup(serving.Wait)
	return f
}

// newSharedFleet starts the roles on one store and one connection.
func (w *world) newSharedFleet() *fleet { return w.newFleet(func() *store.Store { return w.store }) }

// ensureQueue does the part of `goal start` that is not an event.
func (w *world) ensureQueue() {
	settings := isolatedSettings()
	w.check(w.store.Bus.EnsureQueue(w.ctx, events.FleetQueue(settings.Runner.Host.Kind, settings.Queue)))
}

func (f *fleet) countDebits(change store.Change) {
	for _, e := range change.Events {
		if e.Type == debits[0] && f.left.Add(-1) == 0 {
			f.finished <- time.Now()
		}
	}
}

// run times a round, from the start of its goals to the bus's acknowledgement of the last debit.
func (f *fleet) run(goals, turns int) time.Duration {
	ids := f.goals(goals)
	f.awaitRest()
	before := f.lastSequence()
	f.left.Store(int64(goals * turns))
	started := time.Now()
	f.allow(f.store, ids, turns, aggregates.StartGoal{})
	ended := f.awaitDebits()
	f.awaitRest()
	f.verifyDebits(before, ids, turns)
	return ended.Sub(started)
}

// awaitDebits returns the time of the round's last debit. If they stop coming, the log says why.
func (f *fleet) awaitDebits() time.Time {
	for {
		left := f.left.Load()
		select {
		case at := <-f.finished:
			return at
		case <-f.ctx.Done():
			f.check(f.ctx.Err())
		case <-time.After(patience / 4):
			if f.left.Load() == left {
				return time.Now()
			}
		}
	}
}

// awaitRest returns once no wake-up is left over, to slow down whatever is timed next.
func (f *fleet) awaitRest() {
	f.await("the fleet to rest", func() error {
		backlog, err := f.store.Bus.Backlog(f.ctx)
		if slices.ContainsFunc(backlog, func(queue bus.QueueBacklog) bool { return queue.Waiting+queue.InProgress > 0 }) {
			return fmt.Errorf("its backlog is %+v", backlog)
		}
		return err
	})
}

// runSession times what `loopx run` does: the three roles in one process, for one goal.
func (w *world) runSession(_, turns int) time.Duration {
	ids := w.newGoals(1)
	w.allow(w.store, ids, turns)
	head, err := w.store.Load(w.ctx, ids[0])
	w.check(err)
	started := time.Now()
	session, err := workers.Open(w.ctx, newNode(w.store, w.home, w.env), head)
	w.check(err)
	_, err = session.Run(workers.Request{})
	took := time.Since(started)
	w.check(session.Close())
	w.check(err)
	w.verifyDebits(head.Guard, ids, turns)
	return took
}

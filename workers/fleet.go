package workers

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
)

// Post is one role of the fleet, as this process plays it.
type Post struct {
	Role bus.Role
	// Hosts and Queue select the turns. A scheduler takes every goal.
	Hosts       []events.HostKind
	Queue       string
	Concurrency int
	Version     string
	Log         *slog.Logger
	// Ready, if set, is called once the process answers on the bus.
	Ready func()

	busy atomic.Int64
}

// Busy returns how many wake-ups are being handled.
func (p *Post) Busy() int { return int(p.busy.Load()) }

func (p *Post) queues() (queues []string) {
	for _, kind := range p.Hosts {
		queues = append(queues, events.FleetQueue(kind, p.Queue))
	}
	return queues
}

// Serve plays a role for the goals that were started on the bus. When ctx ends it takes no more
// work, and returns once what it holds is finished.
func (n *Node) Serve(ctx context.Context, post *Post) error {
	machine, _ := os.Hostname()
	member := bus.Member{
		ID: n.ID, Role: post.Role, Machine: machine, PID: os.Getpid(), Queues: post.queues(),
		Concurrency: post.Concurrency, Version: post.Version, Since: n.Store.Time(),
	}
	leave, err := n.Store.Bus.Announce(n.ID, func() bus.Member {
		now := member
		now.Busy = post.Busy()
		return now
	})
	if err != nil {
		return err
	}
	defer leave()
	if post.Ready != nil {
		post.Ready()
	}

	handle := map[bus.Role]handler{
		bus.Scheduler: n.schedule,
		bus.Worker:    n.fleetTurns(n.exclusive(bus.Worker, n.work)),
		bus.Validator: n.fleetTurns(n.exclusive(bus.Validator, n.validate)),
	}[post.Role]
	return n.Store.Bus.ConsumeShared(ctx, post.Role, member.Queues, post.Concurrency, func(ctx context.Context, message bus.Message) (time.Time, error) {
		if events.IsPlace(message.Queue) || message.Staged || !events.ValidID(message.GoalID) {
			return time.Time{}, nil
		}
		post.busy.Add(1)
		defer post.busy.Add(-1)
		again, err := handle(ctx, wakeOf(message))
		if errors.Is(err, aggregates.ErrNoGoal) {
			return time.Time{}, nil
		}
		if err != nil {
			post.Log.Error("will try again", "goal_id", message.GoalID, "error", err)
		}
		return again, err
	})
}

// fleetTurns keeps the fleet off goals that were not started, and off the turns of a `run` that lives.
func (n *Node) fleetTurns(handle handler) handler {
	return func(ctx context.Context, w wake) (time.Time, error) {
		g, turn, err := n.look(ctx, w, func(g *aggregates.Goal, turn *aggregates.Turn) bool { return g.Started && turn.Owner == "" })
		if err != nil || turn == nil || !g.Started {
			return time.Time{}, err
		}
		if turn.Owner != "" {
			if held, err := n.holds(ctx, g, turn.Owner); err != nil || held {
				return n.Store.Now().Add(leaseCheck), err
			}
		}
		return handle(ctx, w)
	}
}

// CheckHost says why this machine cannot run a host's turns, if it cannot. A generic host's
// program comes with each goal, so there is nothing to check beforehand.
func (n *Node) CheckHost(ctx context.Context, kind events.HostKind) error {
	if kind == events.HostGeneric {
		return nil
	}
	runner := aggregates.DefaultSettings().Runner
	runner.Host.Kind = kind
	_, err := n.readyAdapter(ctx, n.hostConfig(&aggregates.Goal{}, runner))
	return err
}

package workers

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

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
	leave, err := n.announce(ctx, post)
	if err != nil {
		return err
	}
	defer leave()

	handle := n.fleetHandler(post)
	return n.Store.Bus.ConsumeShared(ctx, post.Role, post.queues(), post.Concurrency, post.Ready, func(ctx context.Context, message bus.Message) (time.Time, error) {
		if events.IsPlace(message.Queue) || message.Staged || !events.ValidID(message.GoalID) {
			return time.Time{}, nil
		}
		post.busy.Add(1)
		defer post.busy.Add(-1)
		w := wakeOf(message)
		if w.forValidator && post.Role == bus.Scheduler {
			return time.Time{}, nil
		}
		again, err := handle(ctx, w)
		if errors.Is(err, aggregates.ErrNoGoal) {
			return time.Time{}, nil
		}
		if err != nil {
			post.Log.Error("will try again", "goal_id", w.goalID, "turn_id", w.turnID, "error", err)
		}
		return again, err
	})
}

// announce answers for this process's claims until leave is called. Once ctx ends it names no queue,
// since it takes nothing more from any.
func (n *Node) announce(ctx context.Context, post *Post) (leave func(), err error) {
	machine, _ := os.Hostname()
	since := n.Store.Time()
	return n.Store.Bus.Announce(n.ID, func() bus.Member {
		member := bus.Member{
			ID: n.ID, Role: post.Role, Machine: machine, PID: os.Getpid(), Queues: []string{},
			Concurrency: post.Concurrency, Busy: post.Busy(), Version: post.Version, Since: since,
		}
		if ctx.Err() == nil {
			member.Queues = append(member.Queues, post.queues()...)
		}
		return member
	})
}

func (n *Node) fleetHandler(post *Post) handler {
	if post.Role == bus.Scheduler {
		return newestOnly(n.schedule)
	}
	handle := n.work
	if post.Role == bus.Validator {
		handle = n.validate
	}
	return n.fleetTurns(n.exclusive(post.Role, func(ctx context.Context, w wake) (time.Time, error) {
		again, err := handle(ctx, w)
		if errors.Is(err, aggregates.ErrFenced) {
			post.Log.Info("the turn has moved on, so nothing was recorded", "goal_id", w.goalID, "turn_id", w.turnID)
		}
		return again, err
	}))
}

// newestOnly drops a goal's wake-up once a later one has come, which the bus will repeat until it
// is dealt with. Otherwise every event of a throttled goal would stay behind as an alarm clock.
func newestOnly(handle handler) handler {
	const goalsRemembered = 4096
	newest, _ := lru.New[string, uint64](goalsRemembered) // fails only for a size below 1
	return func(ctx context.Context, w wake) (time.Time, error) {
		if later, _ := newest.Get(w.goalID); later > w.sequence {
			return time.Time{}, nil
		}
		newest.Add(w.goalID, w.sequence)
		return handle(ctx, w)
	}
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

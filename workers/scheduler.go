package workers

import (
	"cmp"
	"context"
	"time"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/protect"
)

// TurnRequest is what a caller may say about the turn that it asks for.
type TurnRequest struct {
	AgentID    string
	InstanceID string
	// Runner, if set, overrides the goal's.
	Runner *events.Runner
	// Notify is a shell line that the caller runs afterwards, so its script must be protected too.
	Notify string
}

func (r TurnRequest) runner(g *aggregates.Goal) events.Runner {
	return *cmp.Or(r.Runner, &g.Settings.Runner)
}

// Protected returns the paths that a goal's turn must not change.
func Protected(g *aggregates.Goal, request TurnRequest) []string {
	settings, lines := g.Settings, g.Accepts()
	settings.Runner = request.runner(g)
	if request.Notify != "" {
		lines = append(lines, request.Notify)
	}
	return protect.Paths(settings, lines)
}

// startTurn asks the quota gate. If a turn may run, it signs and stores the envelope first.
func (n *Node) startTurn(ctx context.Context, d *aggregates.Decision, owner string, request TurnRequest) error {
	g := d.Goal
	start := aggregates.StartTurn{Owner: owner, AgentID: request.AgentID, InstanceID: request.InstanceID, Runner: request.Runner}
	next := g.Assess(d.Now)
	if next.ShouldRun {
		start.Protected = Protected(g, request)
	}
	if next.ShouldRun && !next.Purpose.IsCheck() {
		brief, err := n.brief(ctx, g, next, request, start.Protected)
		if err != nil {
			return err
		}
		envelope, err := host.Sign(brief)
		if err != nil {
			return err
		}
		if start.Envelope, err = n.Store.Bus.PutBlob(ctx, envelope); err != nil {
			return err
		}
	}
	return d.Decide(start)
}

// settle is the scheduler of a session, which starts its turns itself.
func (n *Node) settle(ctx context.Context, w wake) (time.Time, error) {
	_, err := n.decide(ctx, bus.Scheduler, w, func(d *aggregates.Decision) error { return d.Decide(aggregates.Settle{}) })
	return time.Time{}, err
}

// schedule is the scheduler of the fleet. It settles, then starts every turn that may run.
func (n *Node) schedule(ctx context.Context, w wake) (again time.Time, err error) {
	_, err = n.decide(ctx, bus.Scheduler, w, func(d *aggregates.Decision) error {
		g := d.Goal
		if again = (time.Time{}); !g.Started {
			return nil
		}
		err := d.Decide(aggregates.Settle{})
		for err == nil && g.Assess(d.Now).ShouldRun {
			err = cmp.Or(n.Store.Bus.EnsureQueue(ctx, g.Queue(g.Settings.Runner)), n.startTurn(ctx, d, "", TurnRequest{}))
		}
		if err != nil || g.Done {
			return err
		}
		if until := g.Assess(d.Now).Until; until != 0 {
			again = until.Std()
		}
		if len(g.Turns) > 0 {
			return nil
		}
		return n.startTurn(ctx, d, "", TurnRequest{}) // records why the goal stands still
	})
	return again, err
}

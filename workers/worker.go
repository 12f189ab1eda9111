package workers

import (
	"cmp"
	"context"
	"time"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
	"loopx/workers/host"
)

// work is the worker: it claims a turn, runs the host once and reports what really changed.
func (n *Node) work(ctx context.Context, w wake) (time.Time, error) {
	g, turn, err := n.look(ctx, w, func(_ *aggregates.Goal, turn *aggregates.Turn) bool {
		return turn.Phase == aggregates.Queued && turn.Attempt == 0
	})
	for err == nil && turn != nil {
		var report aggregates.ReportAttempt
		switch turn.Phase {
		case aggregates.Queued:
			if due, err := n.dueAt(ctx, g, turn); err != nil || due.After(n.Store.Now()) {
				return due, err
			}
			report, err = n.attempt(ctx, g, turn)
		case aggregates.Running:
			if held, err := n.holds(ctx, g, turn.Worker); err != nil || held {
				return n.Store.Now().Add(leaseCheck), err
			}
			report, err = n.lostLease(ctx, g, turn)
		default:
			return time.Time{}, nil
		}
		if err == nil {
			g, turn, err = n.report(ctx, g, turn, report)
		}
	}
	return time.Time{}, err
}

// dueAt returns when the next attempt may start: after its own wait and the provider's cool-down.
func (n *Node) dueAt(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn) (time.Time, error) {
	cooling, err := n.Store.Bus.CoolingUntil(ctx, n.provider(g, turn))
	return max(events.At(cooling), turn.RetryAt).Std(), err
}

func (n *Node) provider(g *aggregates.Goal, turn *aggregates.Turn) string {
	if adapter, known := n.Hosts(turn.Runner.Host.Kind); known {
		return adapter.Provider(n.Machine.HostConfig(g.ID, turn.Runner, nil))
	}
	return string(turn.Runner.Host.Kind)
}

// report records an attempt even if this process is being stopped, and shares a rate limit.
func (n *Node) report(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn, report aggregates.ReportAttempt) (*aggregates.Goal, *aggregates.Turn, error) {
	ctx = context.WithoutCancel(ctx)
	change, err := n.do(ctx, bus.Worker, g.ID, report)
	if err != nil {
		return nil, nil, err
	}
	reported := change.Turn(turn.ID)
	if report.Failure != nil && report.Failure.Kind == events.RateLimited {
		err = n.Store.Bus.CoolDown(ctx, n.provider(g, turn), change.CoolDown(reported, n.Store.Time()).Std())
	}
	return change.Goal, reported, err
}

// lostLease reports for a worker that died. In place, what its host did is still there to check.
func (n *Node) lostLease(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn) (aggregates.ReportAttempt, error) {
	report := aggregates.ReportAttempt{
		TurnID: turn.ID, Report: events.Report{Attempt: turn.Attempt},
		Failure: host.Fail(events.LeaseLost, "%s died or hung before it reported", turn.Worker),
	}
	if g.Settings.Isolated {
		return report, nil
	}
	place, err := n.Workspaces(g, turn.Runner)
	if err != nil {
		return report, err
	}
	files, err := place.Open(ctx, turn.Base)
	if err != nil {
		return report, err
	}
	rules := n.rulesOf(g, turn)
	rules.Secrets = n.Machine.knownSecrets(turn.Runner)
	report.Change, err = n.capture(ctx, files, rules, n.Machine.redactor(g, turn.Runner, files.Path(), rules.Secrets))
	return report, cmp.Or(err, files.Close())
}

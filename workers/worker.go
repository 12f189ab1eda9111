package workers

import (
	"cmp"
	"context"
	"errors"
	"time"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/privacy"
	"loopx/workers/workspace"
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
	ctx, provider := context.WithoutCancel(ctx), n.provider(g, turn)
	change, err := n.do(ctx, bus.Worker, g.ID, report)
	if err != nil {
		return nil, nil, err
	}
	turn = change.Turn(turn.ID)
	if report.Failure != nil && report.Failure.Kind == events.RateLimited {
		err = n.Store.Bus.CoolDown(ctx, provider, change.CoolDown(turn, n.Store.Time()).Std())
	}
	return change.Goal, turn, err
}

// attempt claims the next attempt and makes it.
func (n *Node) attempt(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn) (report aggregates.ReportAttempt, err error) {
	place, err := n.Workspaces(g, turn.Runner)
	if err != nil {
		return report, err
	}
	rules := n.rulesOf(g, turn)
	rules.Secrets = n.Machine.knownSecrets(turn.Runner)
	if turn, err = n.claim(ctx, place, g, turn, rules); err != nil {
		return report, err
	}
	report = aggregates.ReportAttempt{TurnID: turn.ID, Report: events.Report{Attempt: turn.Attempt}}

	files, err := place.Open(ctx, turn.Base)
	if err != nil {
		redactor := n.Machine.redactor(g, turn.Runner, "", rules.Secrets)
		report.Failure = unlessStopped(ctx, host.Fail(events.EnvironmentFault, "no checkout: %s", redactor().Text(err.Error())))
		return report, nil
	}
	defer files.Close()
	redactor := n.Machine.redactor(g, turn.Runner, files.Path(), rules.Secrets)

	wanted, release := n.whileWanted(ctx, g.ID, turn)
	defer release()
	if problem := n.setUp(wanted, g, turn, files, redactor); problem != "" {
		report.Failure = unlessStopped(wanted, host.Fail(events.EnvironmentFault, "%s", problem))
		return report, nil
	}
	outcome := n.runHost(wanted, g, turn, files)

	report.Usage, report.HostVersion, report.Failure = outcome.Usage, outcome.Version, outcome.Failure
	if outcome.Result != nil {
		report.Result = new(redactor().Result(*outcome.Result))
	} else {
		report.Failure.Message = redactor().Text(report.Failure.Message)
	}
	report.Change, err = n.capture(context.WithoutCancel(ctx), files, rules, redactor)
	return report, err
}

// claim takes the lease. The first attempt fixes the turn's base.
func (n *Node) claim(ctx context.Context, place Workspace, g *aggregates.Goal, turn *aggregates.Turn, rules workspace.Rules) (*aggregates.Turn, error) {
	claim := events.TurnClaimed{Attempt: turn.Attempt + 1, Worker: n.ID, Base: turn.Base, Onto: turn.Onto, Conflicts: turn.Conflicts}
	if turn.Attempt == 0 {
		start, err := place.Begin(ctx, g.KeptWork(turn.TodoID), rules)
		if err != nil {
			return nil, err
		}
		claim.Base, claim.Onto, claim.Conflicts = start.Base, start.Onto, g.OpenConflicts(turn.TodoID, start.Conflicts)
	}
	change, err := n.do(ctx, bus.Worker, g.ID, aggregates.ClaimTurn{TurnID: turn.ID, TurnClaimed: claim})
	if err != nil {
		return nil, err
	}
	return change.Turn(turn.ID), nil
}

// runHost hands the signed request to the host, within what is left of the turn's limits.
func (n *Node) runHost(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn, files Files) host.Outcome {
	job := host.Job{
		Config: n.Machine.HostConfig(g.ID, turn.Runner, g.Settings.Env), Attempt: turn.Attempt,
		MaxSteps: turn.Runner.Limits.MaxSteps - turn.Steps, MaxTokens: turn.MaxTokens - turn.Tokens,
	}
	job.Dir, job.Jail = files.Path(), n.Machine.jail(files.Ledger())
	job.Progress = func(step host.Step) { n.OnStep(turn.ID, step) }
	if job.MaxSteps <= 0 {
		return host.Outcome{Failure: host.Fail(events.StepLimit, "earlier attempts used all the turn's steps")}
	}
	if job.MaxTokens <= 0 {
		return host.Outcome{Failure: host.Fail(events.TokenLimit, "earlier attempts used all the turn's tokens")}
	}

	adapter, err := n.readyAdapter(ctx, job.Config)
	if err == nil {
		job.Request, err = n.request(ctx, turn.Envelope)
	}
	if err != nil {
		return host.Outcome{Failure: unlessStopped(ctx, host.Fail(events.EnvironmentFault, "%v", err))}
	}

	timeout := turn.Runner.Limits.Timeout.Duration()
	timed, cancel := context.WithTimeout(ctx, timeout-turn.Elapsed)
	defer cancel()
	outcome := adapter.Run(timed, job)
	if outcome.Failure != nil && outcome.Failure.Kind == events.Interrupted && ctx.Err() == nil {
		outcome.Failure = host.Fail(events.TimeLimit, "the turn ran past its %s (--timeout-seconds)", timeout)
	}
	return outcome
}

func (n *Node) readyAdapter(ctx context.Context, config host.Config) (host.Adapter, error) {
	adapter, known := n.Hosts(config.Host.Kind)
	if !known {
		return nil, errors.New("this loopx has no host " + string(config.Host.Kind))
	}
	return adapter, adapter.Check(ctx, config)
}

func (n *Node) request(ctx context.Context, envelope events.Digest) (host.Request, error) {
	signed, err := n.Store.Bus.Blob(ctx, envelope)
	if err != nil {
		return host.Request{}, err
	}
	return host.Verify(signed)
}

// unlessStopped keeps the environment from being blamed for what a signal or a cancellation did.
func unlessStopped(ctx context.Context, failure *events.Failure) *events.Failure {
	if ctx.Err() != nil {
		return &events.Failure{Kind: events.Interrupted}
	}
	return failure
}

// capture checks the real diff, and stores its patch redacted.
func (n *Node) capture(ctx context.Context, files Files, rules workspace.Rules, redactor func() *privacy.Redactor) (events.Change, error) {
	change, err := files.Capture(ctx, rules)
	if err != nil || len(change.Patch) == 0 {
		return change.Change, err
	}
	for i := range change.Files {
		change.Files[i].Path = redactor().Text(change.Files[i].Path)
	}
	change.Diff, err = n.putText(ctx, redactor().Bytes(change.Patch))
	return change.Change, err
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

package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/privacy"
	"loopx/workers/workspace"
)

// attempt claims the next attempt and makes it. It fails only if it has nothing to report, and the
// lease is then lost; any other trouble is the attempt's failure.
func (n *Node) attempt(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn) (report aggregates.ReportAttempt, err error) {
	place, err := n.Workspaces(g, turn.Runner)
	if err != nil {
		return report, err
	}
	rules := n.rulesOf(g, turn)
	rules.Secrets = n.Machine.knownSecrets(turn.Runner)
	claim, fault := nextClaim(ctx, place, g, turn, rules)
	if unreportable(g, fault) {
		return report, fault
	}
	claim.Worker = n.ID
	claimed, err := n.do(ctx, bus.Worker, g.ID, aggregates.ClaimTurn{TurnID: turn.ID, TurnClaimed: claim})
	if err != nil {
		return report, err
	}
	turn = claimed.Turn(turn.ID)

	if fault == nil {
		report, fault = n.runAttempt(ctx, place, g, turn, rules)
	}
	if unreportable(g, fault) {
		return report, fault
	}
	if fault != nil {
		redactor := n.Machine.redactor(g, turn.Runner, "", rules.Secrets)
		report.Result, report.Failure = nil, unlessStopped(ctx, host.Fail(blame(fault), "%s", redactor().Text(fault.Error())))
	}
	report.TurnID, report.Attempt = turn.ID, turn.Attempt
	return report, nil
}

// unreportable is true for a fault that costs the lease instead of being the attempt's failure.
func unreportable(g *aggregates.Goal, fault error) bool {
	return fault != nil && (!g.Settings.Isolated || bus.Passing(fault))
}

// errUncaptured marks work that cannot be carried out of its checkout, which is the host's doing.
var errUncaptured = errors.New("the turn's work could not be captured")

func blame(fault error) events.FailureKind {
	if errors.Is(fault, errUncaptured) {
		return events.ContractRejected
	}
	return events.EnvironmentFault
}

// nextClaim returns the claim on the next attempt. The first attempt fixes the turn's base.
func nextClaim(ctx context.Context, place Workspace, g *aggregates.Goal, turn *aggregates.Turn, rules workspace.Rules) (events.TurnClaimed, error) {
	if turn.Attempt > 0 {
		return events.TurnClaimed{Attempt: turn.Attempt + 1, Base: turn.Base, Onto: turn.Onto, Conflicts: turn.Conflicts}, nil
	}
	start, err := place.Begin(ctx, g.KeptWork(turn.TodoID), rules)
	return events.TurnClaimed{Attempt: 1, Base: cmp.Or(start.Base, g.Head), Onto: start.Onto, Conflicts: g.OpenConflicts(turn.TodoID, start.Conflicts)}, err
}

// runAttempt prepares the files, runs the host among them and captures what it left.
func (n *Node) runAttempt(ctx context.Context, place Workspace, g *aggregates.Goal, turn *aggregates.Turn, rules workspace.Rules) (report aggregates.ReportAttempt, err error) {
	files, err := place.Open(ctx, turn.Base)
	if err != nil {
		return report, fmt.Errorf("no checkout: %w", err)
	}
	defer files.Close()
	redactor := n.Machine.redactor(g, turn.Runner, files.Path(), rules.Secrets)
	wanted, release := n.whileWanted(ctx, g.ID, turn)
	defer release()
	if problem := n.setUp(wanted, g, turn, files, redactor); problem != "" {
		report.Failure = unlessStopped(wanted, host.Fail(events.EnvironmentFault, "%s", problem))
		return report, nil
	}
	request, err := n.request(context.WithoutCancel(ctx), turn.Envelope)
	if bus.Passing(err) {
		return report, err
	}
	outcome := host.Outcome{Failure: host.Fail(events.ContractRejected, "its brief cannot be read: %v", err)}
	if err == nil {
		outcome = n.runHost(wanted, g, turn, files, request)
	}

	report.Usage, report.HostVersion, report.Failure = outcome.Usage, outcome.Version, outcome.Failure
	if outcome.Result != nil {
		report.Result = new(redactor().Result(*outcome.Result))
	} else {
		report.Failure.Message = redactor().Text(report.Failure.Message)
	}
	if report.Change, err = n.capture(context.WithoutCancel(ctx), files, rules, redactor); err != nil {
		return report, fmt.Errorf("%w: %w", errUncaptured, err)
	}
	return report, nil
}

// runHost hands the signed request to the host, within what is left of the turn's limits.
func (n *Node) runHost(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn, files Files, request host.Request) host.Outcome {
	job := host.Job{
		Config: n.Machine.HostConfig(g.ID, turn.Runner, g.Settings.Env), Request: request, Attempt: turn.Attempt,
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
	for i, file := range change.Files {
		// A hundred paths as long as a file system allows would not fit in an event.
		change.Files[i].Path = fmt.Sprintf("%.300s", redactor().Text(file.Path))
	}
	change.Diff, err = n.putText(ctx, redactor().Bytes(change.Patch))
	return change.Change, err
}

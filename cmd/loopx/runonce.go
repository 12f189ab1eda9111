package main

import (
	"cmp"
	"context"
	"reflect"
	"regexp"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/goalspec"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
)

// execution is the result of run-once, under LoopX's keys.
type execution struct {
	Status      string            `json:"status"`
	GoalID      string            `json:"goal_id"`
	TurnID      string            `json:"turn_id,omitempty"`
	TodoID      string            `json:"todo_id,omitempty"`
	Replayed    bool              `json:"replayed"`
	ResultKind  events.ResultKind `json:"result_kind,omitempty"`
	Outcome     events.Outcome    `json:"outcome,omitempty"`
	Reason      string            `json:"reason,omitempty"`
	Error       string            `json:"error,omitempty"`
	Validation  validation        `json:"validation"`
	HostFailure *hostFailure      `json:"host_failure,omitempty"`
	// Effects are those of this call alone.
	Effects       effects            `json:"effects"`
	TodoCompleted bool               `json:"todo_completed"`
	Violations    []events.Violation `json:"violations,omitempty"`
	// Next is what should-run says afterwards.
	Next shouldRun `json:"next"`
}

type validation struct {
	Status   events.Status `json:"status"`
	ExitCode *int          `json:"exit_code,omitempty"`
}

type hostFailure struct {
	events.Failure
	Retryable bool `json:"retryable"`
	Attempt   int  `json:"attempt"`
}

type effects struct {
	HostInvoked  bool `json:"host_invoked"`
	StateWritten bool `json:"state_written"`
	QuotaSpent   bool `json:"quota_spent"`
}

const notRequired events.Status = "not_required"

func (a *app) turnRunOnce() *cobra.Command {
	var request workers.TurnRequest
	cmd := &cobra.Command{
		Use: "run-once", Short: "Run one governed turn; without --execute, say what it would be",
		Long: `Run one governed turn: check the quota, run the host, validate, and spend a slot only if that passes.
The host and validator flags override the goal's for this turn. An interrupted turn is finished first.`,
		Example: "  loopx turn run-once --execute\n  loopx turn run-once --goal-id g --validation-command-json '[\"go\",\"test\",\"./...\"]' --execute",
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	execute := flags.Bool("execute", false, "really run the turn")
	mode := flags.String("execution-mode", "isolated-headless", "the only mode: a fresh session with nobody at the keyboard")
	flags.StringVar(&request.AgentID, "agent-id", "", "a name for the agent, for the log")
	flags.StringVar(&request.InstanceID, "turn-instance-id", "", "a `key` that runs and spends at most once")
	a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		if *mode != "isolated-headless" {
			return usagef("--execution-mode must be isolated-headless, not %q", *mode)
		}
		if err := cmp.Or(checkName("agent-id", request.AgentID), checkName("turn-instance-id", request.InstanceID)); err != nil {
			return err
		}
		settings, err := goalspec.Apply(flags, head.Settings, a.Machine)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(settings.Runner, head.Settings.Runner) {
			request.Runner = &settings.Runner
		}
		if !*execute {
			return a.preview(ctx, head, request)
		}
		return a.runOnce(ctx, head, request)
	})
	goalspec.BindRunner(flags, new(aggregates.DefaultSettings().Runner), "")
	a.dshHomeFlag(cmd)
	runnerCompletions(cmd)
	return cmd
}

func checkName(flag, name string) error {
	if name == "" || len(name) <= 128 && regexp.MustCompile(`^[\pL\pN][\pL\pN._:@/-]*$`).MatchString(name) {
		return nil
	}
	return usagef("--%s takes up to 128 letters, digits and ._:@/-, starting with a letter or digit", flag)
}

func (a *app) preview(ctx context.Context, head *store.Head, request workers.TurnRequest) error {
	next, err := a.shouldRun(ctx, head)
	if err != nil {
		return err
	}
	result := execution{Status: "preview", GoalID: head.ID, TodoID: next.TodoID, Reason: next.Reason, Validation: validation{Status: notRequired}, Next: next}
	if request.InstanceID != "" {
		result.TurnID = head.TurnByKey(request.InstanceID)
	}
	return a.print(result, func() {
		if result.TurnID != "" {
			a.out.Linef("This key has had its turn, %s, so --execute would run no other.", result.TurnID)
			return
		}
		if !next.ShouldRun {
			a.showShouldRun(next)
			return
		}
		runner := *cmp.Or(request.Runner, &head.Settings.Runner)
		a.out.Linef("Would run %s with %s, in %s", projections.DescribePurpose(next.Purpose, next.TodoID), runner.Host.Kind, runner.Project)
		a.out.Linef("%s %s", a.out.In(render.Faint, "validator:"), cmp.Or(runner.Validator.Command.String(), "none yet: give --validate"))
		showProtected(a.out, workers.Protected(head.Goal, request))
		a.out.Linef("Nothing was run: add --execute.")
	})
}

func (a *app) runOnce(ctx context.Context, before *store.Head, request workers.TurnRequest) error {
	var once workers.Once
	if err := a.inSession(ctx, before, func(s *workers.Session, _ *render.Progress) (err error) {
		once, err = s.RunOnce(request)
		return err
	}); err != nil {
		return err
	}
	head := once.Head
	result := execution{Status: "failed", GoalID: head.ID, Replayed: once.Replayed, Validation: validation{Status: notRequired}}
	if once.TurnID == "" {
		result.Next, result.Reason, result.Error = a.assessed(head, once.Refusal), once.Refusal.Reason, "no turn may run: "+once.Refusal.Reason
		return a.conclude(false, exitFailed, result, func() { a.showShouldRun(result.Next) })
	}

	turn, err := projections.FindTurnSince(ctx, a.Store, head, once.From, once.TurnID)
	if err != nil {
		return err
	}
	result.Next = a.assessed(head, head.Assess(a.Store.Time()))
	result.describe(turn, a.ID)
	return a.conclude(result.Error == "", exitFailed, result, func() {
		if once.Replayed {
			a.out.Linef("This key has had its turn, and nothing ran again:")
		}
		a.out.Ending(turn)
		a.showFailedCheck(ctx, turn.Verdict)
		if !result.Next.ShouldRun {
			a.showShouldRun(result.Next)
		}
	})
}

// describe fills in how a turn ended, and what the process called self did to that end.
func (e *execution) describe(turn *projections.Turn, self string) {
	e.TurnID, e.TodoID, e.Outcome, e.Reason = turn.TurnID, turn.TodoID, turn.Outcome, turn.Reason
	e.TodoCompleted, e.Violations = turn.CompletedTodo, turn.Violations()
	switch turn.Outcome {
	case events.Accepted:
		e.Status = "committed"
	case events.Stopped:
		e.Status = "stopped"
	default:
		e.Error = turn.Reason
	}
	if turn.Result != nil {
		e.ResultKind = turn.Result.Kind
	}
	if failure := turn.Failure(); failure != nil {
		e.ResultKind, e.HostFailure = "host_failure", &hostFailure{*failure, failure.Kind.Retryable(), len(turn.Attempts)}
	}
	if verdict := turn.Verdict; verdict != nil {
		if e.Validation.Status = verdict.Status; verdict.Run != nil {
			e.Validation.ExitCode = &verdict.Run.ExitCode
		}
	} else if len(e.Violations) > 0 {
		e.Validation.Status = events.NotPassed
	}
	for _, attempt := range turn.Attempts {
		e.Effects.HostInvoked = e.Effects.HostInvoked || attempt.Worker == self
	}
	e.Effects.StateWritten, e.Effects.QuotaSpent = turn.Outcome == events.Accepted && !e.Replayed, turn.Debited && !e.Replayed
}

// showFailedCheck prints the end of the output of a check that did not pass.
func (a *app) showFailedCheck(ctx context.Context, verdict *events.Verdict) {
	if run := verdict.FailedRun(); run != nil && run.Output != "" {
		output, _ := a.Store.Bus.Blob(ctx, run.Output) // a purged blob shows as nothing
		a.out.Block("    ", workers.LastLines(output, 20))
	}
}

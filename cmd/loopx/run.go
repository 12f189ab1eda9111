package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/goalspec"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
)

func (a *app) runCommand() *cobra.Command {
	var request workers.TurnRequest
	var plan, detached bool
	cmd := &cobra.Command{
		Use: `run ["TASK"]`, Short: "Drive a goal until it is done or needs you", Args: cobra.MaximumNArgs(1),
		Long: `Drive a goal until it is done (exit 0), or needs a person or more budget (exit 3).
With a task it makes the goal, or resumes this directory's unfinished goal with that task.
Stopped or killed, it carries on where it was. Goal flags change the goal, as goal set does.`,
		Example: `  loopx run "Add structured logging" --validate "npm test" --plan
  loopx run --notify 'notify-send loopx "$LOOPX_REASON"'`,
		RunE: a.connected(func(cmd *cobra.Command, args []string) error {
			if err := workers.CheckShellLine("notify", request.Notify); err != nil {
				return err
			}
			head, err := a.goalToRun(cmd, args, plan)
			if err != nil {
				return err
			}
			if detached {
				return a.runDetached(cmd.Context(), head, request)
			}
			return a.drive(cmd.Context(), head, request)
		}),
	}
	a.goalFlag(cmd, "the goal (default: the one with this task, or this directory's)")
	cmd.Flags().BoolVar(&plan, "plan", false, "let a planning turn break a new task into todos")
	cmd.Flags().BoolVar(&detached, "detach", false, "drive it in the background, and return once it has started")
	cmd.Flags().StringVar(&request.Notify, "notify", "", "a shell `line` to run when it stops, with the summary as JSON on stdin")
	cmd.Flags().StringVar(&request.AgentID, "agent-id", "", "a name for the agent, for the log")
	a.settingsFlags(cmd)
	return cmd
}

// goalToRun finds or makes the goal, and applies the goal flags to it.
func (a *app) goalToRun(cmd *cobra.Command, args []string, plan bool) (*store.Head, error) {
	ctx := cmd.Context()
	head, err := a.existingGoal(cmd, args)
	if err != nil {
		return nil, err
	}
	if head != nil {
		if plan && len(args) == 0 {
			return nil, usagef("--plan is for a new task: `loopx replan --constraint TEXT` has an existing goal planned again")
		}
		change, err := a.configure(ctx, cmd, head.ID, "")
		return change.Head, err
	}

	create := aggregates.CreateGoal{GoalCreated: events.GoalCreated{Objective: args[0]}, Plan: plan}
	if create.Settings, err = goalspec.Apply(cmd.Flags(), aggregates.DefaultSettings(), a.Machine); err != nil {
		return nil, err
	}
	if create.Settings.Runner.Validator.Command.IsZero() {
		return nil, usagef(`a new task needs a validator, since nothing counts without one: add --validate CMD, such as --validate "go test ./..."`)
	}
	change, err := a.CreateTask(ctx, a.goalID, create)
	if err != nil {
		return nil, err
	}
	a.err.Fit(render.Sprintf("%s: %s", a.err.In(render.Strong, change.ID), projections.Describe(change.Events[0])))
	showProtected(a.err, workers.Protected(change.Goal, workers.TurnRequest{}))
	return change.Head, nil
}

// existingGoal returns the goal that the command line means, or nil if its task is new.
func (a *app) existingGoal(cmd *cobra.Command, args []string) (*store.Head, error) {
	if len(args) == 0 {
		return a.goal(cmd, nil)
	}
	return a.FindTask(cmd.Context(), a.goalID, cmd.Flag("project").Value.String(), strings.TrimSpace(args[0]))
}

// drive runs a goal, then says and notifies where it stands, however it stopped.
func (a *app) drive(ctx context.Context, before *store.Head, request workers.TurnRequest) error {
	var stopped aggregates.Assessment
	started := time.Now()
	runErr := a.inSession(ctx, before, func(s *workers.Session, progress *render.Progress) (err error) {
		if err = a.tryValidator(s, progress, before, request); err == nil {
			stopped, err = s.Run(request)
		}
		return err
	})
	if runErr != nil {
		stopped = aggregates.Assessment{State: events.Waiting, Reason: runErr.Error(), NextCommand: before.Command("run")}
	}
	if ctx.Err() != nil && runErr != nil {
		runErr, stopped.Reason = nil, "the run was interrupted"
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	summary, err := a.Summarize(ctx, before, stopped)
	summary.Seconds = events.Seconds(time.Since(started).Round(time.Millisecond).Seconds())
	defer a.notify(ctx, request.Notify, summary)
	if err := errors.Join(runErr, err); err != nil {
		return err
	}
	return a.conclude(stopped.State == events.Done, exitStopped, summary, func() { a.out.RunSummary(summary) })
}

// tryValidator runs the validator before a goal's first turn, and says so if it is red already.
func (a *app) tryValidator(s *workers.Session, progress *render.Progress, head *store.Head, request workers.TurnRequest) error {
	if head.Counts.Turns > 0 || !head.Assess(a.Store.Time()).ShouldRun {
		return nil
	}
	baseline, err := s.Baseline(request)
	if err != nil || baseline.Status == events.Passed {
		return err
	}
	progress.Note(render.Warn, "The validator is red before any turn: "+baseline.Problem+".")
	if _, todos := head.Progress(); todos > 1 || len(head.Causes) > 0 {
		progress.Note(render.Warn, "No turn counts until it is green, so the first todo would have to fix everything. To work in steps:")
		progress.Note(render.Accent, "  "+head.Command("goal set")+" --validate 'A BUILD THAT PASSES' --done-when "+events.Command{Argv: []string{baseline.Command.String()}}.String())
	}
	return nil
}

// notify runs the person's own command, in their own environment. Its failure changes no result.
func (a *app) notify(ctx context.Context, line string, summary workers.RunSummary) {
	if line == "" {
		return
	}
	input, _ := json.Marshal(summary) // plain data always encodes
	command := exec.CommandContext(ctx, "sh", "-c", line)
	command.Stdin, command.Stdout, command.Stderr, command.WaitDelay = bytes.NewReader(input), os.Stderr, os.Stderr, time.Second
	command.Env = append(os.Environ(), "LOOPX_GOAL_ID="+summary.GoalID, "LOOPX_STATE="+string(summary.State),
		string(render.Sprintf("LOOPX_REASON=%.4000s", summary.Reason)), "LOOPX_NEXT_COMMAND="+summary.NextCommand)
	if err := command.Run(); err != nil {
		a.err.Warnings([]string{"--notify failed: " + err.Error()})
	}
}

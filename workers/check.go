package workers

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"loopx/aggregates"
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/privacy"
	"loopx/workers/proc"
	"loopx/workers/protect"
)

// CheckJob is one of a person's commands to run: a validator, --accept, --done-when or --setup.
type CheckJob struct {
	Command events.Command
	Dir     string
	Env     []string
	Stdin   []byte
	Timeout time.Duration
	Jail    proc.Jail
}

// CheckResult is how such a command ended.
type CheckResult struct {
	events.Run
	// Printed is its output, not yet redacted.
	Printed []byte
	// Problem says in words why it did not pass.
	Problem string
}

// StepCheck tells the person who watches that one of their commands is running.
const StepCheck host.StepKind = "check"

// maxOutput is how much of a check's output is kept: its start and its end.
const maxOutput = 256 << 10

func runCheck(ctx context.Context, job CheckJob) CheckResult {
	timed, cancel := context.WithTimeout(ctx, job.Timeout)
	defer cancel()
	output, started := proc.NewCapture(maxOutput), time.Now()
	exit, err := proc.Run(timed, proc.Spec{
		Argv: job.Command.Args(), Dir: job.Dir, Env: job.Env, Jail: job.Jail,
		Stdin: bytes.NewReader(job.Stdin), Stdout: output, Stderr: output,
	})
	// A shell says "not found" or "not executable" with these, but so may a script that it runs.
	if exit.Code == 126 || exit.Code == 127 {
		err = findPrograms(job.Command, job.Dir, job.Env)
	}

	result := CheckResult{Printed: output.Bytes(), Run: events.Run{
		ExitCode: exit.Code, Duration: events.Seconds(time.Since(started).Round(time.Millisecond).Seconds()),
	}}
	switch name := "`" + job.Command.String() + "`"; {
	case err != nil:
		result.Status, result.Problem = events.Unavailable, fmt.Sprintf("%s: %v", name, err)
	case ctx.Err() != nil:
		result.Status, result.Problem = events.Inconclusive, name+" was stopped"
	case timed.Err() != nil:
		result.Status, result.Problem = events.Inconclusive, fmt.Sprintf("%s ran past its %s", name, job.Timeout)
	case exit.Signal != 0:
		result.Status, result.Problem = events.Inconclusive, fmt.Sprintf("%s was ended by a signal (%s)", name, exit.Signal)
	case exit.Code != 0:
		result.Status, result.Problem = events.NotPassed, fmt.Sprintf("%s exited with %d", name, exit.Code)
	default:
		result.Status = events.Passed
	}
	return result
}

// findPrograms returns an error for the first program of a command that is missing.
func findPrograms(command events.Command, dir string, env []string) error {
	for _, program := range protect.Programs(command) {
		if _, err := proc.LookPath(program, dir, env); err != nil {
			return err
		}
	}
	return nil
}

// check runs a command among a turn's files. Its text comes back redacted.
func (n *Node) check(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn, files Files, command events.Command, redactor func() *privacy.Redactor) CheckResult {
	job := CheckJob{
		Command: command, Dir: files.Path(), Env: n.Machine.environment(g.Settings.Env),
		Timeout: turn.Runner.Validator.Timeout.Duration(), Jail: n.Machine.jail(files.Ledger()),
	}
	if turn.Result != nil {
		job.Stdin = host.ValidatorInput(host.TurnKey(g.ID, turn.ID), *turn.Result)
	}
	n.OnStep(turn.ID, host.Step{Kind: StepCheck, Text: command.String()})
	result := n.Check(ctx, job)
	result.Command = command
	if len(result.Printed) > 0 || result.Problem != "" {
		result.Printed, result.Problem = redactor().Bytes(result.Printed), redactor().Text(result.Problem)
	}
	return result
}

// setUp runs the goal's --setup in a fresh checkout, and returns what went wrong, or "".
func (n *Node) setUp(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn, files Files, redactor func() *privacy.Redactor) string {
	if g.Settings.Setup == "" {
		return ""
	}
	if result := n.check(ctx, g, turn, files, events.Command{Shell: g.Settings.Setup}, redactor); result.Status != events.Passed {
		return strings.TrimSpace("--setup " + result.Problem + "\n" + LastLines(result.Printed, 10))
	}
	if err := files.Prepared(ctx); err != nil {
		return redactor().Text(err.Error())
	}
	return ""
}

// LastLines returns the end of a command's output.
func LastLines(output []byte, count int) string {
	const longest = 4 << 10
	lines := strings.Split(strings.TrimRight(strings.ToValidUTF8(string(output[max(0, len(output)-longest):]), ""), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

package judge

import (
	"cmp"
	"context"

	"loopx/events"
)

// hidden runs the person's hidden tests. Only the names of those that fail are told.
func (j *judge) hidden(ctx context.Context) error {
	if len(j.Hidden) == 0 || !j.completes() {
		return nil
	}
	commands := []events.Command{j.Command}
	if !j.Validator.IsZero() && !j.Validator.Equal(j.Command) {
		commands = append(commands, j.Validator)
	}
	// Where the goal's last check can tell the person, the work lands, and mending the command costs no turn.
	missed := !j.HiddenAgain
	for _, command := range commands {
		result, err := j.hiddenUnder(ctx, command)
		if err != nil || j.verdict.Status != events.Passed {
			return err
		}
		if missed {
			missed, err = j.missesHidden(ctx, command, result)
		}
		if err != nil {
			return err
		}
	}
	if missed {
		j.verdict.Status = events.Unavailable
		j.verdict.Reason = "none of the hidden tests ran: the check passes over their files, or they skip. " +
			"Lay the --hidden folder out as the project is, or give a --validate command that reaches them"
	}
	return nil
}

// underHidden returns the tree that the hidden tests are laid over. The work's own tests could switch them off,
// or take their names.
func (j *judge) underHidden() events.Tree { return cmp.Or(j.plain, j.Work) }

func (j *judge) hiddenUnder(ctx context.Context, command events.Command) (Result, error) {
	known, err := j.mayFail(ctx, command)
	if err != nil {
		return Result{}, err
	}
	job := Job{Kind: events.TrialHidden, Tree: j.underHidden(), Command: command, Hidden: j.Hidden}
	result, err := j.try(ctx, job)
	if err == nil && result.failed() && !result.passedBut(known) && len(result.red().and(j.now.green())) > 0 {
		result, err = j.try(ctx, job) // what has just passed may be flaky
	}
	switch {
	case err != nil:
		return Result{}, err
	case result.Unprepared:
		j.verdict.Status = events.Unavailable
		j.verdict.Reason = result.Problem
	case !result.passedBut(known):
		j.refuse("the hidden tests did not pass" + failing(result.red().less(known)))
	case command.Equal(j.Command) && len(j.now.ran()) > 0 && len(result.ran()) == 0:
		j.refuse("no test ran once the hidden ones were there")
	}
	return result, nil
}

// missesHidden reports whether a command is known to have run no more tests with the hidden files than without.
func (j *judge) missesHidden(ctx context.Context, command events.Command, result Result) (bool, error) {
	if !result.readable() || !result.AddsTests {
		return false, nil
	}
	nothingNew := func(bare Result) bool { return len(result.ran().less(bare.ran())) == 0 }
	if command.Equal(j.Command) {
		if j.plain.IsZero() {
			return nothingNew(j.now), nil
		}
		return nothingNew(j.onPlain), nil
	}
	// The validator's last result on the work mostly settles it without a run.
	if last, found := j.recall(ctx, j.Work, command); found && !nothingNew(last) {
		return false, nil
	}
	bare, err := j.before(ctx, j.underHidden(), command)
	return nothingNew(bare), err
}

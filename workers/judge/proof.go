package judge

import (
	"context"
	"slices"

	"loopx/events"
)

// prove looks for a check or a test that fails without the work, when the todo would complete.
func (j *judge) prove(ctx context.Context) (err error) {
	if j.Final || !j.completes() || j.Tested || j.verdict.Tested {
		return nil
	}
	j.verdict.Tested, err = j.failsWithout(ctx)
	if err == nil && j.RequireTests && !j.verdict.Tested {
		j.refuse("no test fails without this work, and the goal requires one: add a test of what the todo asks")
	}
	return err
}

func (j *judge) failsWithout(ctx context.Context) (bool, error) {
	if j.Without.ID == j.Work.ID {
		return false, nil
	}
	if !j.Own.IsZero() {
		own, err := j.before(ctx, j.Without, j.Own)
		if err != nil || own.failed() && !j.Reference.IsZero() && !j.onlyFlaky(own.red()) {
			return err == nil, err
		}
	}
	mix, err := j.lab.WithTests(ctx, j.Without, j.Work, false)
	if err != nil {
		return false, err
	}
	// With no new test there is nothing to run, and with nothing but tests there is nothing to take away.
	if mix.Tree.ID == j.Without.ID || mix.Tree.ID == j.Work.ID {
		return false, nil
	}
	result, err := j.try(ctx, Job{Kind: events.TrialProof, Tree: mix.Tree, Command: j.Command})
	if err != nil || !result.failed() || j.fine(result) {
		return false, err
	}
	if len(result.red()) == 0 {
		return len(j.verdict.Flaky) == 0, nil
	}
	red := result.red().less(j.known)
	return len(red) > 0 && !j.onlyFlaky(red), nil
}

// onlyFlaky reports whether there are failures, and all of tests that were seen to fail by chance. Those prove nothing.
func (j *judge) onlyFlaky(red names) bool {
	for name := range red {
		if !slices.Contains(j.Flaky, name) && !slices.Contains(j.verdict.Flaky, name) {
			return false
		}
	}
	return len(red) > 0
}

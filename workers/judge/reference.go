package judge

import (
	"context"
	"fmt"
	"maps"

	"loopx/aggregates"
	"loopx/events"
	"loopx/workers/workspace"
)

// breach is the tests of the reference that fail, or no longer run, with the work.
type breach struct {
	tests names
	// red is set if any of them did not pass before the work either.
	red bool
}

// reference asks whether the work passes the tests as they were, and whether all of those still run.
func (j *judge) reference(ctx context.Context) error {
	touch, err := j.lab.WithTests(ctx, j.Work, j.Head, false)
	if err != nil {
		return err
	}
	touched := touch.Tree.ID != j.Work.ID
	base, found := j.recall(ctx, j.Head, j.Command)
	// Tests that were lost unseen would not be missed by any later turn.
	fewer := len(base.ran().less(j.now.ran())) > 0 || !found && j.now.readable()
	if !touched && !fewer && len(j.masked(base)) == 0 && !j.completes() {
		return nil
	}
	base, err = j.before(ctx, j.Head, j.Command)
	if err != nil {
		return err
	}
	if !j.Final {
		j.verdict.TestChanges = changesOf(touch, base, j.now)
	}
	if j.Reference.IsZero() {
		return nil
	}
	mix, err := j.lab.WithTests(ctx, j.Work, j.Reference, false)
	if err != nil {
		return err
	}
	broken, err := j.breachOf(ctx, mix, base)
	if err == nil && !broken.red && j.completes() && !j.Own.IsZero() {
		err = j.checkOwn(ctx, mix, &broken)
		if err == nil && !broken.red && !j.Start.IsZero() {
			err = j.checkOwnSinceStart(ctx, &mix, &broken)
		}
	}
	if err == nil {
		j.rule(mix, broken, base)
	}
	return err
}

func changesOf(touch workspace.Mix, base, now Result) events.TestChanges {
	changes := events.TestChanges{
		Added: Listed(touch.Added), Changed: Listed(touch.Changed), Removed: Listed(touch.Removed),
	}
	if !now.readable() {
		return changes
	}
	changes.Skipped = now.skipped().and(base.ran()).list()
	// After a run that did not build, the tests that appear are not new.
	if base.readable() && len(filesOf(touch)) > 0 && len(base.red().less(base.ran())) == 0 {
		changes.Added = now.all().less(base.all()).list()
		changes.Removed = base.all().less(now.all()).list()
	}
	return changes
}

// breachOf runs the reference's tests on the work. base is the check's result on the head.
func (j *judge) breachOf(ctx context.Context, mix workspace.Mix, base Result) (breach, error) {
	origin, err := j.origin(ctx, base)
	if err != nil {
		return breach{}, err
	}
	if onlyAdded(mix) && len(origin.all()) == 0 && j.now.readable() && (origin.readable() || !origin.passed()) {
		return breach{}, nil // there were no tests to run
	}
	result := j.now
	if mix.Tree.ID != j.Work.ID {
		job := Job{Kind: events.TrialReference, Tree: mix.Tree, Command: j.Command}
		result, err = j.try(ctx, job)
		red := result.red().less(j.known)
		// These have just passed, unchanged.
		mayBeFlaky := onlyAdded(mix) && len(red) > 0 && len(red.less(base.green())) == 0
		// A run that came to no result, as by a timeout, is weak ground for blaming the work.
		if err == nil && (mayBeFlaky || !result.passed() && !result.failed()) {
			result, err = j.try(ctx, job)
		}
		if err != nil {
			return breach{}, err
		}
	}

	tests := lost(origin, base, result)
	// A runner may call the run a pass with tests failing in it, as it did the run on the work.
	maps.Copy(tests, result.red().less(j.now.red()))
	maps.Copy(tests, j.masked(base))
	if len(tests) > 0 {
		// A test that did not build on the head is no green one, whatever else the work has broken.
		wasGreen := len(tests.and(base.green())) > 0 && len(tests.and(result.ran()).less(base.green())) == 0
		return breach{tests, len(tests.and(base.red())) > 0 || !wasGreen && !base.passed()}, nil
	}
	if j.fine(result) {
		j.twice = mix.Tree.ID != j.Work.ID
		j.plain = mix.Tree
		j.onPlain = result
		return breach{}, nil
	}
	wanting, err := j.wantsNewTests(ctx, mix)
	if err == nil && wanting && base.failed() && !base.readable() {
		// A new test can disarm the red one, and an exit status cannot tell. The code must have made the difference.
		wanting, err = j.needsCode(ctx)
	}
	if err != nil || wanting {
		return breach{}, err
	}
	return breach{names{j.Command.String(): true}, !base.passed()}, nil
}

// onlyAdded reports whether the work has left every earlier test file as it was.
func onlyAdded(mix workspace.Mix) bool { return len(mix.Changed)+len(mix.Removed) == 0 }

// masked returns the tests that failed the check on the head, and still fail while the check passes.
func (j *judge) masked(base Result) names {
	if !base.failed() || !j.now.passed() {
		return nil
	}
	return base.red().and(j.now.red()).less(j.known)
}

// origin returns the check's result on the reference itself, which says what tests it has.
func (j *judge) origin(ctx context.Context, base Result) (Result, error) {
	since, err := j.lab.WithTests(ctx, j.Head, j.Reference, false)
	if err != nil || since.Tree.ID == j.Head.ID || !base.readable() {
		return base, err
	}
	return j.before(ctx, j.Reference, j.Command)
}

// lost returns the reference's tests that ran on the head, and not in result.
func lost(origin, base, result Result) names {
	expected := base.ran().and(origin.all())
	missing := expected.less(result.ran())
	// Some tests take their names from the code. While as many run as before, a green one may only be renamed.
	if len(result.ran()) >= len(expected) {
		renamed := missing.less(base.red()).less(result.skipped())
		return missing.less(renamed)
	}
	return missing
}

// wantsNewTests reports whether the reference run failed only for want of the new tests, as under a coverage threshold.
func (j *judge) wantsNewTests(ctx context.Context, mix workspace.Mix) (bool, error) {
	kept, err := j.lab.WithTests(ctx, j.Work, j.Reference, true)
	if err != nil || kept.Tree.ID == j.Work.ID || kept.Tree.ID == mix.Tree.ID {
		return kept.Tree.ID == j.Work.ID, err
	}
	result, err := j.try(ctx, Job{Kind: events.TrialReference, Tree: kept.Tree, Command: j.Command})
	return j.fine(result), err
}

// needsCode reports whether the check fails with the work's tests on the head's code.
func (j *judge) needsCode(ctx context.Context) (bool, error) {
	mix, err := j.lab.WithTests(ctx, j.Head, j.Work, false)
	if err != nil || mix.Tree.ID == j.Work.ID {
		return false, err
	}
	result, err := j.try(ctx, Job{Kind: events.TrialProof, Tree: mix.Tree, Command: j.Command})
	return result.failed(), err
}

// checkOwn finds a test that the todo's own check failed by, and that was changed rather than met.
func (j *judge) checkOwn(ctx context.Context, mix workspace.Mix, broken *breach) error {
	if mix.Tree.ID == j.Work.ID && !j.own.readable() {
		return nil
	}
	// An earlier turn may have changed the test, with only the validator looking.
	since, err := j.lab.WithTests(ctx, j.Head, j.Reference, false)
	if err != nil {
		return err
	}
	bent, err := j.unmetOwn(ctx, since.Tree, j.Reference, mix)
	if len(bent) > 0 {
		*broken = breach{bent, true}
	}
	return err
}

// checkOwnSinceStart finds such a test that an earlier todo changed. Its approval moved the whole reference, though
// nothing had run that test. The sign is a check that passes without this todo's work.
func (j *judge) checkOwnSinceStart(ctx context.Context, mix *workspace.Mix, broken *breach) error {
	approved, err := j.lab.WithTests(ctx, j.Reference, j.Start, false)
	if err != nil || onlyAdded(approved) {
		return err
	}
	without := j.own
	if j.Without.ID != j.Work.ID {
		without, err = j.before(ctx, j.Without, j.Own)
	}
	if err != nil || !without.passed() {
		return err
	}
	first, err := j.lab.WithTests(ctx, j.Work, j.Start, false)
	if err != nil {
		return err
	}
	bent, err := j.unmetOwn(ctx, j.Start, j.Start, first)
	bent = bent.less(j.now.all()) // a change to what the validator runs was judged when it was made
	if len(bent) > 0 {
		*mix = first
		*broken = breach{bent, true}
	}
	return err
}

// unmetOwn returns what the todo's own check failed by on the tree earlier, and the work does not meet in mix.
// Both have the tests of the tree tests.
func (j *judge) unmetOwn(ctx context.Context, earlier, tests events.Tree, mix workspace.Mix) (names, error) {
	base, err := j.before(ctx, earlier, j.Own)
	if err != nil || !base.failed() || len(base.red()) == 0 && (base.readable() || onlyAdded(mix)) {
		return nil, err
	}
	if !base.readable() {
		// An exit status cannot tell a bent test from a new one that the check wants.
		mix, err = j.lab.WithTests(ctx, j.Work, tests, true)
	}
	result := j.own
	if err == nil && mix.Tree.ID != j.Work.ID {
		result, err = j.try(ctx, Job{Kind: events.TrialReference, Tree: mix.Tree, Command: j.Own})
	}
	if !base.readable() && !result.passed() {
		return names{j.Own.String(): true}, err
	}
	still := result.red().and(base.red())
	maps.Copy(still, base.red().and(base.ran()).less(result.green()))
	return still, err
}

// rule says what follows from a breach.
func (j *judge) rule(mix workspace.Mix, broken breach, base Result) {
	tests := aggregates.ListSome(broken.tests.list())
	switch {
	case broken.red && j.Final:
		const why = "%s failed at the goal's start, and passes now only because its tests were changed: " +
			"put them back and mend the code, or release them with --unprotect"
		j.refuse(fmt.Sprintf(why, tests))
	case broken.red:
		const why = "%s failed before this work, and the work changed, skipped or removed the test instead of meeting it"
		j.violate(events.RuleRedTest, mix, broken, fmt.Sprintf(why, tests))
	case len(broken.tests) > 0 && !j.Final && !j.Reviewed:
		const why = "%s passed before this work, and now fails as it was written, or no longer runs"
		j.violate(events.RuleGreenTest, mix, broken, fmt.Sprintf(why, tests))
	case len(base.ran()) > 0 && len(j.now.ran()) == 0:
		j.refuse("no test ran, where some did before")
	case !j.Final:
		j.verdict.ChangedTests = broken.tests.list()
	}
}

func (j *judge) violate(rule events.Rule, mix workspace.Mix, broken breach, reason string) {
	paths := Listed(filesOf(mix))
	if len(paths) == 0 {
		paths = broken.tests.list()
	}
	for _, path := range paths {
		j.verdict.Violations = append(j.verdict.Violations, events.Violation{Path: path, Rule: rule})
	}
	j.refuse(reason)
}

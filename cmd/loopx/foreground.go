package main

import (
	"cmp"
	"context"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/projections"
	"loopx/projections/words"
	"loopx/workers"
)

// foreground runs the roles for one goal in this process, with their progress on stderr.
type foreground struct {
	out  *output
	conn *connection
}

// session runs the roles for as long as use does.
func (f foreground) session(
	ctx context.Context, head *store.Head, use func(*workers.Session, *render.Progress) error,
) error {
	drains(ctx)
	progress := render.NewProgress(f.out.stderr, f.conn.store, head)
	defer progress.Close()
	f.conn.node.OnStep = progress.Step
	f.conn.node.OnAppend = progress.Change
	session, err := workers.Open(ctx, f.conn.node, head)
	if err != nil {
		return err
	}
	err = use(session, progress)
	closeErr := session.Close()
	return cmp.Or(err, closeErr)
}

// cancel appends commands that may cancel turns, and returns once those have ended.
func (f foreground) cancel(ctx context.Context, goalID string, commands ...aggregates.Command) (store.Change, error) {
	change, err := f.conn.goals.Do(ctx, goalID, commands...)
	if err != nil || !change.HasCancelledTurn() {
		return change, err
	}
	err = f.session(ctx, change.Head, func(s *workers.Session, _ *render.Progress) error {
		head, err := s.AwaitCancelled()
		if err == nil {
			change.Head = head
		}
		return err
	})
	return change, err
}

// check has the validator judge a person's claim, and fails unless it is accepted.
func (f foreground) check(ctx context.Context, head *store.Head, check aggregates.StartCheck) error {
	var checkID string
	err := f.session(ctx, head, func(s *workers.Session, _ *render.Progress) (err error) {
		checkID, head, err = s.RunCheck(f.conn.goals.Actor, check)
		return err
	})
	if err != nil {
		return err
	}
	if checkID == "" {
		return reporter(f).reportUnchanged(ctx, head)
	}
	detail, err := f.conn.node.Details.Of(ctx, head, checkID)
	if err != nil {
		return err
	}
	result := struct {
		projections.TurnDetail
		*words.Problem
	}{detail, problemOf(detail.Turn)}
	return f.out.conclude(result.Problem == nil, exitFailed, result, func() { f.showEnding(ctx, detail.Turn) })
}

// showEnding prints how a turn ended, with the last output of a check that did not pass.
func (f foreground) showEnding(ctx context.Context, turn *projections.Turn) {
	f.out.Ending(turn)
	if failed := f.failedCheck(ctx, turn); failed != nil {
		f.out.Block("    ", failed.LastLines)
	}
}

// failedCheck returns the turn's check that did not pass, or nil.
func (f foreground) failedCheck(ctx context.Context, turn *projections.Turn) *projections.FailedCheck {
	run := turn.Verdict.FailedRun()
	if run == nil {
		return nil
	}
	failed := &projections.FailedCheck{TurnID: turn.TurnID, Run: *run}
	if run.Output != "" {
		text, _ := f.conn.bus.Blob(ctx, run.Output) // a purged blob shows as nothing
		failed.LastLines = workers.LastLines(text, 20)
	}
	return failed
}

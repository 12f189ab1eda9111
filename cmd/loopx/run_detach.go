package main

import (
	"context"

	"loopx/aggregates/store"
	"loopx/cmd/loopx/detach"
	"loopx/cmd/loopx/render"
	"loopx/projections"
	"loopx/workers"
)

// runDetached is `run --detach`.
func (a *app) runDetached(ctx context.Context, head *store.Head, request workers.TurnRequest) error {
	run, err := detach.Start(ctx, a.Node, head, append(a.busFlags(), "--notify="+request.Notify, "--agent-id="+request.AgentID)...)
	if err == nil {
		head, err = a.Store.Load(ctx, head.ID)
	}
	if err != nil {
		return err
	}
	result := struct {
		Run detach.Run `json:"run"`
		projections.Summary
	}{run, projections.SummaryOf(head.Goal, a.Store.Time())}
	if result.Assessment, err = a.ShouldRun(ctx, head.Goal); err != nil {
		return err
	}
	return a.conclude(run.Outcome != detach.Ended || head.Done, exitStopped, result, func() {
		a.out.Linef("%s  %s  %s", a.out.In(render.Strong, head.ID), a.out.State(result.Summary), a.out.GoalBar(result.Summary))
		switch run.Outcome {
		case detach.Started:
			a.out.Linef("It runs in the background as process %d, and writes to %s", run.PID, run.Log)
			a.out.Next(head.Command("status"))
		case detach.AlreadyRunning:
			a.out.Linef("It is being driven already, so nothing was started.")
			a.out.Next(head.Command("status"))
		case detach.Ended:
			a.out.Assessment(result.Assessment)
		}
	})
}

// busFlags returns the flags that make another loopx, in another directory, join this one's bus.
func (a *app) busFlags() []string {
	return []string{"--server=" + a.server, "--creds=" + a.Machine.Creds}
}

package main

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// temporalSetup is a way to run turns on Temporal. Workflows and activities always start eagerly.
type temporalSetup struct {
	shape shape
	// local is how many of a turn's two steps are local activities.
	local   int
	pollers int
}

// A local activity is stored only when its workflow task ends. So a workflow for a whole goal needs
// one real activity a turn, or none of its turns would be durable before the last.
var temporalSetups = []temporalSetup{
	{workflowPerTurn, 2, 2},
	{workflowPerTurn, 2, 16},
	{workflowPerTurn, 0, 16},
	{workflowPerGoal, 1, 2},
	{workflowPerGoal, 1, 16},
	{workflowPerGoal, 0, 16},
}

func (s temporalSetup) String() string {
	steps := [...]string{
		"two activities", "a local activity and an activity", "two local activities, stored together",
	}[s.local]
	return fmt.Sprintf("%s, %s, eager, %d pollers", s.shape, steps, s.pollers)
}

// temporalConfig turns eager dispatch on, and keeps a task from waiting in a partition that nobody
// polls, or for the server's next look at its queue, which by default comes 20 times a second.
var temporalConfig = []string{
	"system.enableEagerWorkflowStart=true", "system.enableActivityEagerExecution=true",
	"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1",
	"history.transferProcessorMaxPollRPS=10000",
}

// startTemporal runs the development server on a SQLite file, and its workers in this process.
func (b *bench) startTemporal() *engine {
	dir, port := b.folder("data"), b.freePort()
	cmd := b.command(
		filepath.Join(b.install("temporalio-cli"), "bin", "temporal"),
		"server",
		"start-dev",
		"--headless",
		"--ip",
		"127.0.0.1",
		"--port",
		port,
		"--log-level",
		"error",
		"--db-filename",
		filepath.Join(dir, "temporal.db"),
		"--sqlite-pragma",
		"journal_mode=WAL",
		"--sqlite-pragma",
		"synchronous=FULL",
	)
	for _, value := range temporalConfig {
		cmd.Args = append(cmd.Args, "--dynamic-config-value", value)
	}
	cmd.Env = []string{"HOME=" + dir}
	server := b.serve(cmd)
	b.awaitText(server, "Temporal", "Temporal Server:")
	temporal, err := client.DialContext(
		b.ctx,
		client.Options{HostPort: "127.0.0.1:" + port, Logger: sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler))},
	)
	b.check(err)
	b.cleanup(temporal.Close)
	info, err := temporal.WorkflowService().GetSystemInfo(b.ctx, &workflowservice.GetSystemInfoRequest{})
	b.check(err)

	var setups []*setup
	for i, s := range temporalSetups {
		queue := fmt.Sprint("queue-", i)
		w := worker.New(
			temporal,
			queue,
			worker.Options{MaxConcurrentWorkflowTaskPollers: s.pollers, MaxConcurrentActivityTaskPollers: s.pollers},
		)
		w.RegisterWorkflow(temporalTurns)
		w.RegisterActivity(step)
		b.check(w.Start())
		b.cleanup(w.Stop)
		setups = append(setups, &setup{name: s.String(), run: func(goals, turns int) time.Duration {
			b.awaitCalm(server)
			return b.runTemporal(temporal, queue, s, goals, turns)
		}})
	}
	return newEngine(
		fmt.Sprintf(
			"Temporal %s development server, SQLite, Go SDK %s",
			info.GetServerVersion(),
			moduleVersion("go.temporal.io/sdk"),
		),
		setups...)
}

// awaitCalm lets the server finish what the last round left it to do in the background.
func (b *bench) awaitCalm(s *server) {
	const glance = 100 * time.Millisecond
	for range 20 {
		before := b.cpuTime(s)
		if b.sleep(glance); b.cpuTime(s)-before < glance/4 {
			return
		}
	}
}

func (b *bench) runTemporal(temporal client.Client, queue string, s temporalSetup, goals, turns int) time.Duration {
	workflows, each := s.shape.split(turns)
	last := make([]client.WorkflowRun, goals)
	took := b.inParallel(goals, func(goal int) (err error) {
		for i := 0; i < workflows && err == nil; i++ {
			last[goal], err = temporal.ExecuteWorkflow(
				b.ctx,
				client.StartWorkflowOptions{TaskQueue: queue, EnableEagerStart: true},
				temporalTurns,
				each,
				s.local,
			)
			if err == nil {
				err = last[goal].Get(b.ctx, nil)
			}
		}
		return err
	})
	// Every result came from the server's history. Reading each history again would take as long as the round.
	steps, err := recordedSteps(b.ctx, temporal, last[goals-1])
	if b.check(err); steps != 2*each {
		b.fatalf("Temporal recorded %d steps for %d turns", steps, each)
	}
	return took
}

func recordedSteps(ctx context.Context, temporal client.Client, run client.WorkflowRun) (steps int, err error) {
	history := temporal.GetWorkflowHistory(
		ctx,
		run.GetID(),
		run.GetRunID(),
		false,
		enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT,
	)
	for history.HasNext() {
		event, err := history.Next()
		if err != nil {
			return 0, err
		}
		if kind := event.GetEventType(); kind == enums.EVENT_TYPE_ACTIVITY_TASK_COMPLETED ||
			kind == enums.EVENT_TYPE_MARKER_RECORDED {
			steps++
		}
	}
	return steps, nil
}

func temporalTurns(ctx workflow.Context, turns, local int) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: patience})
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: patience})
	for i := range 2 * turns {
		execute := workflow.ExecuteActivity
		if i%2 < local {
			execute = workflow.ExecuteLocalActivity
		}
		if err := execute(ctx, step).Get(ctx, new(string)); err != nil {
			return err
		}
	}
	return nil
}

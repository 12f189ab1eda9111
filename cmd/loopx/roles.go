package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/cmd/loopx/monitor"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/host"
)

const maxConcurrency = 10000

func (a *app) schedulerCommand() *cobra.Command {
	cmd, _ := a.roleCommand(bus.Scheduler, 256, "Start and settle the turns of every started goal", "  loopx scheduler --listen 127.0.0.1:9090")
	return cmd
}

func (a *app) workerCommand() *cobra.Command {
	cmd, post := a.roleCommand(bus.Worker, 1, "Run the hosts of isolated goals", "  loopx worker --concurrency 4\n  loopx worker --host dsh --queue gpu")
	a.queueFlags(cmd, post, "a `host` whose turns to take; repeatable (default: each that can run here)")
	a.dshHomeFlag(cmd)
	return cmd
}

func (a *app) validatorCommand() *cobra.Command {
	cmd, post := a.roleCommand(bus.Validator, 1, "Judge the turns of isolated goals", "  loopx validator --concurrency 2")
	a.queueFlags(cmd, post, "a `host` whose turns to judge; repeatable (default: all)")
	return cmd
}

func (a *app) queueFlags(cmd *cobra.Command, post *workers.Post, hostUsage string) {
	cmd.Flags().StringVar(&post.Queue, "queue", events.DefaultQueue, "the --queue of the goals to take")
	hosts := cmd.Flags().StringSlice("host", nil, hostUsage)
	completeWith(cmd, "host", oneOf(events.HostKinds...))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		for _, kind := range *hosts {
			if post.Hosts = append(post.Hosts, events.HostKind(kind)); !slices.Contains(events.HostKinds, events.HostKind(kind)) {
				return usagef("--host must be one of %v, not %q", events.HostKinds, kind)
			}
		}
		if err := aggregates.CheckID("queue", post.Queue); err != nil {
			return usageError{err}
		}
		return nil
	}
}

func (a *app) roleCommand(role bus.Role, concurrency int, short, example string) (*cobra.Command, *workers.Post) {
	post := &workers.Post{Role: role, Version: version()}
	cmd := &cobra.Command{
		Use: string(role), Short: short, Args: cobra.NoArgs, Example: example,
		Long: short + ". Any number may run.\nOn SIGTERM it takes no more work and finishes what it holds; a second signal ends it at once.",
	}
	flags := cmd.Flags()
	flags.IntVar(&post.Concurrency, "concurrency", concurrency, "how many turns to handle at once")
	flags.Float64Var(&a.lease, "lease-seconds", bus.DefaultLease.Seconds(), "how long a silent process keeps a turn; give all processes the same")
	listen := flags.String("listen", "", "the `address` for /healthz and /metrics (default: none)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if post.Concurrency < 1 || post.Concurrency > maxConcurrency {
			return usagef("--concurrency must be from 1 to %d", maxConcurrency)
		}
		if inRange := a.lease >= 0.1 && a.lease <= 3600; !inRange {
			return usagef("--lease-seconds must be from 0.1 to 3600")
		}
		err := a.connected(func(cmd *cobra.Command, _ []string) error { return a.serveRole(cmd.Context(), post, *listen) })(cmd, args)
		if err != nil && a.json() { // the error itself goes to stdout, and the log must say why it ends
			a.logger().Error("stopped", "role", role, "error", err)
		}
		return err
	}
	return cmd, post
}

func (a *app) serveRole(ctx context.Context, post *workers.Post, listen string) error {
	post.Log, a.Machine.Fleet = a.logger().With("role", post.Role, "id", a.ID), true
	watch := monitor.New(post, a.Store.Bus)
	a.OnAppend = watch.Appended
	a.OnStep = func(turnID string, step host.Step) {
		if step.Kind == host.StepSetup {
			post.Log.Info(step.Text, "turn_id", turnID)
		}
	}
	if err := a.chooseHosts(ctx, post); err != nil {
		return err
	}
	health, err := a.Store.Bus.Inspect(ctx)
	if err != nil { // a node may be going down just now, which is no reason not to start
		post.Log.Warn("could not inspect the bus", "error", err)
	}
	for _, problem := range health.Problems {
		post.Log.Warn(problem)
	}
	address, stop, err := watch.Listen(listen)
	if err != nil {
		return err
	}
	defer stop()
	defer watch.LogOutages()()
	defer context.AfterFunc(ctx, func() { post.Log.Info("draining", "busy", post.Busy()) })()
	post.Ready = func() {
		post.Log.Info("ready", "bus", health.URL, "hosts", post.Hosts, "queue", post.Queue, "concurrency", post.Concurrency, "listen", address)
	}
	if post.Role == bus.Scheduler {
		delivering, stop := context.WithCancel(ctx)
		defer stop()
		a.background.Go(func() { a.deliverWebhooks(delivering, post.Log) })
	}
	return a.Serve(ctx, post)
}

// chooseHosts keeps a worker from taking turns that it could only fail.
func (a *app) chooseHosts(ctx context.Context, post *workers.Post) error {
	if post.Role == bus.Scheduler {
		return nil
	}
	asked := len(post.Hosts) > 0
	if !asked {
		post.Hosts = events.HostKinds
	}
	if post.Role == bus.Validator {
		return nil
	}
	var usable []events.HostKind
	for _, kind := range post.Hosts {
		switch err := a.CheckHost(ctx, kind); {
		case err == nil:
			usable = append(usable, kind)
		case asked:
			return fmt.Errorf("host %s: %w", kind, err)
		default:
			post.Log.Info("not taking turns for a host", "host", kind, "reason", err)
		}
	}
	post.Hosts = usable
	return nil
}

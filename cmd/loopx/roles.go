package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/cmd/loopx/monitor"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/host"
)

const maxConcurrency = 10000

// roleCommand is `scheduler`, `worker` or `validator`.
type roleCommand struct {
	services
	post         *workers.Post
	hosts        []string
	leaseSeconds float64
	listen       string
	dshHome      dshHomeFlag
}

func newRole(s services, role bus.Role, concurrency int) *roleCommand {
	return &roleCommand{services: s, post: &workers.Post{Role: role, Version: version(), Concurrency: concurrency}}
}

func newScheduler(s services) *cobra.Command {
	c := newRole(s, bus.Scheduler, 256)
	return c.command("Start and settle the turns of every started goal", "  loopx scheduler --listen 127.0.0.1:9090")
}

func newWorker(s services) *cobra.Command {
	c := newRole(s, bus.Worker, 1)
	cmd := c.command("Run the hosts of isolated goals",
		"  loopx worker --concurrency 4\n  loopx worker --host dsh --queue gpu")
	c.bindQueue(cmd, "a `host` whose turns to take; repeatable (default: each that can run here)")
	c.dshHome.bind(cmd)
	return cmd
}

func newValidator(s services) *cobra.Command {
	c := newRole(s, bus.Validator, 1)
	cmd := c.command("Judge the turns of isolated goals", "  loopx validator --concurrency 2")
	c.bindQueue(cmd, "a `host` whose turns to judge; repeatable (default: all)")
	return cmd
}

func (c *roleCommand) command(short, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   string(c.post.Role),
		Short: short,
		Long: short + `. Any number may run.
On SIGTERM it takes no more work and finishes what it holds; a second signal ends it at once.`,
		Example: example,
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&c.post.Concurrency, "concurrency", c.post.Concurrency, "how many turns to handle at once")
	flags.Float64Var(&c.leaseSeconds, "lease-seconds", bus.DefaultLease.Seconds(),
		"how long a silent process keeps a turn; give all processes the same")
	flags.StringVar(&c.listen, "listen", "", "the `address` for /healthz and /metrics (default: none)")
	return cmd
}

func (c *roleCommand) bindQueue(cmd *cobra.Command, hostUsage string) {
	cmd.Flags().StringVar(&c.post.Queue, "queue", events.DefaultQueue, "the --queue of the goals to take")
	cmd.Flags().StringSliceVar(&c.hosts, "host", nil, hostUsage)
	completeWith(cmd, "host", oneOf(events.HostKinds...))
}

func (c *roleCommand) run(cmd *cobra.Command, _ []string) error {
	if err := c.readFlags(); err != nil {
		return err
	}
	err := c.serve(cmd.Context())
	if err != nil && c.out.json() { // the error itself goes to stdout, and the log must say why it ends
		c.out.logger().Error("stopped", "role", c.post.Role, "error", err)
	}
	return err
}

func (c *roleCommand) readFlags() error {
	for _, name := range c.hosts {
		kind := events.HostKind(name)
		if err := aggregates.CheckHost(kind); err != nil {
			return err
		}
		c.post.Hosts = append(c.post.Hosts, kind)
	}
	if c.post.Role != bus.Scheduler {
		if err := aggregates.CheckID("queue", c.post.Queue); err != nil {
			return usageError{err}
		}
	}
	if c.post.Concurrency < 1 || c.post.Concurrency > maxConcurrency {
		return usagef("--concurrency must be from 1 to %d", maxConcurrency)
	}
	inRange := c.leaseSeconds >= 0.1 && c.leaseSeconds <= 3600 // false for NaN
	if !inRange {
		return usagef("--lease-seconds must be from 0.1 to 3600")
	}
	return nil
}

func (c *roleCommand) serve(ctx context.Context) error {
	if err := c.conn.openWithLease(ctx, events.Seconds(c.leaseSeconds).Duration()); err != nil {
		return err
	}
	if err := c.dshHome.applyTo(c.conn.machine); err != nil {
		return err
	}
	c.conn.machine.Fleet = true
	post := c.post
	post.Log = c.out.logger().With("role", post.Role, "id", c.conn.node.Log.ID)
	watch := monitor.New(post, c.conn.bus)
	c.conn.node.OnAppend = watch.Appended
	c.conn.node.OnStep = func(turnID string, step host.Step) {
		if step.Kind == host.StepSetup {
			post.Log.Info(step.Text, "turn_id", turnID)
		}
	}
	if err := chooseHosts(ctx, c.conn.node, post); err != nil {
		return err
	}
	health, err := c.conn.bus.Inspect(ctx)
	if err != nil { // a node may be going down just now, which is no reason not to start
		post.Log.Warn("could not inspect the bus", "error", err)
	}
	for _, problem := range health.Problems {
		post.Log.Warn(problem)
	}
	address, stopListening, err := watch.Listen(c.listen)
	if err != nil {
		return err
	}
	defer stopListening()
	stopLogging := watch.LogOutages()
	defer stopLogging()
	stopWaiting := context.AfterFunc(ctx, func() { post.Log.Info("draining", "busy", post.Busy()) })
	defer stopWaiting()
	post.Ready = func() {
		post.Log.Info("ready", "bus", health.URL, "hosts", post.Hosts, "queue", post.Queue,
			"concurrency", post.Concurrency, "listen", address)
	}
	if post.Role == bus.Scheduler {
		stopDelivering := deliverWebhooks(ctx, c.conn.store, post.Log)
		defer stopDelivering()
	}
	drains(ctx)
	return post.Serve(ctx, c.conn.node)
}

// chooseHosts keeps a worker from taking turns that it could only fail.
func chooseHosts(ctx context.Context, node *workers.Node, post *workers.Post) error {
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
		err := node.Hosts.Check(ctx, kind)
		switch {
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

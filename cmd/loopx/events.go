package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections/feed"
)

type eventsCommand struct {
	services
	types   []string
	after   uint64
	follow  bool
	durable string
}

func newEvents(s services) *cobra.Command {
	c := &eventsCommand{services: s}
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Print the log's events, or follow them",
		Long: `Print the log's events in order. With --format json, each is one line.

A message that is not the next link of its goal's chain, or that breaks a rule, is reported on stderr
and not printed. --durable keeps the position on the bus, and moves it only past lines that were
written: after kill -9, some events come again and none is missed.`,
		Example: `  loopx events --goal-id g
  loopx events --follow --type GateOpened --type GoalCompleted
  loopx events --follow --durable warehouse --format json`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	s.selector.goalFlag(cmd, "the goal (default: every goal)")
	typeFlag(cmd, &c.types)
	flags := cmd.Flags()
	flags.Uint64Var(&c.after, "after", 0, "begin after the event with this `sequence`")
	flags.BoolVarP(&c.follow, "follow", "f", false, "go on with each new event")
	flags.StringVar(&c.durable, "durable", "", "begin where the last command with this `name` stopped")
	completeWith(cmd, "durable", s.complete.fromBucket(bus.Cursors))
	cmd.AddCommand(newEventsAccess(s), newDurable(s))
	return cmd
}

func (c *eventsCommand) run(cmd *cobra.Command, _ []string) error {
	selection, err := feed.Select(flagText(cmd, "goal-id"), c.types)
	if err != nil {
		return usageError{err}
	}
	if cmd.Flags().Changed("durable") {
		if err := checkRecordName("durable", c.durable); err != nil {
			return err
		}
	}
	if err := expectGoal(c.services, cmd, c.follow); err != nil {
		return err
	}
	ctx := cmd.Context()
	f, err := c.openFeed(ctx, selection)
	if err != nil {
		return err
	}
	// With this, a write to a closed pipe fails instead of ending the process before its checkpoint.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if c.follow {
		err = f.Follow(whileStdoutIsRead(ctx))
	} else {
		err = f.Read(ctx)
	}
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func (c *eventsCommand) openFeed(ctx context.Context, selection feed.Selection) (*feed.Feed, error) {
	position, err := feed.PositionAfter(ctx, c.conn.bus, c.after)
	if err != nil {
		return nil, err
	}
	stderr := c.out.stderr
	f := &feed.Feed{
		Store:     c.conn.store,
		Selection: selection,
		Position:  position,
		Deliver:   c.print,
		Report:    func(err error) { stderr.Linef("%s %s", stderr.In(render.Warn, "loopx:"), err) },
	}
	if c.durable == "" {
		return f, nil
	}
	resumed, err := f.Resume(ctx, c.durable)
	if resumed && c.after != 0 {
		stderr.Linef("%s goes on after sequence %d. --after counts only when a name is new.", c.durable, f.After)
	}
	return f, err
}

// print writes an event at once and in one piece, so that a kill leaves no half line.
func (c *eventsCommand) print(_ context.Context, e events.Event) error {
	line, err := c.line(e)
	if err != nil {
		return err
	}
	_, err = c.out.Write(line)
	return err
}

func (c *eventsCommand) line(e events.Event) ([]byte, error) {
	if c.out.json() {
		return feed.JSON(e)
	}
	var text bytes.Buffer
	terminal := *c.out.Terminal
	terminal.Writer = &text
	terminal.Event(e)
	return text.Bytes(), nil
}

// typeFlag adds --type.
func typeFlag(cmd *cobra.Command, types *[]string) {
	cmd.Flags().StringSliceVar(types, "type", nil, "an event `type`; repeatable (default: all)")
	completeWith(cmd, "type", oneOf(events.TypesOf(events.All...)...))
}

// expectGoal joins the bus, and refuses an unknown --goal-id unless the command can wait for the goal.
func expectGoal(s services, cmd *cobra.Command, canWait bool) error {
	goalID, err := s.selector.connect(cmd)
	if err != nil || goalID == "" {
		return err
	}
	_, err = s.conn.store.Load(cmd.Context(), goalID)
	if canWait && errors.Is(err, aggregates.ErrNoGoal) {
		s.out.stderr.Linef("There is no goal %s yet. Its events will come once there is.", goalID)
		return nil
	}
	return err
}

// whileStdoutIsRead returns a context that ends when stdout's pipe is closed, so that
// `--follow | head` does not wait for another event to find that out.
func whileStdoutIsRead(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		stdout := []unix.PollFd{{Fd: int32(unix.Stdout)}}
		for {
			if _, err := unix.Poll(stdout, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) == 0 {
			<-ctx.Done() // This kind of file cannot be watched.
		}
		cancel()
	}()
	return ctx
}

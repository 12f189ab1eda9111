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

// subscription holds the flags of `loopx events`.
type subscription struct {
	feed.Selection
	after   uint64
	follow  bool
	durable string
}

func (a *app) eventsCommand() *cobra.Command {
	var s subscription
	cmd := &cobra.Command{
		Use: "events", Short: "Print the log's events, or follow them", Args: cobra.NoArgs,
		Long: `Print the log's events in order. With --format json, each is one line.

A message that is not the next link of its goal's chain, or that breaks a rule, is reported on stderr
and not printed. --durable keeps the position on the bus, and moves it only past lines that were
written: after kill -9, some events come again and none is missed.`,
		Example: `  loopx events --goal-id g
  loopx events --follow --type GateOpened --type GoalCompleted
  loopx events --follow --durable warehouse --format json`,
		RunE: a.connected(func(cmd *cobra.Command, _ []string) error { return a.printEvents(cmd.Context(), s) }),
	}
	selection := a.selectionFlags(cmd)
	flags := cmd.Flags()
	flags.Uint64Var(&s.after, "after", 0, "begin after the event with this `sequence`")
	flags.BoolVarP(&s.follow, "follow", "f", false, "go on with each new event")
	flags.StringVar(&s.durable, "durable", "", "begin where the last command with this `name` stopped")
	completeWith(cmd, "durable", a.completeRecords(bus.Cursors))
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if s.Selection, err = selection(); err == nil && flags.Changed("durable") {
			err = checkRecordName("durable", s.durable)
		}
		return err
	}
	cmd.AddCommand(a.eventsAccess(), group("durable", "See and remove the names that --durable keeps", a.durableList(), a.durableRemove()))
	return cmd
}

// selectionFlags adds --goal-id and --type, and returns the function that reads them.
func (a *app) selectionFlags(cmd *cobra.Command) func() (feed.Selection, error) {
	a.goalFlag(cmd, "the goal (default: every goal)")
	types := cmd.Flags().StringSlice("type", nil, "an event `type`; repeatable (default: all)")
	completeWith(cmd, "type", oneOf(events.TypesOf(events.All...)...))
	return func() (feed.Selection, error) {
		selection, err := feed.Select(a.goalID, *types)
		if err != nil {
			return selection, usageError{err}
		}
		return selection, nil
	}
}

func checkRecordName(kind, name string) error {
	if !events.ValidID(name) {
		return usagef("%.80q cannot be a %s name: use up to 64 letters, digits, - and _", name, kind)
	}
	return nil
}

// expectGoal refuses an unknown --goal-id, unless the command can wait for the goal.
func (a *app) expectGoal(ctx context.Context, canWait bool) error {
	if a.goalID == "" {
		return nil
	}
	_, err := a.Store.Load(ctx, a.goalID)
	if canWait && errors.Is(err, aggregates.ErrNoGoal) {
		a.err.Linef("There is no goal %s yet. Its events will come once there is.", a.goalID)
		return nil
	}
	return err
}

func (a *app) printEvents(ctx context.Context, s subscription) error {
	f, err := a.openFeed(ctx, s)
	if err != nil {
		return err
	}
	// With this, a write to a closed pipe fails instead of ending the process before its checkpoint.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if s.follow {
		err = f.Follow(whileStdoutIsRead(ctx))
	} else {
		err = f.Read(ctx)
	}
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func (a *app) openFeed(ctx context.Context, s subscription) (*feed.Feed, error) {
	if err := a.expectGoal(ctx, s.follow); err != nil {
		return nil, err
	}
	position, err := feed.PositionAfter(ctx, a.Store.Bus, s.after)
	if err != nil {
		return nil, err
	}
	f := &feed.Feed{
		Store: a.Store, Selection: s.Selection, Position: position, Deliver: a.printEvent,
		Report: func(err error) { a.err.Linef("%s %s", a.err.In(render.Warn, "loopx:"), err) },
	}
	if s.durable == "" {
		return f, nil
	}
	resumed, err := f.Resume(ctx, s.durable)
	if resumed && s.after != 0 {
		a.err.Linef("%s goes on after sequence %d. --after counts only when a name is new.", s.durable, f.After)
	}
	return f, err
}

// printEvent writes an event at once and in one piece, so that a kill leaves no half line.
func (a *app) printEvent(_ context.Context, e events.Event) (err error) {
	var line []byte
	if !a.json() {
		text, terminal := new(bytes.Buffer), *a.out
		terminal.Writer = text
		terminal.Event(e)
		line = text.Bytes()
	} else if line, err = feed.JSON(e); err != nil {
		return err
	}
	_, err = a.out.Write(line)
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

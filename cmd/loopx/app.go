package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/host"
)

// app is what all commands share: the global flags, the two output streams and the bus.
type app struct {
	format, server, creds string
	// These are set by the flags of the commands that have them.
	goalID, dshHome string
	lease           float64

	// out takes results, and err progress.
	out, err *render.Terminal
	// parsed is set once the command line is known to be well-formed.
	parsed bool

	// background is what must end before the connection does.
	background    sync.WaitGroup
	webhooksWoken atomic.Int64

	// Operator is set by connect.
	workers.Operator
}

// home returns LOOPX_HOME, or the user's state directory for loopx.
func home() (string, error) {
	if dir := os.Getenv("LOOPX_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "loopx"), nil
	}
	dir, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w: set LOOPX_HOME to a folder for loopx's state", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(dir, "Library", "Application Support", "loopx"), nil
	}
	return filepath.Join(dir, ".local", "state", "loopx"), nil
}

func (a *app) machine() (*workers.Machine, error) {
	home, err := home()
	if err != nil {
		return nil, err
	}
	machine := &workers.Machine{Home: home, CacheDir: filepath.Join(home, "runtimes"), Environ: os.Environ()}
	if cache, err := os.UserCacheDir(); err == nil {
		machine.CacheDir = filepath.Join(cache, "loopx")
	}
	if a.dshHome != "" {
		if machine.DshHome, err = filepath.Abs(a.dshHome); err != nil {
			return nil, err
		}
	}
	if creds := cmp.Or(a.creds, os.Getenv("LOOPX_CREDS")); creds != "" {
		machine.Creds, err = filepath.Abs(creds)
	}
	return machine, err
}

func (a *app) busOptions(machine *workers.Machine) bus.Options {
	return bus.Options{
		Home: machine.Home, Server: cmp.Or(a.server, os.Getenv("LOOPX_SERVER")), Creds: machine.Creds,
		Name: "loopx", Lease: events.Seconds(a.lease).Duration(),
	}
}

// connect joins the bus, once.
func (a *app) connect(ctx context.Context) error {
	if a.Node != nil {
		return nil
	}
	machine, err := a.machine()
	if err != nil {
		return err
	}
	b, err := bus.Connect(ctx, a.busOptions(machine))
	if err != nil {
		return err
	}
	a.Node, a.Actor = workers.NewNode(store.New(b, machine.Home), machine), "person:"+cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME"), "unknown")
	a.Store.Vet = machine.RefuseModelKeys
	a.Store.Appended = func() { a.lookAfterWebhooks(ctx) }
	a.OnStep = func(_ string, step host.Step) { a.err.Linef("%s", a.err.In(render.Faint, step.Text)) }
	return nil
}

func (a *app) close() {
	if a.Node != nil {
		a.background.Wait()
		a.Store.Close()
		a.Store.Bus.Close()
	}
}

// runner is the body of a command.
type runner func(cmd *cobra.Command, args []string) error

// connected joins the bus before it runs a command.
func (a *app) connected(run runner) runner {
	return func(cmd *cobra.Command, args []string) error {
		if a.goalID != "" {
			if err := aggregates.CheckID("goal", a.goalID); err != nil {
				return usageError{err}
			}
		}
		if err := a.connect(cmd.Context()); err != nil {
			return err
		}
		return run(cmd, args)
	}
}

// goalFlag adds --goal-id to a command.
func (a *app) goalFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&a.goalID, "goal-id", "", usage)
	completeWith(cmd, "goal-id", a.completeGoals)
}

// onGoal makes cmd act on the goal that --goal-id, the id of a turn or a gate, or the directory names.
func (a *app) onGoal(cmd *cobra.Command, run func(ctx context.Context, head *store.Head, args []string) error) *cobra.Command {
	a.goalFlag(cmd, "the goal (default: this directory's only goal, or only unfinished one)")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = a.connected(func(cmd *cobra.Command, args []string) error {
		head, err := a.goal(cmd, args)
		if err != nil {
			return err
		}
		return run(cmd.Context(), head, args)
	})
	return cmd
}

func (a *app) goal(cmd *cobra.Command, args []string) (*store.Head, error) {
	goalID := a.goalID
	for _, name := range []string{"turn-id", "gate-id"} {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			goalID = cmp.Or(goalID, aggregates.GoalOf(append(args, flag.Value.String())[0]))
		}
	}
	if goalID != "" {
		return a.Store.Load(cmd.Context(), goalID)
	}
	// --project names the goal's directory, or else the one that this directory's goal is to use.
	if project := cmd.Flags().Lookup("project"); project != nil && project.Changed {
		if head, err := a.FindGoal(cmd.Context(), project.Value.String()); !errors.Is(err, aggregates.ErrNoGoal) {
			return head, err
		}
	}
	return a.FindGoal(cmd.Context(), ".")
}

// Command loopx governs long-running agent work.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/cmd/loopx/detach"
	"loopx/cmd/loopx/render"
	"loopx/workers/proc"
)

// The exit statuses, besides 0.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitStopped = detach.ExitStopped
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError marks a command line that cannot be right, whatever the state of the bus.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	proc.RunHelper()
	bus.RunHelper()
	os.Exit(run(os.Args[1:]))
}

// untilSignal returns a context that the first signal ends. A second one ends the process at once.
func untilSignal() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // listening would undo nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	first := make(chan os.Signal, 1)
	signal.Notify(first, signals...)
	go func() {
		<-first
		signal.Stop(first)
		cancel()
	}()
	return ctx
}

func run(args []string) int {
	ctx := untilSignal()
	a := &app{out: render.NewTerminal(os.Stdout), err: render.NewTerminal(os.Stderr)}
	defer a.close()
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, said := errors.AsType[exitStatus](err); said {
		return int(status)
	}

	_, badSetting := errors.AsType[*aggregates.SettingError](err)
	_, badUsage := errors.AsType[usageError](err)
	badUsage = badUsage || badSetting || !a.parsed
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if a.json() || !a.parsed && asksForJSON(args) {
		_ = a.printJSON(false, struct {
			Error string `json:"error"`
		}{err.Error()})
	} else {
		fmt.Fprintln(a.err, a.err.In(render.Bad, "loopx:"), render.Escape(err.Error()))
		if badUsage {
			a.err.Linef("See `%s --help`.", command.CommandPath())
		}
	}
	if badUsage {
		return exitUsage
	}
	return exitFailed
}

// asksForJSON finds --format json on a command line that did not parse.
func asksForJSON(args []string) bool {
	return slices.Contains(args, "--format=json") || strings.Contains(strings.Join(args, "\x00")+"\x00", "--format\x00json\x00")
}

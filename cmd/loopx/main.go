// Command loopx governs long-running agent work.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"loopx/bus"
	"loopx/cmd/loopx/render"
	"loopx/workers/proc"
)

func main() {
	proc.RunHelper()
	bus.RunHelper()
	os.Exit(execute(untilSignal(), os.Args[1:]))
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

// execute runs a command line, and returns its exit status.
func execute(ctx context.Context, args []string) int {
	out := &output{Terminal: render.NewTerminal(os.Stdout), stderr: render.NewTerminal(os.Stderr)}
	conn := &connection{out: out}
	defer conn.close()
	root := newRoot(out, conn)
	root.cmd.SetArgs(args)
	cmd, err := root.cmd.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, said := errors.AsType[exitStatus](err); said {
		return int(status)
	}

	badUsage := !root.parsed || isUsageError(err)
	if ctx.Err() != nil {
		err = errInterrupted
	}
	if !root.parsed && asksForJSON(args) {
		out.format = formatJSON
	}
	writeError(out, cmd, err, badUsage)
	if badUsage {
		return exitUsage
	}
	return exitFailed
}

// asksForJSON finds --format json on a command line that did not parse.
func asksForJSON(args []string) bool {
	for i, arg := range args {
		if arg == "--format=json" || arg == formatJSON && i > 0 && args[i-1] == "--format" {
			return true
		}
	}
	return false
}

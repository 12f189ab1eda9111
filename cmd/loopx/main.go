// Command loopx governs long-running agent work.
package main

import (
	"context"
	"errors"
	"os"
	"time"

	"loopx/bus"
	"loopx/cmd/loopx/render"
	"loopx/workers/proc"
)

func main() {
	proc.RunHelper()
	bus.RunHelper()
	args := os.Args[1:]
	ctx := untilSignal(func() { abandon(args) })
	os.Exit(execute(ctx, args))
}

// abandon ends the process under a command that a signal did not end.
func abandon(args []string) {
	time.AfterFunc(time.Second, func() { os.Exit(exitFailed) }) // its output may be what blocks it
	out := newOutput()
	if asksForJSON(args) {
		out.format = formatJSON
	}
	writeError(out, nil, errInterrupted, false)
	os.Exit(exitFailed)
}

func newOutput() *output {
	return &output{Terminal: render.NewTerminal(os.Stdout), stderr: render.NewTerminal(os.Stderr)}
}

// execute runs a command line, and returns its exit status.
func execute(ctx context.Context, args []string) int {
	out := newOutput()
	conn := &connection{out: out}
	defer conn.close()
	root := newRoot(out, conn)
	root.cmd.SetArgs(args)
	if named, _, _ := root.cmd.Find(args); named.Name() == "serve" { // the bus closes its store
		drains(ctx)
	}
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

// asksForJSON finds --format json on a command line without parsing it.
func asksForJSON(args []string) bool {
	for i, arg := range args {
		if arg == "--format=json" || arg == formatJSON && i > 0 && args[i-1] == "--format" {
			return true
		}
	}
	return false
}

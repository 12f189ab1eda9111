// Package detach starts a `loopx run` that outlives whoever asked for it.
package detach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/workers"
)

const (
	// patience is how long a run that has begun no turn is watched for a quick failure. It may be
	// installing dsh, or trying a slow validator.
	patience = 3 * time.Second
	// ExitStopped is the status of a run that stopped short of done, which is no failure.
	ExitStopped = 3
)

// Outcome says what Start did.
type Outcome string

// The outcomes of Start.
const (
	Started Outcome = "started"
	// AlreadyRunning means that a live process, or the fleet, has the goal.
	AlreadyRunning Outcome = "already_running"
	// Ended means that the run is over already: the goal is done, or cannot go on by itself.
	Ended Outcome = "ended"
)

// Run describes a background run.
type Run struct {
	Outcome Outcome `json:"outcome"`
	// PID and Log are set if a process was started.
	PID int    `json:"pid,omitempty"`
	Log string `json:"log,omitempty"`
}

// LogFile returns where the background runs of a goal write.
func LogFile(machine *workers.Machine, goalID string) string {
	return filepath.Join(machine.Home, "runs", goalID+".log")
}

// Start runs `loopx run --goal-id G flags...` in a session of its own, unless the goal is being
// driven or is the fleet's. It returns once a turn has begun, or with the run's own words if that fails at once.
func Start(ctx context.Context, node *workers.Node, head *store.Head, flags ...string) (Run, error) {
	if standing, err := node.Observer.Assess(ctx, head.Goal); standing.Driven || head.Started || err != nil {
		return Run{Outcome: AlreadyRunning}, err
	}
	log, err := lockLog(LogFile(node.Machine, head.ID))
	if log == nil {
		return Run{Outcome: AlreadyRunning}, err
	}
	defer log.Close()
	program, err := os.Executable()
	if err != nil {
		return Run{}, err
	}
	earlier, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return Run{}, err
	}
	// The run shares the open log, and so holds its lock for exactly as long as it lives.
	command := &exec.Cmd{
		Path: program, Args: slices.Concat([]string{program, "run", "--goal-id", head.ID}, flags),
		Dir: node.Machine.Home, Env: append(slices.Clip(node.Machine.Environ), "LOOPX_HOME="+node.Machine.Home),
		Stdout: log, Stderr: log, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := command.Start(); err != nil {
		return Run{}, fmt.Errorf("start loopx run: %w", err)
	}
	run := Run{Outcome: Started, PID: command.Process.Pid, Log: log.Name()}
	if !endsAtOnce(ctx, node.Store.Bus, head, command) {
		return run, nil
	}
	if state := command.ProcessState; !state.Success() && state.ExitCode() != ExitStopped {
		said, _ := io.ReadAll(io.NewSectionReader(log, earlier, 1<<20)) // the status is reported either way
		return Run{}, fmt.Errorf("the run could not start (%s):\n%s", state, workers.LastLines(said, 10))
	}
	run.Outcome = Ended
	return run, nil
}

// endsAtOnce waits for the first of three: the command's end, the start of a turn, the end of patience.
func endsAtOnce(ctx context.Context, b *bus.Bus, head *store.Head, command *exec.Cmd) bool {
	errEnded := errors.New("the run ended")
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		_ = command.Wait() // ProcessState tells
		end(errEnded)
	}()
	watch, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	claims := bus.Filter{GoalID: head.ID, Types: events.TypesOf(&events.TurnClaimed{})}
	for _, err := range b.Follow(watch, claims, head.Guard) {
		if err == nil {
			return false
		}
		break
	}
	<-watch.Done()
	return errors.Is(context.Cause(ctx), errEnded)
}

// lockLog returns the log, open and locked, or nil if a run holds it.
func lockLog(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(log.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return log, nil
	}
	log.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, fmt.Errorf("lock %s: %w", path, err)
}

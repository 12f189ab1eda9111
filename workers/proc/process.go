// Package proc runs a command so that nothing it starts outlives it, or outlives loopx.
//
// The command is held at a gate until it bears a mark that its descendants inherit, and until
// that mark is known to the watchdog and the ledger. Its tree is then found by the mark.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// ErrCannotStart is wrapped by every error of Start, Run and LookPath.
var ErrCannotStart = errors.New("cannot start")

// Spec describes a command.
type Spec struct {
	Argv []string
	Dir  string
	// Env is the whole environment: unlike in os/exec, nil inherits nothing.
	Env []string
	// A stream that is an *os.File is passed straight through, and a nil one is the null device.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Jail           Jail
}

// Exit says how the main process ended.
type Exit struct {
	// Code is -1 after a signal.
	Code int
	// Signal is 0 if the process exited.
	Signal syscall.Signal
}

func (e Exit) String() string {
	if e.Signal != 0 {
		return "signal: " + e.Signal.String()
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// Process is a running command, with everything that it starts.
type Process struct {
	cmd     *exec.Cmd
	tree    tree
	ledger  string
	streams streams
	scratch string // a temporary directory that goes with the tree, if any

	ending sync.Once
	done   chan struct{}
	exit   Exit // set before done is closed
}

const shell = "/bin/sh"

// gateScript becomes the command once a line arrives on descriptor 3, and exits if loopx dies
// first. Go cannot run code between fork and exec, and a shell starts far sooner than loopx does.
const gateScript = `read -r loopx_gate <&3 && exec "$@" 3<&-`

// Start starts the command in a session of its own. The program is found as by LookPath.
func Start(spec Spec) (*Process, error) {
	if len(spec.Argv) == 0 {
		return nil, fmt.Errorf("%w: the command is empty", ErrCannotStart)
	}
	program, err := LookPath(spec.Argv[0], spec.Dir, spec.Env)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(shell, append([]string{"-c", gateScript, "sh", program}, spec.Argv[1:]...)...)
	cmd.Dir = spec.Dir
	cmd.Env = append(append([]string{}, spec.Env...), spec.Jail.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	p := &Process{cmd: cmd, ledger: spec.Jail.Ledger, done: make(chan struct{})}
	if err := p.start(spec); err != nil {
		p.release()
		return nil, cannotStart(spec.Argv[0], err)
	}
	go p.supervise()
	return p, nil
}

func cannotStart(program string, cause error) error {
	return fmt.Errorf("%w %q: %w", ErrCannotStart, program, cause)
}

func (p *Process) start(spec Spec) error {
	held, gate, err := os.Pipe()
	if err != nil {
		return err
	}
	defer held.Close()
	defer gate.Close()
	p.cmd.ExtraFiles = []*os.File{held}

	defer p.streams.closeChildEnds()
	if err := p.streams.connect(p.cmd, spec); err != nil {
		return err
	}
	err = p.admit(gate, spec.Jail)
	if err != nil && p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		p.unregister()
	}
	return err
}

// admit starts the command, and opens the gate once its tree is marked and on record.
func (p *Process) admit(gate *os.File, jail Jail) error {
	if err := p.startMarked(jail); err != nil {
		return err
	}
	if err := guard.watch(p.tree.id()); err != nil {
		return fmt.Errorf("start the watchdog: %w", err)
	}
	if err := record(p.ledger, p.tree.id()); err != nil {
		return err
	}
	_, err := gate.WriteString("\n")
	return err
}

func (p *Process) unregister() {
	guard.forget(p.tree.id())
	_ = strike(p.ledger, p.tree.id()) // a stale entry only costs Sweep one search
}

func (p *Process) supervise() {
	reap(p.cmd, p.Stop)
	p.exit = Exit{Code: p.cmd.ProcessState.ExitCode()}
	if state := p.cmd.ProcessState; state != nil {
		if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
			p.exit.Signal = status.Signal()
		}
	}
	p.release()
	close(p.done)
}

func (p *Process) release() {
	p.streams.finish()
	if p.scratch != "" {
		_ = os.RemoveAll(p.scratch)
	}
}

// Wait waits until the main process has ended, everything that it left running has been ended,
// and its output has been written. A Stdout or Stderr that blocks for ever therefore blocks Wait.
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Done is closed when Wait would return.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stop sends TERM to the whole tree and KILL a second later, and returns when all are gone.
func (p *Process) Stop() {
	p.ending.Do(func() {
		// What cannot be ended now stays on record, for the watchdog and for Sweep.
		if end(p.tree) == nil {
			p.unregister()
		}
	})
}

// Run starts the command and waits for it, stopping it if ctx ends first. A stopped command may
// still exit with 0, so callers check ctx themselves.
func Run(ctx context.Context, spec Spec) (Exit, error) {
	p, err := Start(spec)
	if err != nil {
		return Exit{Code: -1}, err
	}
	defer context.AfterFunc(ctx, p.Stop)()
	return p.Wait(), nil
}

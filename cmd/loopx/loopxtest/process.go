package loopxtest

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Result is how a loopx command ended. Code is -1 after a signal.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs loopx in the project.
func (w *World) Run(args ...string) Result {
	w.T.Helper()
	return w.Start(args...).Wait()
}

// Must runs loopx, fails the test unless it exits 0, and returns its stdout.
func (w *World) Must(args ...string) string {
	w.T.Helper()
	result := w.Run(args...)
	if result.Code != 0 {
		w.T.Fatalf("loopx %s exited with %d:\n%s%s", strings.Join(args, " "), result.Code, result.Stderr, result.Stdout)
	}
	return result.Stdout
}

// JSON runs loopx with --format json, whatever its exit status, and decodes its result.
func JSON[T any](w *World, args ...string) T {
	w.T.Helper()
	return Decode[T](w, w.Run(append([]string{"--format", "json"}, args...)...))
}

// Decode reads the JSON that a command printed.
func Decode[T any](w *World, result Result) (value T) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		w.T.Fatalf("%v in the output of a command that exited with %d:\n%s%s", err, result.Code, result.Stderr, result.Stdout)
	}
	return value
}

// Process is a running loopx. It is killed when the test ends.
type Process struct {
	*os.Process
	// Stdout and Stderr grow as the process writes.
	Stdout, Stderr *Output

	world *World
	done  chan struct{}
	code  int
}

// Start starts loopx in the project.
func (w *World) Start(args ...string) *Process {
	w.T.Helper()
	return w.StartWith(nil, args...)
}

// StartWith is Start with something on stdin.
func (w *World) StartWith(stdin io.Reader, args ...string) *Process {
	w.T.Helper()
	p := &Process{world: w, done: make(chan struct{})}
	p.Stdout = &Output{process: p, grew: make(chan struct{})}
	p.Stderr = &Output{process: p, grew: make(chan struct{})}
	command := exec.Command(Binary(), args...)
	command.Dir = w.Project
	command.Env = w.Env
	command.Stdin, command.Stdout, command.Stderr = stdin, p.Stdout, p.Stderr
	if err := command.Start(); err != nil {
		w.T.Fatal(err)
	}
	p.Process = command.Process
	go func() {
		_ = command.Wait() // the exit code tells
		p.code = command.ProcessState.ExitCode()
		close(p.done)
	}()
	w.T.Cleanup(func() { p.Stop(syscall.SIGKILL) })
	return p
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns once the process has ended.
func (p *Process) Wait() Result {
	p.world.T.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		_ = p.Signal(syscall.SIGQUIT) // its stacks say why
		<-p.done
		p.world.T.Fatalf("loopx did not end:\n%s", p.Stderr)
	}
	return Result{p.Stdout.String(), p.Stderr.String(), p.code}
}

// Stop sends a signal and waits for the end.
func (p *Process) Stop(signal syscall.Signal) Result {
	p.world.T.Helper()
	_ = p.Signal(signal) // it may have ended already
	return p.Wait()
}

// Output is one of a process's streams.
type Output struct {
	process *Process

	mu   sync.Mutex
	text strings.Builder
	grew chan struct{}
}

func (o *Output) Write(more []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.grew)
	o.grew = make(chan struct{})
	return o.text.Write(more)
}

func (o *Output) String() string {
	text, _ := o.read()
	return text
}

func (o *Output) read() (string, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String(), o.grew
}

// Await returns the first whole line that holds part, once there is one.
func (o *Output) Await(part string) string {
	t := o.process.world.T
	t.Helper()
	timeout := time.After(patience)
	for ended := false; ; {
		text, grew := o.read()
		if before, _, found := strings.Cut(text, part); found {
			if line, _, whole := strings.Cut(text[strings.LastIndex(before, "\n")+1:], "\n"); whole {
				return line
			}
		}
		if ended {
			t.Fatalf("loopx never printed %q:\n%s%s", part, o.process.Stderr, o.process.Stdout)
		}
		select {
		case <-grew:
		case <-o.process.done:
			ended = true
		case <-timeout:
			ended = true
		}
	}
}

package proc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

func init() {
	// A loopx that runs one script, with the ledger that it is given.
	roles["loopx"] = func(args []string) {
		spec := script(args[1], args[2:]...)
		spec.Stdout, spec.Stderr = os.Stdout, os.Stderr
		spec.Jail.Ledger = args[0]
		if _, err := Run(context.Background(), spec); err != nil {
			fmt.Println(err)
		}
	}
}

// witness is a pipe that a tree inherits. Its end of file proves that the whole tree is gone,
// without asking the code under test.
type witness struct {
	t     *testing.T
	r, w  *os.File
	lines *bufio.Reader
}

func newWitness(t *testing.T) *witness {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	return &witness{t, r, w, bufio.NewReader(r)}
}

// ready waits for the tree's first line.
func (w *witness) ready() {
	w.t.Helper()
	w.w.Close()
	must(w.t, w.r.SetReadDeadline(time.Now().Add(20*time.Second)))
	line, err := w.lines.ReadString('\n')
	must(w.t, err)
	if !strings.HasPrefix(line, "ready") {
		w.t.Fatalf("the tree said %q", line)
	}
}

// gone returns the rest of the tree's output.
func (w *witness) gone() string {
	w.t.Helper()
	must(w.t, w.r.SetReadDeadline(time.Now().Add(8*time.Second)))
	rest, err := io.ReadAll(w.lines)
	if err != nil {
		w.t.Fatalf("part of the tree still runs: %v", err)
	}
	return string(rest)
}

func (w *witness) start(spec Spec) *Process {
	w.t.Helper()
	spec.Stdout = w.w
	p, err := Start(spec)
	must(w.t, err)
	w.t.Cleanup(p.Stop)
	return p
}

func (w *witness) startLoopx(ledger, line string) *exec.Cmd {
	w.t.Helper()
	cmd := exec.Command(self(w.t), "loopx", ledger, line)
	cmd.Stdout = w.w
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(w.t, cmd.Start())
	w.t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return cmd
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	must(t, err)
	return path
}

// daemon leaves behind a process that is as detached as the system lets loopx follow.
func daemon() string {
	if runtime.GOOS == "linux" {
		return `(setsid env -i /bin/sh -c 'echo ready; exec /bin/sleep 30' &) ; `
	}
	return `(sh -c 'echo ready; exec sleep 30' &) ; `
}

func TestExitEndsTheTree(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	stdin, release := io.Pipe()
	spec := script(daemon() + "read line; exit 4")
	spec.Stdin = stdin
	spec.Jail.Ledger = filepath.Join(t.TempDir(), "new", "ledger")
	p := w.start(spec)
	w.ready()
	release.Close()
	if exit := p.Wait(); exit.Code != 4 {
		t.Errorf("got %v", exit)
	}
	w.gone()
	if _, err := os.Stat(spec.Jail.Ledger); err == nil {
		t.Error("the ledger was left behind")
	}
}

func TestStopSendsTermThenKill(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	p := w.start(script(`trap 'echo asked' TERM; (trap '' TERM; ` + daemon() + `); sleep 30 & wait; sleep 30`))
	w.ready()
	p.Stop()
	if got, exit := w.gone(), p.Wait(); got != "asked\n" || exit.Signal != syscall.SIGKILL {
		t.Errorf("got %q and %v", got, exit)
	}
}

func TestContextEndsOnlyItsOwnTree(t *testing.T) {
	t.Parallel()
	here, there, w := newWitness(t), newWitness(t), newWitness(t)
	const bystander = `trap 'echo hit' TERM; echo ready; sleep 30`
	neighbour, other := here.start(script(bystander)), there.startLoopx("", bystander)
	here.ready()
	there.ready()

	ctx, cancel := context.WithCancel(t.Context())
	exits := make(chan Exit)
	go func() {
		spec := script(daemon() + "sleep 30")
		spec.Stdout = w.w
		exit, _ := Run(ctx, spec)
		exits <- exit
	}()
	_, err := w.lines.Peek(1)
	must(t, err)
	w.ready()
	cancel()
	if exit := <-exits; exit.Signal != syscall.SIGTERM {
		t.Errorf("got %v", exit)
	}
	w.gone()

	must(t, neighbour.cmd.Process.Signal(syscall.Signal(0)))
	must(t, other.Process.Signal(syscall.Signal(0)))
	for _, bystander := range []*witness{here, there} {
		must(t, bystander.r.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
		if line, err := bystander.lines.ReadString('\n'); !os.IsTimeout(err) {
			t.Errorf("a bystander gave %q and %v", line, err)
		}
	}
}

func TestDeathOfLoopxEndsTheTree(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		w := newWitness(t)
		loopx := w.startLoopx("", daemon()+"sleep 30")
		w.ready()
		must(t, syscall.Kill(-loopx.Process.Pid, sig))
		w.gone()
	}
}

func TestSweepEndsWhatTheLedgerNames(t *testing.T) {
	t.Parallel()
	ledger := filepath.Join(t.TempDir(), "ledger")
	must(t, Sweep(ledger))
	w := newWitness(t)
	loopx := w.startLoopx(ledger, daemon()+"sleep 30")
	w.ready()
	must(t, loopx.Process.Signal(syscall.SIGSTOP)) // so neither it nor its watchdog can help
	must(t, Sweep(ledger))
	must(t, loopx.Process.Signal(syscall.SIGCONT))
	w.gone()
}

func TestDeadWatchdogIsReplaced(t *testing.T) {
	t.Parallel()
	var dog watchdog
	must(t, dog.watch("first"))
	dead := dog.cmd
	must(t, dead.Process.Kill())
	for dog.cmd == dead {
		must(t, dog.tell())
	}
	dog.forget("first")
	dog.pipe.Close()
	must(t, dog.cmd.Wait())
}

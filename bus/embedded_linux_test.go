package bus_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"loopx/bus"
	"loopx/bus/bustest"
)

// serverPID finds the home's background server by its exact command line.
func serverPID(t *testing.T, home string) (pid int) {
	eventually(t, "the server runs", func() bool {
		paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range paths {
			if line, _ := os.ReadFile(path); string(line) == "loopx-bus\x00"+home+"\x00" {
				_, err := fmt.Sscanf(path, "/proc/%d/cmdline", &pid)
				return err == nil
			}
		}
		return false
	})
	return pid
}

func TestEverythingOutlivesAKilledServer(t *testing.T) {
	t.Parallel()
	options := bus.Options{Home: coldHome(t)}
	b, other := bustest.Join(t, options), bustest.Join(t, options)
	identity := func() string {
		url, user, password, _ := b.SubscriberAccess()
		return strings.Join([]string{b.ID(), url, user, password}, " ")
	}
	before := identity()
	stop, err := other.Announce("other", nil)
	check(t, err)
	defer stop()
	work := wakeUps(t, b, bus.Worker, queue)
	followed := follow(t, b, bus.Filter{}, 0)
	private := make(chan bus.Message, 10)
	background(t, func(ctx context.Context) error {
		return b.ConsumeGoal(ctx, bus.Worker, "g", 0, func(wake bus.Message) { private <- wake })
	})
	pid := serverPID(t, options.Home)
	race(t, []*bus.Bus{b, other}, 6, func() { _ = unix.Kill(pid, unix.SIGKILL) })

	alive, err := b.Alive(t.Context(), "other")
	if !alive || serverPID(t, options.Home) == pid || identity() != before {
		t.Fatalf("alive: %v, %v; %s became %s", alive, err, before, identity())
	}
	last := add(t, b, decision("g", "TurnStarted"))
	if receive(t, work).Sequence != last || receive(t, private).Sequence != last {
		t.Fatal("woken by something else")
	}
	for sequence := range last {
		if msg := receive(t, followed); msg.Sequence != sequence+1 {
			t.Fatalf("followed %d after %d", msg.Sequence, sequence)
		}
	}
}

func TestTheServerInheritsNothing(t *testing.T) {
	t.Parallel()
	home := coldHome(t)
	pipe, held, err := os.Pipe()
	check(t, err)
	defer pipe.Close()
	command := newCommand(t, home, "g")
	command.ExtraFiles = []*os.File{held, held, held}
	check(t, errors.Join(command.Run(), held.Close()))
	if _, err := pipe.Read(make([]byte, 1)); err == nil { // It returns when nobody holds the pipe.
		t.Fatal("something wrote to the pipe")
	}
	pid := serverPID(t, home)
	// Only root can read this, the server being undumpable.
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if session, err := unix.Getsid(pid); err != nil || session != pid || len(environment) > 0 {
		t.Fatalf("session %d of %d, %v; environment %q", session, pid, err, environment)
	}
}

func TestATurnCannotActOnItsBus(t *testing.T) {
	t.Parallel()
	inTurn := func(home, word string) string {
		command := newCommand(t, home, word)
		// The mark survives a new session and an empty environment.
		script := `ulimit -x 7 && exec -c -a ` + commandName + ` "$@"`
		marked := exec.Command("bash", "-c", script, "bash", command.Path, home, word)
		marked.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		output, err := marked.CombinedOutput()
		if (err == nil) != (len(output) == 0) {
			t.Errorf("%v: %s", err, output)
		}
		return string(output)
	}
	home := coldHome(t)
	check(t, newCommand(t, home, "g").Run())
	for _, running := range []bool{true, false} {
		for _, word := range []string{"forged", "stop"} {
			if output := inTurn(home, word); !strings.Contains(output, "inside a governed turn") {
				t.Errorf("%s with the server running (%v): %q", word, running, output)
			}
		}
		if wasRunning, err := bus.Stop(t.Context(), home); err != nil || wasRunning != running {
			t.Fatalf("was running: %v, %v", wasRunning, err)
		}
	}
	if output := inTurn(coldHome(t), "g"); output != "" {
		t.Errorf("a home made inside the turn: %s", output)
	}
}

func TestTheBusRecoversFromAFailedWrite(t *testing.T) {
	t.Parallel()
	home := coldHome(t)
	b := bustest.Join(t, bus.Options{Home: home})
	head := add(t, b, decision("g", "GoalCreated"))
	pid, limit := serverPID(t, home), unix.Rlimit{}
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &limit); err != nil {
		t.Skipf("cannot limit the server's files: %v", err)
	}
	large := decision("g", "TodoAdded", "TodoAdded")
	large[0].Body = noise(200_000)
	check(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 100_000, Max: limit.Max}, nil))
	_, err := b.Append(t.Context(), "g", head, large)
	if err == nil || !strings.Contains(err.Error(), "disk has room") {
		t.Fatalf("a batch with no room: %v", err)
	}
	// This one fails in the log's own file, after which JetStream needs a restart.
	if _, err := b.Append(t.Context(), "g", head, large[:1]); err == nil {
		t.Fatal("stored a message past the limit")
	}
	check(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil))
	add(t, b, large)
	if got := collect(t, b.Read(t.Context(), "g", 0)); len(got) != 3 {
		t.Fatalf("the goal has %d messages", len(got))
	}
}

package feed_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"loopx/bus/bustest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

// patience is how long a test waits for a signal before it fails.
const patience = time.Minute

func TestMain(m *testing.M) {
	bustest.RunNode()
	loopxtest.Main(m)
}

func TestScripts(t *testing.T) {
	t.Parallel()
	loopxtest.Scripts(t, "testdata")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// parse reads JSON lines, all of which must be whole.
func parse(t testing.TB, lines string) (log []events.Event) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var e events.Event
		check(t, json.Unmarshal([]byte(line), &e))
		log = append(log, e)
	}
	return log
}

// eventually waits for what gives no signal, such as the end of a process that is not a child.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// processes returns the ids of the live processes whose command line is exactly that.
func processes(t testing.TB, command string) (pids []int) {
	t.Helper()
	table, err := exec.Command("ps", "-ww", "-axo", "pid=,command=").Output()
	check(t, err)
	for line := range strings.Lines(string(table)) {
		if pid, rest, _ := strings.Cut(strings.TrimSpace(line), " "); rest == command {
			n, _ := strconv.Atoi(pid)
			pids = append(pids, n)
		}
	}
	return pids
}

// killServer kills the background server of a world's own home.
func killServer(w *loopxtest.World) {
	w.T.Helper()
	pids := processes(w.T, "loopx-bus "+w.Home)
	if len(pids) == 0 {
		w.T.Fatal("no server runs")
	}
	for _, pid := range pids {
		check(w.T, syscall.Kill(pid, syscall.SIGKILL))
	}
}

// start runs a program in the world, and returns its output as a pipe that only the test drains.
func start(w *loopxtest.World, argv ...string) (*exec.Cmd, *os.File) {
	w.T.Helper()
	output, input, err := os.Pipe()
	check(w.T, err)
	defer input.Close()
	command := exec.CommandContext(w.T.Context(), argv[0], argv[1:]...)
	command.Dir, command.Env, command.Stdout, command.Stderr = w.Project, w.Env, input, new(strings.Builder)
	check(w.T, command.Start())
	check(w.T, output.SetReadDeadline(time.Now().Add(patience)))
	w.T.Cleanup(func() {
		_ = command.Wait() // The end of the test has killed it.
		if output.Close(); w.T.Failed() {
			w.T.Log(command.Stderr)
		}
	})
	return command, output
}

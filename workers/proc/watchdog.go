package proc

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// helperFlag is a flag so that a test binary that forgot RunHelper refuses it, instead of
// running its tests again.
const helperFlag = "--end-process-trees"

// watchdogScript keeps the last line that it read, which lists the live trees. The pipe closes
// when loopx dies, however it dies, and only if trees are left is loopx run again to end them.
const watchdogScript = `while read -r line; do trees=$line; done; ` +
	`[ -z "$trees" ] || exec "$0" ` + helperFlag + ` $trees`

// RunHelper does the watchdog's job and exits, if this process was started for that. Call it
// first in main, and in the TestMain of a package that starts processes.
func RunHelper() {
	if len(os.Args) < 2 || os.Args[1] != helperFlag {
		return
	}
	if endAll(os.Args[2:]) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// guard is this process's one watchdog.
var guard watchdog

type watchdog struct {
	mu    sync.Mutex
	trees []string
	cmd   *exec.Cmd
	pipe  *os.File // nil while there is no watchdog
}

func (w *watchdog) watch(id string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trees = append(w.trees, id)
	return w.tell()
}

func (w *watchdog) forget(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trees = slices.DeleteFunc(w.trees, func(other string) bool { return other == id })
	_ = w.tell() // the next watch reports a watchdog that cannot start
}

// tell sends the list of live trees, to a new watchdog if the last one has died.
func (w *watchdog) tell() error {
	line := strings.Join(w.trees, " ") + "\n"
	if w.pipe != nil {
		if _, err := w.pipe.WriteString(line); err == nil {
			return nil
		}
		w.pipe.Close()
		w.pipe = nil
		_ = w.cmd.Wait()
	}
	if err := w.start(); err != nil {
		return err
	}
	_, err := w.pipe.WriteString(line)
	return err
}

func (w *watchdog) start() error {
	r, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	cmd := exec.Command(shell, "-c", watchdogScript)
	cmd.Stdin = r
	cmd.Dir = "/"
	cmd.Env = []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a kill of our group
	if err := startWithSelf(cmd); err != nil {
		pipe.Close()
		return err
	}
	w.cmd, w.pipe = cmd, pipe
	return nil
}

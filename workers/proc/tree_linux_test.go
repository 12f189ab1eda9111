package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func init() {
	// A loopx that has lost its watchdog, and so leaves its tree to whoever started it.
	roles["unguarded-loopx"] = func(args []string) {
		guard.pipe, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		roles["loopx"](args)
	}
	roles["lower-limit"] = func(args []string) {
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: 1024, Max: 1024})
		roles["loopx"](args)
	}
}

func TestChildBearsALowerMarkFromTheStart(t *testing.T) {
	t.Parallel()
	got, _ := output(t, Spec{Argv: []string{"grep", "file locks", "/proc/self/limits"}})
	var soft, hard mark
	_, err := fmt.Sscanf(got, "Max file locks %d %d", &soft, &hard)
	if own := markOf(os.Getpid()); err != nil || soft != hard || hard >= own || !own.covers(hard) {
		t.Errorf("got %q under %d", got, own)
	}
}

func TestMarksNest(t *testing.T) {
	t.Parallel()
	for range 1000 {
		for outer := unmarked; outer.depth() < len(spans)-1; {
			a, b := outer.draw(), outer.draw()
			if a >= outer || !a.drawn() || a.depth() != outer.depth()+1 ||
				!outer.covers(a) || a.covers(outer) || a.covers(b) != (a == b) {
				t.Fatalf("%b and %b within %b", a, b, outer)
			}
			outer = a
		}
	}
}

func TestOuterEndTakesNestedTrees(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	p := w.start(script(`"$1" unguarded-loopx "" "$2"`, self(t), daemon()+"sleep 30"))
	w.ready()
	p.Stop()
	w.gone()
}

func TestForeignLimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	got, _ := output(t, script(`"$1" lower-limit "" "echo ran"`, self(t)))
	if !strings.Contains(got, "file locks is 1024") {
		t.Errorf("got %q", got)
	}
}

// Each process here starts the next and exits, so the tree never stays at one pid.
func TestFastForkersEnd(t *testing.T) {
	t.Parallel()
	const relay = `test -d "$1" || exit; /bin/sh -c "$0" "$0" "$1" &` // bounded by the test's directory
	rounds := 3
	if testing.Short() {
		rounds = 1 // each waits out the grace
	}
	for range rounds {
		w := newWitness(t)
		p := w.start(script(`trap '' TERM; setsid env -i /bin/sh -c "$1" "$1" "$2"; echo ready`, relay, t.TempDir()))
		w.ready()
		p.Wait()
		w.gone()
	}
}

func TestSweepSparesWhatItCannotVouchFor(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	p := w.start(script("echo ready; sleep 30"))
	w.ready()
	ledger := filepath.Join(t.TempDir(), "ledger")
	beforeReboot := fmt.Sprintf("%d@an-earlier-boot", p.tree.mark)
	must(t, writeLedger(ledger, []string{beforeReboot, fmt.Sprint(p.cmd.Process.Pid), "junk"}))
	must(t, Sweep(ledger))
	if !running(p.cmd.Process.Pid) {
		t.Error("the process was ended")
	}
	for _, m := range []mark{0, 1023, unmarked, ^mark(0), markOf(os.Getpid())} {
		if _, ok := parseTree(tree{mark: m}.id()); ok {
			t.Errorf("%d was taken for a tree", m)
		}
	}
}

func TestPipeHeldOutsideTheTreeDoesNotHangWait(t *testing.T) {
	t.Parallel()
	spec := script("exec sleep 30")
	spec.Stdout = NewCapture(10)
	p, err := Start(spec)
	must(t, err)
	held, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", p.cmd.Process.Pid), os.O_WRONLY, 0)
	must(t, err)
	defer held.Close()
	p.Stop()
	if exit := p.Wait(); exit.Signal != unix.SIGTERM {
		t.Errorf("got %v", exit)
	}
}

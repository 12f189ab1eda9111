package webhooks

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/goleak"

	"loopx/projections/feed"
)

// With this argument the test binary is a background dispatcher that is quick to think itself idle.
const asDispatcher = "dispatcher"

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != asDispatcher {
		// A dispatcher that has ended is reaped once it exits, which the race detector delays by a second.
		goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
		return
	}
	err := RunInBackground(context.Background(), os.Getenv("LOOPX_HOME"), time.Millisecond, slog.Default())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// command wakes the dispatcher as a command does, and returns what ends that command.
func (w *world) command() (end func()) {
	w.t.Helper()
	program, _ := os.Executable()
	waker := NewWaker(w.home, program, asDispatcher)
	if err := waker.Wake(w.t.Context(), w.bus); err != nil {
		w.t.Fatal(err)
	}
	return func() { waker.wanted.Close() }
}

// awaitEnd returns the log of the background dispatcher, once that has ended.
func (w *world) awaitEnd() string {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	running := flock.New(filepath.Join(w.home, runningLock))
	defer running.Close()
	if _, err := running.TryLockContext(ctx, lockPoll); err != nil {
		w.t.Fatalf("the dispatcher did not end: %v", err)
	}
	log, _ := os.ReadFile(filepath.Join(w.home, logFile))
	return string(log)
}

func TestNothingIsStartedWithoutAWebhook(t *testing.T) {
	w := newWorld(t)
	defer w.command()()
	if _, err := os.Stat(filepath.Join(w.home, logFile)); err == nil {
		t.Error("a dispatcher was started")
	}
}

func TestTheBackgroundDispatcherStaysWhileACommandRunsOrAnEventWaits(t *testing.T) {
	w := newWorld(t)
	r := w.receiver("pager", feed.Selection{})
	endRun := w.command()
	w.todos(1)
	r.expect(2).answer <- http.StatusOK
	w.status("pager", func(s Status) bool { return s.Lag == 0 })

	w.todos(1)
	endRun()
	r.expect(3).answer <- http.StatusServiceUnavailable
	r.expect(3).answer <- http.StatusOK
	if log := w.awaitEnd(); !strings.Contains(log, "nothing is left to deliver") {
		t.Errorf("its log:\n%s", log)
	}
}

func TestNoEventFallsBetweenOneBackgroundDispatcherAndTheNext(t *testing.T) {
	w := newWorld(t)
	r := w.receiver("pager", feed.Selection{})
	last := uint64(19)
	if testing.Short() {
		last = 5
	}
	for version := uint64(2); version <= last; version++ {
		w.todos(1)
		w.command()()
		r.expect(version).answer <- http.StatusOK
		w.status("pager", func(s Status) bool { return s.Lag == 0 })
	}
	w.awaitEnd()
}

func TestTheBackgroundDispatcherGetsNoSecret(t *testing.T) {
	kept := networkEnvironment([]string{
		"DEEPSEEK_API_KEY=sk-123", "INNOCENT=hunter2", "HTTP_PROXY=http://me:hunter2secret@proxy:3128",
		"https_proxy=http://proxy:3128", "SSL_CERT_FILE=/ca.pem",
	})
	if got := strings.Join(kept, " "); got != "https_proxy=http://proxy:3128 SSL_CERT_FILE=/ca.pem" {
		t.Errorf("got %s", got)
	}
}

package feed_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"loopx/cmd/loopx/loopxtest"
)

// receiver takes webhooks. While it is down, it hangs up on them.
type receiver struct {
	t           *testing.T
	url, secret string
	down        atomic.Bool
	requests    chan request
}

type request struct {
	header http.Header
	body   []byte
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, requests: make(chan request, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, got *http.Request) {
		if r.down.Load() {
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(got.Body)
		r.requests <- request{got.Header, body}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/token123"
	return r
}

func (r *receiver) add(w *loopxtest.World, flags ...string) {
	r.secret = loopxtest.JSON[struct{ Secret string }](w, append([]string{"webhook", "add", r.url}, flags...)...).Secret
}

// await returns once a well-signed request has held part.
func (r *receiver) await(part string) {
	r.t.Helper()
	verifier, err := standardwebhooks.NewWebhook(r.secret)
	check(r.t, err)
	for {
		select {
		case got := <-r.requests:
			if check(r.t, verifier.Verify(got.body, got.header)); strings.Contains(string(got.body), part) {
				return
			}
		case <-time.After(patience):
			r.t.Fatalf("no webhook said %q", part)
		}
	}
}

func dispatcherLog(w *loopxtest.World) string { return w.Read(filepath.Join(w.Home, "webhooks.log")) }

// awaitNoDispatcher returns a function that waits for the end of the dispatcher that runs now.
func awaitNoDispatcher(w *loopxtest.World) func() {
	// A second name keeps the lock within reach if the home is deleted.
	path := filepath.Join(w.T.TempDir(), "lock")
	check(w.T, os.Link(filepath.Join(w.Home, "webhooks.lock"), path))
	return func() {
		w.T.Helper()
		lock := flock.New(path)
		defer lock.Close()
		eventually(w.T, "the dispatcher ended", func() bool {
			free, _ := lock.TryLock()
			return free
		})
	}
}

func stopEverything(w *loopxtest.World) {
	w.T.Helper()
	ended := awaitNoDispatcher(w)
	w.Must("serve", "--stop")
	ended()
	if !strings.Contains(w.Must("serve", "--stop"), "was not running") {
		w.T.Error("the dispatcher started the bus again")
	}
}

func TestAddShowsTheSecretOnceAndIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	w, pager := loopxtest.New(t), newReceiver(t)
	added := w.Must("webhook", "add", pager.url, "--goal-id", "later")
	pager.secret = regexp.MustCompile(`whsec_\S+`).FindString(added)
	if again := w.Run(
		"webhook",
		"add",
		pager.url,
	); again.Code != 1 || !strings.Contains(again.Stderr, "--name") ||
		again.Stdout != "" {
		t.Errorf("got %+v", again)
	}
	w.Goal("later")
	pager.await("GoalCreated")

	name, _, _ := strings.Cut(w.Must("__complete", "webhook", "remove", ""), "\n")
	w.Must("webhook", "remove", name)
	if list := w.Must("webhook", "list"); !strings.HasPrefix(name, "127-0-0-1-") || !strings.Contains(list, "no webhook") {
		t.Errorf("after removing %q:\n%s", name, list)
	}
}

func TestAGateThatEndsARunIsHeardOfThoughTheReceiverWasDown(t *testing.T) {
	t.Parallel()
	w, pager := loopxtest.New(t), newReceiver(t)
	w.Goal("g", w.Host(`result user_action_required '"summary":"Which database?"'`)...)
	pager.down.Store(true)
	pager.add(w, "--type", "GateOpened")
	stopEverything(w)

	if result := w.Run("run", "--goal-id", "g"); result.Code != 3 {
		t.Fatalf("got %+v", result)
	}
	failing := regexp.MustCompile(`failing +1 `)
	eventually(t, "the failure was listed", func() bool { return failing.MatchString(w.Must("webhook", "list")) })
	pager.down.Store(false)
	pager.await("Which database?")

	shown := dispatcherLog(w) + w.Must("webhook", "list", "--format", "json") + w.Must("events", "--format", "json")
	for _, secret := range []string{pager.secret, "token123"} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s is in:\n%s", secret, shown)
		}
	}
	stopEverything(w)
}

func TestWhatWaitsWhenAllIsKilledGoesOutAfterTheNextChange(t *testing.T) {
	t.Parallel()
	w, pager := loopxtest.New(t), newReceiver(t)
	pager.down.Store(true)
	pager.add(w)
	w.Goal("g")
	eventually(t, "an attempt failed", func() bool { return strings.Contains(dispatcherLog(w), "a webhook failed") })
	ended := awaitNoDispatcher(w)
	check(t, syscall.Kill(dispatcherPID(w), syscall.SIGKILL))
	killServer(w)
	ended()
	if list := w.Must("webhook", "list"); !strings.Contains(list, "unattended") {
		t.Errorf("got\n%s", list)
	}

	pager.down.Store(false)
	w.Must("goal", "pause", "--goal-id", "g")
	for _, kind := range []string{"GoalCreated", "TodoAdded", "GoalPaused"} {
		pager.await(kind)
	}

	ended = awaitNoDispatcher(w)
	check(t, os.Rename(w.Home, w.Home+"-deleted"))
	ended()
	if _, err := os.Stat(w.Home); err == nil {
		t.Error("the home was made again")
	}
}

func dispatcherPID(w *loopxtest.World) int {
	w.T.Helper()
	pid, err := strconv.Atoi(regexp.MustCompile(`started pid=(\d+)`).FindStringSubmatch(dispatcherLog(w))[1])
	check(w.T, err)
	return pid
}

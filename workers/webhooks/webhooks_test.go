package webhooks

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/projections/feed"
)

// world is a real bus with one goal.
type world struct {
	t    *testing.T
	home string
	bus  *bus.Bus
	goal *goaltest.History
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, home: bustest.Home(t), goal: goaltest.New(t, "g", goaltest.Settings())}
	w.bus = bustest.Join(t, bus.Options{Home: w.home})
	w.goal.Save(w.bus)
	return w
}

// todos appends so many events. The first has version 2.
func (w *world) todos(count int) {
	for range count {
		w.goal.AddTodo(fmt.Sprint("todo-", w.goal.Goal.Version+1))
	}
	w.goal.Save(w.bus)
}

// dispatch runs a dispatcher on a connection of its own, which a test may close as a kill would.
func (w *world) dispatch(attempt time.Duration) *bus.Bus {
	b := bustest.Join(w.t, bus.Options{Home: w.home})
	d := NewDispatcher(store.New(b, w.t.TempDir()), slog.New(slog.NewTextHandler(w.t.Output(), nil)))
	d.Timing = Timing{
		Survey:       10 * time.Millisecond,
		Attempt:      attempt,
		FirstRetry:   time.Millisecond,
		LongestRetry: 10 * time.Millisecond,
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = d.Run(w.t.Context())
	}()
	w.t.Cleanup(func() { <-ended })
	return b
}

// status returns a webhook's status once it is as wanted.
func (w *world) status(name string, wanted func(Status) bool) Status {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	for ; ; feed.Pause(ctx, 5*time.Millisecond) {
		list, err := List(ctx, w.bus)
		if err != nil {
			w.t.Fatal(err)
		}
		if i := slices.IndexFunc(list, func(s Status) bool { return s.Name == name }); wanted(list[i]) {
			return list[i]
		}
	}
}

// call is a request that waits for the test to answer it.
type call struct {
	*http.Request
	body   []byte
	event  cloudEvent
	answer chan<- int
}

type receiver struct {
	t      *testing.T
	secret string
	calls  chan call
}

// receiver adds a webhook whose URL has a password, and a token in its path.
func (w *world) receiver(name string, selection feed.Selection) *receiver {
	r := &receiver{t: w.t, calls: make(chan call)}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		answer := make(chan int, 1)
		for calls := r.calls; ; {
			select {
			case calls <- call{Request: request, body: body, answer: answer}:
				calls = nil
				continue
			case status := <-answer:
				response.Header().Set("Location", "/elsewhere")
				response.WriteHeader(status)
			case <-request.Context().Done():
			}
			return
		}
	}))
	w.t.Cleanup(server.Close)
	to, err := ParseReceiver(strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/token123")
	if err != nil {
		w.t.Fatal(err)
	}
	r.secret, err = Add(w.t.Context(), w.bus, name, to, selection)
	if err != nil {
		w.t.Fatal(err)
	}
	return r
}

// expect returns the next request, which must be well signed and hold that version of the goal.
func (r *receiver) expect(version uint64) (c call) {
	r.t.Helper()
	select {
	case c = <-r.calls:
	case <-time.After(time.Minute):
		r.t.Fatalf("version %d never came", version)
	}
	verifier, err := standardwebhooks.NewWebhook(r.secret)
	if err != nil {
		r.t.Fatal(err)
	}
	err = verifier.Verify(c.body, c.Header)
	if err != nil || json.Unmarshal(c.body, &c.event) != nil ||
		c.event.Data.Version != version || c.URL.Path != "/token123" {
		r.t.Fatalf("wanted version %d, got %s %s (%v)", version, c.URL, c.body, err)
	}
	return c
}

func TestAnEventArrivesAsASignedCloudEvent(t *testing.T) {
	w := newWorld(t)
	r := w.receiver("pager", feed.Selection{Types: []events.Type{"GateOpened"}})
	w.dispatch(time.Minute)
	w.goal.AddTodo("unwanted")
	w.goal.Forge("", &events.QuotaDebited{Slots: 1})
	w.goal.Forge("", &events.GateOpened{GateID: "g-gate-1", Kind: events.GateQuestion, Reason: "用哪个\n数据库?"})
	w.goal.Save(w.bus)

	c := r.expect(4)
	c.answer <- http.StatusNoContent
	want := cloudEvent{
		SpecVersion: "1.0", ID: string(w.goal.Hash), Source: "/loopx/goals/g", Type: "loopx.GateOpened",
		Time:            w.goal.Goal.Updated,
		DataContentType: "application/json", Summary: "g: gate g-gate-1 opened: 用哪个 数据库?", Data: c.event.Data,
	}
	user, password, _ := c.BasicAuth()
	isCloudEvent := strings.HasPrefix(c.Header.Get("Content-Type"), "application/cloudevents+json")
	if c.event != want || c.Header.Get("Webhook-Id") != want.ID || !isCloudEvent || user+password != "mehunter2" {
		t.Errorf("got %s with %v", c.body, c.Header)
	}
}

func TestAFailingReceiverLosesNothingAndDelaysNobody(t *testing.T) {
	w := newWorld(t)
	failing := w.receiver("failing", feed.Selection{})
	silent := w.receiver("silent", feed.Selection{})
	healthy := w.receiver("healthy", feed.Selection{})
	w.todos(3)
	w.dispatch(time.Minute)
	silent.expect(2)
	first := failing.expect(2)
	first.answer <- http.StatusInternalServerError
	failing.expect(2).answer <- http.StatusTemporaryRedirect
	again := failing.expect(2)
	for version := range uint64(3) {
		healthy.expect(2 + version).answer <- http.StatusOK
	}
	if string(again.body) != string(first.body) || again.Header.Get("Webhook-Id") != first.Header.Get("Webhook-Id") {
		t.Errorf("%s came again as %s", first.body, again.body)
	}

	status := w.status("failing", func(s Status) bool { return s.Failures == 2 })
	state, _ := status.State(t.Context(), w.bus)
	shown, _ := json.Marshal(status)
	if state != Failing || status.Lag != 3 || !strings.Contains(status.LastError, "307") {
		t.Errorf("it is %s: %s", state, shown)
	}
	for _, secret := range []string{"hunter2", "token123", failing.secret} {
		if strings.Contains(string(shown), secret) {
			t.Errorf("%s shows %s", shown, secret)
		}
	}
	again.answer <- http.StatusOK
	failing.expect(3).answer <- http.StatusOK
	failing.expect(4).answer <- http.StatusOK
	w.status("failing", func(s Status) bool { return s.Lag == 0 && s.Failures == 0 })
}

func TestASilentReceiverIsGivenUpOnAndTriedAgain(t *testing.T) {
	w := newWorld(t)
	w.receiver("silent", feed.Selection{})
	w.todos(1)
	w.dispatch(20 * time.Millisecond)
	status := w.status("silent", func(s Status) bool { return s.Failures > 1 })
	if !strings.Contains(status.LastError, "did not answer within 20ms") {
		t.Errorf("got %+v", status)
	}
}

func TestOneDispatcherDeliversAndAnotherTakesOverWhenItDies(t *testing.T) {
	w := newWorld(t)
	r := w.receiver("shared", feed.Selection{})
	w.todos(20)
	first := w.dispatch(time.Minute)
	r.expect(2).answer <- http.StatusOK
	w.dispatch(time.Minute)
	w.dispatch(time.Minute)
	for version := uint64(3); version <= 21; version++ {
		r.expect(version).answer <- http.StatusOK
	}
	w.status("shared", func(s Status) bool { return s.Lag == 0 })

	w.todos(2)
	unanswered := r.expect(22)
	first.Close()
	r.expect(22).answer <- http.StatusOK
	unanswered.answer <- http.StatusOK
	r.expect(23).answer <- http.StatusOK
}

func TestANameThatIsUsedAgainStartsAfresh(t *testing.T) {
	w := newWorld(t)
	old := w.receiver("pager", feed.Selection{})
	w.todos(1)
	w.dispatch(time.Minute)
	pending := old.expect(2)
	_, err := Add(t.Context(), w.bus, "pager", Receiver{pending.URL}, feed.Selection{})
	if err == nil || !strings.Contains(err.Error(), "already") {
		t.Errorf("adding it twice: %v", err)
	}
	if err := w.bus.DeleteRecord(t.Context(), bus.Webhooks, "pager", 0); err != nil {
		t.Fatal(err)
	}
	fresh := w.receiver("pager", feed.Selection{})
	w.todos(1)
	fresh.expect(3).answer <- http.StatusOK
	<-pending.Context().Done()
}

func TestRetryWaitsDoubleUpToTheCap(t *testing.T) {
	timing := NewDispatcher(nil, nil).Timing
	for _, c := range []struct {
		failures           int
		asked, least, most time.Duration
	}{
		{1, 0, 750 * time.Millisecond, time.Second},
		{4, 0, 6 * time.Second, 8 * time.Second},
		{100_000, 0, 45 * time.Second, time.Minute},
		{1, 30 * time.Second, 30 * time.Second, 30 * time.Second},
		{1, time.Hour, time.Minute, time.Minute},
	} {
		if wait := timing.retryWait(c.failures, c.asked); wait < c.least || wait > c.most {
			t.Errorf("%+v: waits %s", c, wait)
		}
	}
}

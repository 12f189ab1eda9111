package web_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/cmd/loopx/operator"
	"loopx/cmd/loopx/web"
	"loopx/workers"
)

// site is a server on loopback, and a client that has its token.
type site struct {
	t             testing.TB
	bus           *bus.Bus
	origin, token string
}

func serve(t testing.TB, b *bus.Bus) site { return serveFrom(t, b, t.TempDir()) }

func serveFrom(t testing.TB, b *bus.Bus, home string) site {
	node := workers.NewNode(store.New(b, home), &workers.Machine{Home: home})
	server := web.New(operator.Goals{Node: node, Actor: "person:tester"}, "workstation")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	s := site{t: t, bus: b}
	s.origin, s.token, _ = strings.Cut(server.Link(listener.Addr().String()), "/#token=")
	return s
}

// reply is a response whose body is closed when the test ends.
type reply struct{ *http.Response }

// ask sends "METHOD /path [body]". Headers come in pairs, and replace the usual ones.
func (s site) ask(line string, headers ...string) reply {
	s.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, _ := http.NewRequestWithContext(s.t.Context(), parts[0], s.origin+parts[1], strings.NewReader(parts[2]))
	request.Header.Set("Authorization", "Bearer "+s.token)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { response.Body.Close() })
	return reply{response}
}

func (r reply) text() string {
	body, _ := io.ReadAll(r.Body)
	return string(body)
}

func get[T any](s site, format string, args ...any) (value T) {
	s.t.Helper()
	reply := s.ask("GET " + fmt.Sprintf(format, args...))
	if body := reply.text(); reply.StatusCode != http.StatusOK || json.Unmarshal([]byte(body), &value) != nil {
		s.t.Fatalf("%s: %.500s", reply.Status, body)
	}
	return value
}

// saveGoals makes goal-0, goal-1 and so on, each with an open todo.
func saveGoals(t testing.TB, b *bus.Bus, count int, more func(n int, h *goaltest.History)) {
	var saves errgroup.Group
	saves.SetLimit(32)
	for n := range count {
		h := goaltest.New(t, fmt.Sprint("goal-", n), goaltest.Settings())
		h.AddTodo("todo-1")
		more(n, h)
		saves.Go(func() error {
			h.Save(b)
			return nil
		})
	}
	_ = saves.Wait()
}

func TestOnlyThePageItselfGetsIn(t *testing.T) {
	t.Parallel()
	s := serve(t, bustest.Connect(t))
	goaltest.New(t, "g", goaltest.Settings()).Save(s.bus)
	const pause = "POST /api/goals/g/pause"
	for _, c := range []struct {
		line    string
		headers []string
		want    int
	}{
		{"GET /", []string{"Authorization", ""}, 200},
		{"GET /api/goals", []string{"Host", "localhost:1234"}, 200},
		{"GET /api/goals", []string{"Host", "[::1]:1234"}, 200},
		{"GET /api/goals", []string{"Host", "Workstation"}, 200},
		{"GET /api/goals", []string{"Authorization", ""}, 401},
		{"GET /api/stream", []string{"Authorization", "Bearer " + s.token[1:]}, 401},
		{"GET /api/goals?token=" + s.token, []string{"Authorization", "", "Cookie", "token=" + s.token}, 401},
		{pause, []string{"Authorization", ""}, 401},
		{"OPTIONS /api/goals/g/pause", []string{"Authorization", "", "Origin", "http://other.example"}, 401},
		{"GET /", []string{"Host", "other.example"}, 421},
		{"GET /api/goals", []string{"Host", "localhost.other.example"}, 421},
		{pause, []string{"Sec-Fetch-Site", "same-site"}, 403},
		{pause, []string{"Origin", "http://127.0.0.1:1"}, 403},
	} {
		reply := s.ask(c.line, c.headers...)
		if reply.StatusCode != c.want {
			t.Errorf("%s with %q: %s, want %d", c.line, c.headers, reply.Status, c.want)
		}
		if header := reply.Header; header.Get("Access-Control-Allow-Origin")+header.Get("Set-Cookie") != "" ||
			!strings.Contains(
				header.Get("Content-Security-Policy"),
				"frame-ancestors 'none'",
			) || strings.Contains(reply.text(), s.token) {
			t.Errorf("%s gives too much away: %v", c.line, header)
		}
	}
	if version := get[web.GoalPage](s, "/api/goals/g").Goal.Version; version != 1 {
		t.Errorf("a refused request changed the goal to version %d", version)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	s := serve(t, bustest.Connect(t))
	goaltest.New(t, "g", goaltest.Settings()).Save(s.bus)
	for line, want := range map[string]string{
		"GET /api/goals?offset=-1":                      "400 offset must be a whole number",
		"GET /api/goals?group=odd":                      "400 group must be",
		"GET /api/goals/g?at=2":                         "400 version",
		"GET /api/goals/a.b":                            "400 is not allowed",
		"GET /api/goals/absent":                         "404 absent",
		"GET /api/goals/g/turns/7":                      "404 has no turn",
		"POST /api/goals/absent/pause":                  "404 absent",
		"POST /api/goals/g/gates/1/answer {}":           "409 has no open gate",
		`POST /api/goals/g/constraints {"text":" "}`:    "409 the constraint is empty",
		`POST /api/goals/g/constraints {"txet":"typo"}`: "400 unknown field",
	} {
		reply, status, cause := s.ask(line), want[:3], want[4:]
		if body := reply.text(); reply.Status[:3] != status || !strings.Contains(body, cause) ||
			!strings.HasPrefix(body, `{"ok":false,"code":"`) {
			t.Errorf("%s: %s %s, want %s", line, reply.Status, body, want)
		}
	}
}

// listen opens the stream, and returns a function that waits for its next notice.
func (s site) listen() (next func() web.Notice) {
	lines := bufio.NewScanner(s.ask("GET /api/stream").Body)
	return func() (notice web.Notice) {
		for lines.Scan() {
			if data, found := strings.CutPrefix(lines.Text(), "data: "); found && json.Unmarshal([]byte(data), &notice) == nil {
				return notice
			}
		}
		s.t.Fatalf("the stream ended: %v", lines.Err())
		return notice
	}
}

func TestStreamJoinsChangesForEveryClient(t *testing.T) {
	t.Parallel()
	s := serve(t, bustest.Connect(t))
	clients := []func() web.Notice{s.listen(), s.listen()}
	goaltest.Long(t, "busy", 500).Save(s.bus)
	goaltest.New(t, "last", goaltest.Settings()).Save(s.bus)
	for _, next := range clients {
		var told []string
		for !slices.Contains(told, "last") {
			notice := next()
			if told = append(told, notice.Goals...); !notice.Bus {
				t.Error("the bus is said to be away")
			}
		}
		if told[0] != "busy" || len(told) > 10 {
			t.Errorf("500 events were told as %q", told)
		}
	}
}

// Package fleet_test runs schedulers, workers and validators as real processes.
package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/projections"
)

func TestMain(m *testing.M) {
	bustest.RunNode()
	loopxtest.Main(m)
}

// patience is how long a test waits for a signal before it fails.
const patience = 90 * time.Second

// fleet is a user's machine, with the bus on which the fleet's processes meet.
type fleet struct {
	*loopxtest.World
	bus *bus.Bus
	// cluster is nil on the embedded bus.
	cluster *bustest.Cluster
}

// onLaptop returns a fleet, as yet without processes, on the embedded bus.
func onLaptop(t *testing.T) *fleet {
	t.Parallel()
	w := loopxtest.New(t)
	return &fleet{World: w, bus: w.Store().Bus}
}

// onCluster returns a fleet on three TLS nodes. Each process has a home and a role's credentials.
func onCluster(t testing.TB) *fleet { return onNodes(t, bustest.StartCluster(t)) }

func onNodes(t testing.TB, cluster *bustest.Cluster) *fleet {
	w := loopxtest.New(t).With("LOOPX_SERVER="+cluster.ServerURL(), "LOOPX_CREDS="+cluster.CredsFile(bus.Operator))
	return &fleet{World: w, bus: cluster.Connect(bus.Subscriber), cluster: cluster}
}

// member is a running scheduler, worker or validator.
type member struct {
	*loopxtest.Process
	role bus.Role
	home string
	// cable is a worker's way to the nodes, in the fault run.
	cable *bustest.Cable
	// logLine is the one that said it was ready.
	logLine
}

// logLine is what the tests read of a line of a member's log.
type logLine struct {
	Level, Msg, ID, Listen string
	Event                  events.Type
	GoalID                 string `json:"goal_id"`
	Version                uint64
	Hash                   events.Digest
}

// launch starts a process with a short lease, and does not wait for it.
func (f *fleet) launch(role bus.Role, flags ...string) *member {
	m, w := &member{role: role, home: f.Home}, f.World
	if f.cluster != nil {
		m.home = f.T.TempDir()
		w = w.With("LOOPX_HOME="+m.home, "LOOPX_CREDS="+f.cluster.CredsFile(role))
	}
	if role != bus.Scheduler && !slices.Contains(flags, "--host") {
		flags = append(flags, "--host", "generic-cli")
	}
	m.Process = w.Start(append([]string{string(role), "--format", "json", "--lease-seconds", "0.5"}, flags...)...)
	return m
}

// join starts a process and returns once it is ready.
func (f *fleet) join(role bus.Role, flags ...string) *member {
	f.T.Helper()
	m := f.launch(role, flags...)
	f.check(json.Unmarshal([]byte(m.Stderr.Await(`"msg":"ready"`)), &m.logLine))
	return m
}

// staff starts a scheduler, a validator, and a worker with four slots.
func (f *fleet) staff() *fleet {
	f.T.Helper()
	f.join(bus.Scheduler)
	f.join(bus.Validator)
	f.join(bus.Worker, "--concurrency", "4")
	return f
}

func (f *fleet) check(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// prelude gives hosts and checks `hold NAME`, which waits at the test's latch of that name.
const prelude = `hold() { (read -r _ <"$WORLD/$1.go") 3>"$WORLD/$1.held"; }
`

// host returns the flags of a host that runs script and, unless that exits, completes its todo.
func (f *fleet) host(script string) []string {
	return f.Host(
		prelude + "todo=$LOOPX_TODO_ID\n" + script + "\n" + `result validated_completion "\"summary\":\"Did $todo\""`,
	)
}

// create makes an isolated goal. Each word of todos is the id of a todo. With no script, the host is dsh.
func (f *fleet) create(goalID, todos, script string, flags ...string) {
	f.T.Helper()
	base := []string{
		"goal",
		"create",
		"--goal-id",
		goalID,
		"--objective",
		"The objective",
		"--isolated",
		"--validate",
		"true",
		"--retry-delay",
		"0",
	}
	if script != "" {
		base = append(base, f.host(script)...)
	}
	f.Must(append(base, flags...)...)
	for todo := range strings.FieldsSeq(todos) {
		f.Must("todo", "add", "--goal-id", goalID, "--todo-id", todo, "--text", "Do "+todo)
	}
}

// start makes the goal g and hands it to the fleet.
func (f *fleet) start(todos, script string, flags ...string) {
	f.T.Helper()
	f.create("g", todos, script, flags...)
	f.Must("goal", "start", "--goal-id", "g")
}

type status struct {
	projections.Status
	Fleet projections.Fleet
}

func (f *fleet) status() status { return loopxtest.JSON[status](f.World, "status", "--goal-id", "g") }

// await returns the nth event of a type in the log of g, once it is there.
func await[D events.Data](f *fleet, nth int) D {
	f.T.Helper()
	return awaitIn[D](f, "g", nth)
}

// awaitIn is await for any goal, or with no id, for all goals together.
func awaitIn[D events.Data](f *fleet, goalID string, nth int) (data D) {
	f.T.Helper()
	ctx, cancel := context.WithTimeout(f.T.Context(), patience)
	defer cancel()
	kind, seen := events.TypeOf(data), 0
	for message, err := range f.bus.Follow(ctx, bus.Filter{GoalID: goalID, Types: []events.Type{kind}}, 0) {
		if seen++; err == nil && seen == nth {
			return f.decode(message).Data.(D)
		}
	}
	f.T.Fatalf("%s number %d never came:\n%s", kind, nth, f.story(goalID))
	return data
}

func (f *fleet) decode(message bus.Message) events.Event {
	f.T.Helper()
	e, err := events.Decode(message.Body)
	e.Sequence = message.Sequence
	f.check(err)
	return e
}

// log returns every message of a goal, or of all, whether or not the aggregate would apply it.
func (f *fleet) log(goalID string) (log []events.Event) {
	f.T.Helper()
	for message, err := range f.bus.Scan(f.T.Context(), bus.Filter{GoalID: goalID}, 0) {
		f.check(err)
		log = append(log, f.decode(message))
	}
	return log
}

// all returns the events of a type in the log of g.
func all[D events.Data](f *fleet) (found []D) {
	f.T.Helper()
	for _, e := range f.log("g") {
		if data, is := e.Data.(D); is {
			found = append(found, data)
		}
	}
	return found
}

// story tells the end of a goal's log, for a test that fails.
func (f *fleet) story(goalID string) string {
	var story strings.Builder
	log := f.log(goalID)
	for _, e := range log[max(0, len(log)-40):] {
		fmt.Fprintf(
			&story,
			"%s %s#%d %s %s: %s\n",
			e.Time.Std().Format("15:04:05.000"),
			e.GoalID,
			e.Version,
			e.TurnID,
			e.Actor,
			projections.Describe(e),
		)
	}
	return story.String()
}

// equal fails the test unless got prints as want.
func (f *fleet) equal(what string, got any, want string) {
	f.T.Helper()
	if fmt.Sprint(got) != want {
		f.T.Fatalf("%s: got %v, want %s\n%s", what, got, want, f.story("g"))
	}
}

// holds fails the test unless text has each of the parts.
func (f *fleet) holds(text string, parts ...string) {
	f.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.T.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// outcomes returns how the turns of g ended, in order.
func (f *fleet) outcomes() (outcomes []events.Outcome) {
	for _, ended := range all[*events.TurnEnded](f) {
		outcomes = append(outcomes, ended.Outcome)
	}
	return outcomes
}

// finish waits until g is done, and pulls its branch.
func (f *fleet) finish() {
	f.T.Helper()
	await[*events.GoalCompleted](f, 1)
	f.Must("goal", "pull", "--goal-id", "g")
}

// files lists the files on the pulled branch.
func (f *fleet) files() []string {
	return strings.Split(f.Git("-c", "core.quotePath=false", "ls-tree", "-r", "--name-only", "loopx/g"), "\n")
}

// latch is where a host or a check waits for the test.
type latch struct {
	f          *fleet
	path       string
	open, held *os.File
}

func (f *fleet) latch(name string) *latch {
	f.T.Helper()
	path := filepath.Join(f.Dir, name)
	l := &latch{f: f, path: path, open: f.pipe(path + ".go")}
	f.check(syscall.Mkfifo(path+".held", 0o600))
	f.T.Cleanup(func() { l.held.Close() })
	return l
}

// pipe makes a named pipe, on which a shell's `read` blocks until the test writes a line.
func (f *fleet) pipe(path string) *os.File {
	f.T.Helper()
	f.check(syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	f.check(err)
	f.T.Cleanup(func() { pipe.Close() })
	return pipe
}

// reached returns once a process waits at the latch.
func (l *latch) reached() {
	l.f.T.Helper()
	l.within("reached", func() (err error) { l.held, err = os.Open(l.path + ".held"); return err })
}

// left returns once that process has gone on, or has been stopped.
func (l *latch) left() {
	l.f.T.Helper()
	l.within("left", func() error { _, err := io.Copy(io.Discard, l.held); return err })
}

func (l *latch) release() {
	_, err := l.open.WriteString("\n")
	l.f.check(err)
}

func (l *latch) within(what string, wait func() error) {
	l.f.T.Helper()
	done := make(chan error, 1)
	go func() { done <- wait() }()
	select {
	case err := <-done:
		l.f.check(err)
	case <-time.After(patience):
		l.f.T.Fatalf("the latch %s was never %s:\n%s", filepath.Base(l.path), what, l.f.story("g"))
	}
}

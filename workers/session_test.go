package workers_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/host"
	"loopx/workers/host/hosttest"
	"loopx/workers/host/scripted"
	"loopx/workers/proc"
)

func TestMain(m *testing.M) {
	proc.RunHelper()
	_ = flag.Set("test.parallel", "8") // The slow tests mostly wait for a bus that is cut off.
	goleak.VerifyTestMain(m)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeClock jumps to the end of every wait.
type fakeClock struct{ now atomic.Int64 }

func newClock(node *workers.Node) *fakeClock {
	clock := &fakeClock{}
	clock.now.Store(time.Now().UnixMicro())
	node.Store.Now = clock.Now
	node.SleepUntil = clock.SleepUntil
	return clock
}

func (c *fakeClock) Now() time.Time { return time.UnixMicro(c.now.Load()) }

func (c *fakeClock) SleepUntil(t time.Time) <-chan time.Time {
	c.now.Store(max(c.now.Load(), t.UnixMicro()))
	return time.After(0)
}

// fakeHost is an agent in this process.
type fakeHost func(context.Context, host.Job) host.Outcome

func (fakeHost) Check(context.Context, host.Config) error             { return nil }
func (fakeHost) Provider(host.Config) string                          { return "fake" }
func (f fakeHost) Run(ctx context.Context, job host.Job) host.Outcome { return f(ctx, job) }

func newNode(t *testing.T) *workers.Node {
	machine := &workers.Machine{Home: t.TempDir(), Environ: []string{"PATH=" + os.Getenv("PATH")}}
	return workers.NewNode(store.New(bustest.Connect(t), machine.Home), machine)
}

func nodeWith(t *testing.T, agent fakeHost) *workers.Node {
	node := newNode(t)
	node.Hosts.Adapter = func(events.HostKind) (host.Adapter, bool) { return agent, true }
	return node
}

// open makes the goal g in a new directory, and a session for it. Its validator wants a file named a.
func open(ctx context.Context, t *testing.T, node *workers.Node, settings events.Settings, todos int) *workers.Session {
	t.Helper()
	settings.Runner.Validator.Command.Shell = "test -f a"
	check(t, node.Machine.Locate(&settings.Runner, t.TempDir()))
	commands := []aggregates.Command{
		aggregates.CreateGoal{GoalCreated: events.GoalCreated{Objective: "x", Settings: settings}},
	}
	for range todos {
		commands = append(commands, aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: "x"}})
	}
	created, err := node.Store.Do(ctx, "g", "test", commands...)
	check(t, err)
	session, err := workers.Open(ctx, node, created.Head)
	check(t, err)
	return session
}

var finished = events.Result{Kind: events.ValidatedProgress, TodoComplete: true}

func outcomes(t *testing.T, node *workers.Node) (all []events.Outcome) {
	t.Helper()
	head, err := node.Store.Load(t.Context(), "g")
	check(t, err)
	if len(head.Faults) > 0 {
		t.Fatalf("the log has faults: %q", head.Faults)
	}
	for e, err := range node.Store.Events(t.Context(), head, store.Mark{}) {
		check(t, err)
		if ended, is := e.Data.(*events.TurnEnded); is {
			all = append(all, ended.Outcome)
		}
	}
	return all
}

func TestASessionRunsAGoalThroughARetryAndARepair(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	node := nodeWith(t, func(_ context.Context, job host.Job) host.Outcome {
		if job.Request.Brief.Purpose == events.Reviewing {
			approval := events.Result{Kind: events.ValidatedProgress, Review: &events.Review{Verdict: events.Approve}}
			return host.Outcome{Result: &approval}
		}
		file := "a"
		switch calls.Add(1) {
		case 1:
			return host.Outcome{Failure: host.Fail(events.RateLimited, "slow down")}
		case 2:
			file = "wrong"
		}
		if err := os.WriteFile(filepath.Join(job.Dir, file), []byte{byte('0' + calls.Load())}, 0o644); err != nil {
			t.Error(err)
		}
		return host.Outcome{Result: new(finished)}
	})
	newClock(node)
	settings := aggregates.DefaultSettings()
	settings.DoneWhen = "grep -q 4 a"
	session := open(t.Context(), t, node, settings, 2)
	head, err := session.Run(workers.Request{})
	check(t, err)
	check(t, session.Close())

	want := []events.Outcome{events.Refused, events.Accepted, events.Accepted, events.Accepted}
	if got := outcomes(t, node); !slices.Equal(got, want) || !head.Done || head.Ledger.Slots != 2 {
		t.Errorf("the turns ended as %v and spent %d slots; done is %t", got, head.Ledger.Slots, head.Done)
	}
}

func TestAStoppedSessionEndsItsTurnAndLeavesTheGoal(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	node := nodeWith(t, func(ctx context.Context, _ host.Job) host.Outcome {
		stop()
		<-ctx.Done()
		return host.Outcome{Failure: &events.Failure{Kind: events.Interrupted}}
	})
	session := open(ctx, t, node, aggregates.DefaultSettings(), 1)
	if _, err := session.Run(workers.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("the run ended with %v", err)
	}
	check(t, session.Close())

	if got := outcomes(t, node); !slices.Equal(got, []events.Outcome{events.Abandoned}) {
		t.Errorf("the turns ended as %v", got)
	}
	if driven, err := node.Store.Bus.Driven(t.Context(), "g"); driven || err != nil {
		t.Errorf("the goal is still driven (%v)", err)
	}
}

func TestAnHourOfOutageCostsNothing(t *testing.T) {
	t.Parallel()
	node := newNode(t)
	clock := newClock(node)
	recovers := clock.Now().Add(time.Hour)
	model := hosttest.Model(t, func(call scripted.Call) scripted.Reply {
		if clock.Now().Before(recovers) {
			return scripted.HTTPError(503, "down", 0)
		}
		return scripted.Steps(scripted.Write("a", "a"), scripted.Result(finished))(call)
	})
	node.Machine.CacheDir = hosttest.CacheDir(t)
	node.Machine.Environ = hosttest.Env(t, events.HostDsh, model.URL)
	settings := aggregates.DefaultSettings()
	settings.Runner.Limits.MaxAttempts = 2
	settings.Budget.MaxTurns = 1
	settings.Budget.AllowedSlots = 1

	session := open(t.Context(), t, node, settings, 1)
	defer session.Close()
	head, err := session.Run(workers.Request{})
	if err != nil || !head.Done {
		t.Fatalf("%+v, %v", head, err)
	}
	turns := outcomes(t, node)
	if len(turns) < 5 || len(turns) > 12 || head.Ledger.Slots != 1 || head.Counts.Gates != 0 {
		t.Errorf("%d turns spent %d slots and opened %d gates", len(turns), head.Ledger.Slots, head.Counts.Gates)
	}
	if late := clock.Now().Sub(recovers); late > 16*time.Minute {
		t.Errorf("the goal resumed %s after the provider did", late)
	}
}

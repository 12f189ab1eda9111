package workers_test

import (
	"os"
	"sync/atomic"
	"testing"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
	"loopx/workers/host/hosttest"
	"loopx/workers/host/scripted"
	"loopx/workers/proc"
)

func TestMain(m *testing.M) {
	proc.RunHelper()
	os.Exit(m.Run())
}

// fakeClock jumps to the end of every wait.
type fakeClock struct{ now atomic.Int64 }

func (c *fakeClock) Now() time.Time { return time.UnixMicro(c.now.Load()) }

func (c *fakeClock) SleepUntil(t time.Time) <-chan time.Time {
	c.now.Store(max(c.now.Load(), t.UnixMicro()))
	return time.After(0)
}

func TestAnHourOfOutageCostsNothing(t *testing.T) {
	t.Parallel()
	clock := &fakeClock{}
	clock.now.Store(time.Now().UnixMicro())
	recovers := clock.Now().Add(time.Hour)
	model := hosttest.Model(t, func(call scripted.Call) scripted.Reply {
		if clock.Now().Before(recovers) {
			return scripted.HTTPError(503, "down", 0)
		}
		return scripted.Steps(scripted.Write("a", "a"), scripted.Result(events.Result{Kind: events.ValidatedProgress, TodoComplete: true}))(call)
	})

	machine := &workers.Machine{Home: t.TempDir(), CacheDir: hosttest.CacheDir(t), Environ: hosttest.Env(t, events.HostDsh, model.URL)}
	node := workers.NewNode(store.New(bustest.Connect(t), machine.Home), machine)
	node.Store.Now, node.SleepUntil = clock.Now, clock.SleepUntil
	settings := aggregates.DefaultSettings()
	settings.Runner.Validator.Command.Shell, settings.Runner.Limits.MaxAttempts = "test -f a", 2
	settings.Budget.MaxTurns, settings.Budget.AllowedSlots = 1, 1
	if err := machine.Locate(&settings.Runner, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	created, err := workers.Operator{Node: node}.CreateTask(t.Context(), "g", aggregates.CreateGoal{GoalCreated: events.GoalCreated{Objective: "x", Settings: settings}})
	if err != nil {
		t.Fatal(err)
	}

	session, err := node.Open(t.Context(), created.Head, func(store.Change) {})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if stopped, err := session.Run(workers.Request{}); err != nil || stopped.State != events.Done {
		t.Fatalf("%+v, %v", stopped, err)
	}
	head, err := node.Store.Load(t.Context(), "g")
	if err != nil {
		t.Fatal(err)
	}
	turns, err := projections.TurnsSince(t.Context(), node.Store, head, store.Mark{})
	if err != nil || len(turns) < 5 || len(turns) > 12 || head.Ledger.Slots != 1 || head.Counts.Gates != 0 {
		t.Errorf("%d turns spent %d slots and opened %d gates (%v)", len(turns), head.Ledger.Slots, head.Counts.Gates, err)
	}
	if late := clock.Now().Sub(recovers); late > 16*time.Minute {
		t.Errorf("the goal resumed %s after the provider did", late)
	}
}

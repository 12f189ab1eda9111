package workers_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/host"
)

// outage is a node behind a link, which is cut once while a step of a turn runs.
type outage struct {
	*workers.Node
	link *bustest.Link
	// ctx has next to no patience.
	ctx context.Context
	// waiting is closed when the node says that it keeps its work.
	waiting chan struct{}
	tell    func()

	mu   sync.Mutex
	runs map[events.Step]int
}

func newOutage(t *testing.T, during events.Step) *outage {
	if testing.Short() {
		t.Skip("it waits for a request to time out")
	}
	t.Parallel()
	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
	})
	check(t, err)
	nats.Start()
	t.Cleanup(func() {
		nats.Shutdown()
		nats.WaitForShutdown()
	})
	if !nats.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	o := &outage{link: bustest.NewLink(t, nats.ClientURL()), waiting: make(chan struct{}), runs: map[events.Step]int{}}
	o.tell = sync.OnceFunc(func() { close(o.waiting) })
	ctx, cancel := context.WithTimeout(bus.WithPatience(t.Context(), time.Second), 2*time.Minute)
	t.Cleanup(cancel)
	o.ctx = ctx
	machine := &workers.Machine{Home: t.TempDir(), Environ: []string{"PATH=" + os.Getenv("PATH")}}
	o.Node = workers.NewNode(store.New(bustest.Join(t, bus.Options{Server: o.link.URL}), machine.Home), machine)

	ran := func(step events.Step) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.runs[step]++
		if step == during && o.runs[step] == 1 {
			o.link.Cut()
		}
	}
	agent := fakeHost(func(ctx context.Context, job host.Job) host.Outcome {
		if job.Request.Brief.Purpose != events.Reviewing {
			ran(events.StepWork)
			if err := os.WriteFile(filepath.Join(job.Dir, "a"), []byte("a"), 0o644); err != nil {
				t.Error(err)
			}
			return host.Outcome{Result: new(finished)}
		}
		ran(events.StepReview)
		if during == events.StepReview {
			select { // A review uploads nothing, so only a long one outlasts the patience.
			case <-o.waiting:
			case <-ctx.Done():
			}
		}
		return host.Outcome{Result: &events.Result{
			Kind: events.ValidatedProgress, Review: &events.Review{Verdict: events.Approve},
		}}
	})
	o.Hosts.Adapter = func(events.HostKind) (host.Adapter, bool) { return agent, true }
	o.OnStep = func(_ string, step host.Step) {
		if step.Kind == workers.StepCheck && step.Text == talkingCheck {
			ran(events.StepCheck)
		}
		_, _ = o.Write([]byte(step.Text))
	}
	return o
}

// talkingCheck prints something, which the validator must upload.
const talkingCheck = "cat a"

// Write takes what the node says.
func (o *outage) Write(said []byte) (int, error) {
	if strings.Contains(string(said), "work is kept") {
		o.tell()
	}
	return len(said), nil
}

// whenWaiting calls then once the node has run out of patience, and its driver or its other roles have too.
func (o *outage) whenWaiting(then func()) {
	go func() {
		select {
		case <-o.waiting:
			time.Sleep(time.Second)
			then()
		case <-o.ctx.Done():
		}
	}()
}

func (o *outage) createGoal(t *testing.T, isolated bool) *store.Head {
	settings := aggregates.DefaultSettings()
	settings.Isolated = isolated
	settings.Runner.Validator.Command.Shell = talkingCheck
	check(t, o.Machine.Locate(&settings.Runner, t.TempDir()))
	created, err := o.Store.Do(t.Context(), "g", "test",
		aggregates.CreateGoal{GoalCreated: events.GoalCreated{Objective: "x", Settings: settings}},
		aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: "x"}})
	check(t, err)
	return created.Head
}

func (o *outage) wantEachStepOnce(t *testing.T) {
	t.Helper()
	got := outcomes(t, o.Node)
	o.mu.Lock()
	defer o.mu.Unlock()
	runs := []int{o.runs[events.StepWork], o.runs[events.StepCheck], o.runs[events.StepReview]}
	if !slices.Equal(got, []events.Outcome{events.Accepted}) || !slices.Equal(runs, []int{1, 1, 1}) {
		t.Errorf("the turns ended as %v, and the steps ran %v times", got, runs)
	}
}

func TestARunThatIsCutOffKeepsItsWork(t *testing.T) {
	t.Parallel()
	for _, step := range []events.Step{events.StepWork, events.StepCheck, events.StepReview} {
		t.Run(string(step), func(t *testing.T) {
			o := newOutage(t, step)
			o.whenWaiting(o.link.Mend)
			session, err := workers.Open(o.ctx, o.Node, o.createGoal(t, false))
			check(t, err)
			defer session.Close()
			_, err = session.Run(workers.Request{})
			check(t, err)
			o.wantEachStepOnce(t)
		})
	}
}

// serve plays the fleet's roles until ctx ends, and returns a function that waits for them.
func (o *outage) serve(ctx context.Context, t *testing.T) (wait func()) {
	o.createGoal(t, true)
	_, err := o.Store.Do(ctx, "g", "test", aggregates.StartGoal{})
	check(t, err)
	var roles sync.WaitGroup
	for _, role := range []bus.Role{bus.Scheduler, bus.Worker, bus.Validator} {
		post := &workers.Post{
			Role: role, Hosts: []events.HostKind{events.HostDsh}, Queue: "default",
			Concurrency: 2, Log: slog.New(slog.NewTextHandler(o, nil)),
		}
		roles.Go(func() {
			if err := post.Serve(ctx, o.Node); err != nil && !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
	}
	return roles.Wait
}

func TestAFleetThatIsCutOffKeepsItsWork(t *testing.T) {
	o := newOutage(t, events.StepWork)
	o.whenWaiting(o.link.Mend)
	ctx, stop := context.WithCancel(o.ctx)
	defer stop()
	o.OnAppend = func(change store.Change) {
		if change.Done {
			stop()
		}
	}
	o.serve(ctx, t)()
	o.wantEachStepOnce(t)
}

func TestADrainEndsThoughTheBusStaysAway(t *testing.T) {
	o := newOutage(t, events.StepWork)
	ctx, stop := context.WithCancel(o.ctx)
	defer stop()
	o.whenWaiting(stop)
	o.serve(ctx, t)()
	check(t, o.ctx.Err())
}

func TestAnInterruptEndsARunThoughTheBusStaysAway(t *testing.T) {
	o := newOutage(t, events.StepWork)
	ctx, stop := context.WithCancel(o.ctx)
	defer stop()
	o.whenWaiting(stop)
	session, err := workers.Open(ctx, o.Node, o.createGoal(t, false))
	check(t, err)
	if _, err := session.Run(workers.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("the run ended with %v", err)
	}
	if err := session.Close(); !bus.Outage(err) {
		t.Errorf("closing it gave %v", err)
	}
	check(t, o.ctx.Err())
}

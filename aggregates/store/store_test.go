package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func addTodo(text string) aggregates.AddTodo {
	return aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: text}}
}

// newGoal returns a store whose bus has the goal g, with one todo.
func newGoal(t *testing.T, b *bus.Bus, home string) *store.Store {
	t.Helper()
	settings := aggregates.DefaultSettings()
	settings.Runner.Place = "here"
	s := store.New(b, home)
	create := aggregates.CreateGoal{GoalCreated: events.GoalCreated{Objective: "x", Settings: settings}}
	must[store.Change](t)(s.Do(t.Context(), "g", "test", create, addTodo("first")))
	return s
}

func load(t *testing.T, b *bus.Bus, home string) *store.Head {
	t.Helper()
	return must[*store.Head](t)(store.New(b, home).Load(t.Context(), "g"))
}

func TestRacingWritersLoseNothing(t *testing.T) {
	t.Parallel()
	const writers, each = 6, 15
	b := bustest.Connect(t)
	newGoal(t, b, t.TempDir())
	var racing sync.WaitGroup
	for range writers {
		s := store.New(b, t.TempDir())
		racing.Go(func() {
			for range each {
				if _, err := s.Do(t.Context(), "g", "test", addTodo("one"), addTodo("two")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	racing.Wait()
	head := load(t, b, t.TempDir())
	if len(head.Todos) != 1+2*writers*each || len(head.Faults) > 0 {
		t.Fatalf("%d todos, with faults %q", len(head.Todos), head.Faults)
	}
	for i := 1; i < len(head.Todos); i += 2 {
		if head.Todos[i].Text != "one" || head.Todos[i+1].Text != "two" {
			t.Fatalf("two decisions are interleaved at todo %d", i)
		}
	}
}

func TestARefusalIsNeverStale(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	stale := newGoal(t, b, t.TempDir())
	other := store.New(b, t.TempDir())
	must[store.Change](t)(other.Do(t.Context(), "g", "test", addTodo("second"), aggregates.PauseGoal{}))
	change := must[store.Change](t)(stale.Do(t.Context(), "g", "test", aggregates.ResumeGoal{}))
	if len(change.Events) != 1 {
		t.Errorf("a goal that another process paused was not resumed: %+v", change.Events)
	}
}

func TestAWriteLandsOnceThoughTheServerRestarts(t *testing.T) {
	t.Parallel()
	const writes = 200
	home := t.TempDir()
	stop := bustest.Serve(t, home)
	b := bustest.Join(t, bus.Options{Home: home})
	s := newGoal(t, b, home)
	t.Cleanup(func() { b.Close(); _, _ = bus.Stop(context.Background(), home) })
	var restarts sync.WaitGroup
	for i := range writes {
		if i == writes/2 {
			restarts.Go(stop)
		}
		must[store.Change](t)(s.Do(t.Context(), "g", "test", addTodo(fmt.Sprint(i))))
	}
	restarts.Wait()
	if head := load(t, b, t.TempDir()); len(head.Todos) != 1+writes || len(head.Faults) > 0 {
		t.Errorf("%d todos, with faults %q", len(head.Todos), head.Faults)
	}
}

func TestMain(m *testing.M) {
	bus.RunHelper()
	// A server that has ended is reaped once it exits, which the race detector delays by a second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
}

func TestWhatIsNotTheNextLinkIsReportedAndNotApplied(t *testing.T) {
	for name, spoil := range map[string]func(*events.Event, *bus.Message){
		"not an event":    func(_ *events.Event, m *bus.Message) { m.Body = []byte("junk") },
		"another hash":    func(e *events.Event, _ *bus.Message) { e.PrevHash = events.DigestOf(nil) },
		"a gap":           func(e *events.Event, _ *bus.Message) { e.Version++ },
		"another subject": func(_ *events.Event, m *bus.Message) { m.Type = "ResultParsed" },
		"half a decision": func(e *events.Event, _ *bus.Message) { e.Last = false },
		"chained, but forged": func(e *events.Event, m *bus.Message) {
			e.Data, e.Type, m.Type = &events.GoalCompleted{}, "GoalCompleted", "GoalCompleted"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bustest.Connect(t)
			s := newGoal(t, b, t.TempDir())
			appendSpoiled(t, b, spoil)
			if head := load(t, b, t.TempDir()); head.Paused || head.Done {
				t.Error("it was applied")
			}

			must[store.Change](t)(s.Do(t.Context(), "g", "test", addTodo("afterwards")))
			head := load(t, b, t.TempDir())
			if own := must[*store.Head](t)(s.Load(t.Context(), "g")); !slices.Equal(own.Skipped, head.Skipped) {
				t.Errorf("the writer skipped %+v, and a reader %+v", own.Skipped, head.Skipped)
			}
			var types []string
			for e, err := range s.Events(t.Context(), head, store.Mark{}) {
				types = append(types, string(must[events.Event](t)(e, err).Type))
			}
			if got := strings.Join(types, " "); got != "GoalCreated TodoAdded TodoAdded" || len(head.Todos) != 2 ||
				len(head.Faults) != 1 {
				t.Errorf("the log reads %s, with faults %q", got, head.Faults)
			}
		})
	}
}

// appendSpoiled appends a well-made GoalPaused after spoil has had its way with it.
func appendSpoiled(t *testing.T, b *bus.Bus, spoil func(*events.Event, *bus.Message)) {
	t.Helper()
	head := load(t, b, t.TempDir())
	e := events.Event{Data: &events.GoalPaused{}, Header: events.Header{
		GoalID: "g", Version: head.Version + 1, Type: "GoalPaused", SchemaVersion: events.Schema,
		Queue: "here", Last: true, PrevHash: head.Hash,
	}}
	message := bus.Message{Subject: bus.Subject{GoalID: "g", Type: e.Type, Queue: e.Queue}}
	spoil(&e, &message)
	if message.Body == nil {
		message.Body = must[[]byte](t)(events.Encode(&e))
	}
	must[uint64](t)(b.Append(t.Context(), "g", head.Guard, []bus.Message{message}))
}

func TestANewerEventIsRefusedNotMisread(t *testing.T) {
	t.Parallel()
	type laterPause struct {
		events.GoalPaused
		Until events.Time `json:"until"`
	}
	for name, spoil := range map[string]func(*events.Event, *bus.Message){
		"schema": func(e *events.Event, _ *bus.Message) { e.SchemaVersion++ },
		"type":   func(e *events.Event, m *bus.Message) { e.Type, m.Type = "GoalArchived", "GoalArchived" },
		"field":  func(e *events.Event, _ *bus.Message) { e.Data = &laterPause{Until: 1} },
		"step": func(e *events.Event, m *bus.Message) {
			e.Type, m.Type = "TurnStarted", "TurnStarted"
			e.Data = &events.TurnStarted{Steps: []events.Step{events.StepWork, "deploy"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bustest.Connect(t)
			warm := newGoal(t, b, t.TempDir())
			appendSpoiled(t, b, spoil)
			before := must[uint64](t)(b.LastSequence(t.Context()))
			for _, s := range []*store.Store{warm, warm, store.New(b, t.TempDir())} {
				if _, err := s.Do(t.Context(), "g", "test", addTodo("x")); !errors.Is(err, events.ErrNewer) {
					t.Errorf("a command: %v", err)
				}
				if _, err := s.Load(t.Context(), "g"); !errors.Is(err, events.ErrNewer) {
					t.Errorf("a read: %v", err)
				}
			}
			if after := must[uint64](t)(b.LastSequence(t.Context())); after != before {
				t.Errorf("%d events were appended", after-before)
			}
		})
	}
}

func TestSnapshotsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	b, home := bustest.Connect(t), t.TempDir()
	s := newGoal(t, b, home)
	for i := range 600 {
		must[store.Change](t)(s.Do(t.Context(), "g", "test", addTodo(fmt.Sprint(i))))
	}
	s.Close()
	must[store.Change](t)(s.Do(t.Context(), "g", "test", aggregates.PauseGoal{}))
	snapshots := must[[]string](t)(filepath.Glob(filepath.Join(store.CacheRoot(home), "*", "g.*")))
	if len(snapshots) != 1 {
		t.Fatalf("the snapshots are %q", snapshots)
	}
	state := func(home string) string { return string(must[[]byte](t)(events.Marshal(load(t, b, home)))) }
	want, whole := state(t.TempDir()), must[[]byte](t)(os.ReadFile(snapshots[0]))

	for name, content := range map[string][]byte{"whole": whole, "torn": whole[:len(whole)/2], "empty": nil} {
		if err := os.WriteFile(snapshots[0], content, 0o600); err != nil || state(home) != want {
			t.Errorf("a snapshot that is %s gives another state (%v)", name, err)
		}
	}

	// The same goal id on a log that was restored from an older copy.
	other := bustest.Connect(t)
	newGoal(t, other, t.TempDir())
	if err := os.Rename(filepath.Dir(snapshots[0]), filepath.Join(store.CacheRoot(home), other.ID())); err != nil {
		t.Fatal(err)
	}
	if head := load(t, other, home); len(head.Todos) != 1 {
		t.Errorf("a snapshot that is ahead of the log was believed: %d todos", len(head.Todos))
	}
}

func TestASnapshotKnowsEveryMessageThatWasSkipped(t *testing.T) {
	t.Parallel()
	b, home := bustest.Connect(t), t.TempDir()
	h := goaltest.New(t, "g", goaltest.Settings())
	for range 30 {
		h.Forge("", &events.QuotaDebited{Slots: 1})
	}
	h.Messages = append(h.Messages, h.Messages[1])
	h.Save(b)
	load(t, b, home) // writes the snapshot
	head := load(t, b, home)
	void, _ := head.FaultAt(31)
	stray, _ := head.FaultAt(32)
	_, created := head.FaultAt(1)
	if void.Kind != store.BrokenRule || void.Version != 31 || stray.Kind != store.BrokenChain || created {
		t.Errorf("got %+v", head.Skipped)
	}
	if len(head.Skipped) != 31 || len(head.Faults) != 10 {
		t.Errorf("%d skipped, and %d in words", len(head.Skipped), len(head.Faults))
	}
}

package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
)

const (
	todosEach   = 4
	woundedBlob = "a blob that one replica loses"
)

// A wound is a flipped bit in one record of a goal that has the same name.
type wound struct {
	goalID, near string
	distance     int
}

// A subject that is spoilt moves the record to another goal, so that even the leader's index forgets it.
var wounds = []wound{
	{"middle", "middle-text-1", 0},
	{"first", "first-objective", 0},
	{"last", "last-text-3", 0},
	{"subject", "loopx.events.subject.GoalCreated", len("loopx.events.")},
	{"end", "loopx.events.end.TodoAdded", len("loopx.events.")},
}

// woundedGoals stores a goal for each wound, and a whole one. Then it stops node 0, and spoils its store.
// It returns the options of the machine that wrote them.
func woundedGoals(t *testing.T, servers *bustest.Stock) bus.Options {
	t.Helper()
	writer := servers.Options()
	writer.Home = t.TempDir()
	b := bustest.Join(t, writer)
	defer b.Close()
	s := store.New(b, t.TempDir())
	settings := aggregates.DefaultSettings()
	settings.Runner.Place = "here"
	must[events.Digest](t)(b.PutBlob(t.Context(), []byte(woundedBlob)))
	var last store.Change
	for _, w := range append(wounds[:len(wounds):len(wounds)], wound{goalID: "whole"}) {
		created := events.GoalCreated{Objective: w.goalID + "-objective", Settings: settings}
		must[store.Change](t)(s.Do(t.Context(), w.goalID, "test", aggregates.CreateGoal{GoalCreated: created}))
		for i := range todosEach {
			last = must[store.Change](t)(s.Do(t.Context(), w.goalID, "test", addTodo(fmt.Sprint(w.goalID, "-text-", i))))
		}
	}
	servers.AwaitStored(last.Sequence)
	servers.AwaitHeld(0, woundedBlob)
	servers.Stop(0)
	bustest.FlipBit(t, servers.Dir(0), woundedBlob, 0)
	for _, w := range wounds {
		bustest.FlipBit(t, servers.Dir(0), w.near, w.distance)
	}
	servers.Start(0)
	servers.AwaitStored(last.Sequence)
	return writer
}

func TestTheGoodReplicasPrevail(t *testing.T) {
	t.Parallel()
	servers := bustest.StartStock(t, 3)
	writer := woundedGoals(t, servers)
	servers.Lead(0)
	settle := func(_ context.Context, _ *bus.Bus, loss bus.Loss) error {
		return fmt.Errorf("a salvage takes the leader's loss for the log's: %v", loss.Unseen)
	}
	must[bus.Loss](t)(bus.SalvageExternal(t.Context(), writer, settle))
	for _, w := range wounds {
		servers.Lead(0)
		b := bustest.Join(t, servers.Options())
		// Each read goes to a replica at random, and the first ones meet the damaged leader.
		for range 12 {
			head := must[*store.Head](t)(store.New(b, t.TempDir()).Load(t.Context(), w.goalID))
			if len(head.Todos) != todosEach || len(head.Faults) > 0 {
				t.Fatalf("%s: %d todos, with faults %q", w.goalID, len(head.Todos), head.Faults)
			}
		}
		if w.goalID == "last" && !strings.Contains(strings.Join(b.Damage(), ""), "node n0") {
			t.Errorf("the damaged leader is not named: %q", b.Damage())
		}
		must[store.Change](t)(store.New(b, t.TempDir()).Do(t.Context(), w.goalID, "test", addTodo("more")))
		if head := must[*store.Head](t)(store.New(b, t.TempDir()).Load(t.Context(), w.goalID)); len(head.Faults) > 0 {
			t.Fatalf("%s has forked: %q", w.goalID, head.Faults)
		}
	}
	b := bustest.Join(t, servers.Options())
	servers.LeadBlobs(0)
	for range 12 {
		must[[]byte](t)(b.Blob(t.Context(), events.DigestOf([]byte(woundedBlob))))
		for filter, want := range map[*bus.Filter]int{
			{}: (len(wounds)+1)*(1+todosEach) + len(wounds),
			{Types: events.TypesOf(&events.GoalCreated{})}: len(wounds) + 1,
		} {
			count := 0
			for message, err := range b.Scan(t.Context(), *filter, 0) {
				must[bus.Message](t)(message, err)
				count++
			}
			if count != want {
				t.Fatalf("%+v: %d messages, want %d", filter, count, want)
			}
		}
	}
}

func TestAHoleInEveryReplicaIsNamedAndNothingIsAppended(t *testing.T) {
	t.Parallel()
	servers := bustest.StartStock(t, 1)
	woundedGoals(t, servers)
	b := bustest.Join(t, servers.Options())
	before := must[uint64](t)(b.LastSequence(t.Context()))
	home := t.TempDir()
	s := store.New(b, home)
	for _, w := range wounds {
		_, err := s.Do(t.Context(), w.goalID, "test", addTodo("more"))
		if !errors.Is(err, bus.ErrDamaged) || !strings.Contains(err.Error(), "goal "+w.goalID+" has lost") {
			t.Errorf("%s: %v", w.goalID, err)
		}
	}
	var err error
	for _, err = range b.Follow(t.Context(), bus.Filter{}, 0) {
	}
	if !errors.Is(err, bus.ErrDamaged) {
		t.Errorf("following the log: %v", err)
	}
	if after := must[uint64](t)(b.LastSequence(t.Context())); after != before {
		t.Errorf("the log grew from %d to %d", before, after)
	}
	must[store.Change](t)(s.Do(t.Context(), "whole", "test", addTodo("more")))

	if _, err := bus.SalvageExternal(t.Context(), servers.Options(), nil); err == nil || !strings.Contains(err.Error(), "audit export") {
		t.Errorf("a salvage that can mend nothing says %v", err)
	}

	options := servers.Options()
	options.Salvaging = true
	left := 0
	for message, err := range bustest.Join(t, options).Scan(t.Context(), bus.Filter{}, 0) {
		must[bus.Message](t)(message, err)
		left++
	}
	if want := int(before) + 1 - len(wounds); left != want {
		t.Errorf("a salvage reads %d messages, want %d", left, want)
	}
}

func TestAWriterStopsWhenItsServerComesBackOlder(t *testing.T) {
	t.Parallel()
	servers := bustest.StartStock(t, 1)
	options := servers.Options()
	options.Home = t.TempDir()
	s := newGoal(t, bustest.Join(t, options), options.Home)
	older := t.TempDir()
	servers.Stop(0)
	must[any](t)(nil, os.CopyFS(older, os.DirFS(servers.Dir(0))))
	servers.Start(0)
	must[store.Change](t)(s.Do(t.Context(), "g", "test", addTodo("after a plain restart")))

	servers.Stop(0)
	must[any](t)(nil, os.RemoveAll(servers.Dir(0)))
	must[any](t)(nil, os.CopyFS(servers.Dir(0), os.DirFS(older)))
	servers.Start(0)
	if _, err := s.Do(t.Context(), "g", "test", addTodo("on a shortened history")); !errors.Is(err, bus.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

package replay_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/projections"
	"loopx/replay"
)

// checks reads a test's pack, whose first word is the digest of its parent.
var checks = replay.Verification{ParentOf: func(pack []byte) []events.Digest {
	parent, _, _ := bytes.Cut(pack, []byte(" "))
	if len(parent) == 0 {
		return nil
	}
	return []events.Digest{events.Digest(parent)}
}}

func newStore(t testing.TB) *store.Store { return store.New(bustest.Connect(t), t.TempDir()) }

// must ends the test run on an error that no test expects.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sized picks the size of a test's work: the second is for -short.
func sized(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

func save(t testing.TB, s *store.Store, h *goaltest.History) *store.Head {
	h.Save(s.Bus)
	return must(s.Load(t.Context(), h.Goal.ID))
}

// short returns a goal with a refused turn, an accepted one that completes a todo, and an open todo.
func short(t testing.TB, goalID string) *goaltest.History {
	h := goaltest.New(t, goalID, goaltest.Settings())
	h.AddTodo("first")
	h.AddTodo("second", "first")
	h.Turn(goaltest.Progress(true), events.NotPassed)
	h.Turn(goaltest.Progress(true), events.Passed)
	return h
}

func export(t testing.TB, s *store.Store, goalID string) []byte {
	name := filepath.Join(t.TempDir(), "export.tar")
	must(replay.Export(t.Context(), s.Bus, must(s.Load(t.Context(), goalID)), name,
		replay.ExportOptions{ParentOf: checks.ParentOf}))
	return must(os.ReadFile(name))
}

func open(file []byte) (*replay.Archive, error) {
	return replay.NewArchive(bytes.NewReader(file), int64(len(file)))
}

func restore(t testing.TB, s *store.Store, file []byte) (replay.Imported, error) {
	return replay.Import(t.Context(), s, must(open(file)), replay.ImportOptions{Verification: checks, Actor: "test"})
}

// wander makes random moves, of which the goal refuses some. Time jumps, so that windows and back-offs pass.
func wander(h *goaltest.History, random *rand.Rand, moves int) {
	for n := range moves {
		g := h.Goal
		h.Now = h.Now.Add(time.Duration(random.IntN(3)) * time.Minute)
		todoID := fmt.Sprint("todo-", 1+random.IntN(len(g.Todos)+1))
		var command aggregates.Command
		switch random.IntN(24) {
		case 0, 1:
			command = aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: fmt.Sprint("Step ", n)}}
		case 2:
			command = aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: "A later step", After: []string{todoID}}}
		case 3:
			command = aggregates.CancelTodo{TodoID: todoID}
		case 4:
			command = aggregates.ReopenTodo{TodoID: todoID}
		case 5:
			command = aggregates.Replan{
				Constraint: "Go another way",
				Supersede:  []string{todoID},
				Todos:      []string{"The other way"},
			}
		case 6:
			command = []aggregates.Command{
				aggregates.PauseGoal{}, aggregates.Replan{Constraint: "Think again"}, aggregates.ResumeGoal{},
			}[random.IntN(3)]
		case 7:
			command = aggregates.AddDecision{Choice: events.Choice{Text: fmt.Sprint("Choice ", n)}}
		case 8, 9:
			command = aggregates.ResumeGoal{}
			if len(g.Gates) > 0 {
				command = aggregates.AnswerGate{
					GateAnswered: events.GateAnswered{GateID: g.Gates[0].GateID, Text: "Go on"},
				}
			}
		default:
			advanceTurn(h, random)
			continue
		}
		_ = h.Try(command)
	}
}

func advanceTurn(h *goaltest.History, random *rand.Rand) {
	if len(h.Goal.Turns) == 0 {
		h.Start()
		return
	}
	switch turn := &h.Goal.Turns[0]; {
	case projections.PhaseOf(turn) == projections.PhaseQueued:
		h.Do(aggregates.ClaimWork{
			TurnID:      turn.ID,
			TurnClaimed: events.TurnClaimed{Attempt: turn.Work.Attempt + 1, Worker: "other", Base: turn.Work.Base},
		})
	case projections.PhaseOf(turn) == projections.PhaseRunning && random.IntN(6) == 0:
		kinds := []events.FailureKind{events.RateLimited, events.HostCrashed, events.AuthFailed, events.TimeLimit}
		failure := kinds[random.IntN(4)]
		h.Do(aggregates.ReportWork{
			TurnID:  turn.ID,
			Report:  events.Report{Attempt: turn.Work.Attempt},
			Failure: &events.Failure{Kind: failure},
		})
	case projections.PhaseOf(turn) == projections.PhaseRunning:
		result := goaltest.Progress(random.IntN(2) == 0)
		if turn.Purpose == events.Planning {
			result.Plan = &events.Plan{Todos: []events.PlannedTodo{{Text: "A planned step"}}}
		} else if random.IntN(4) == 0 {
			result.Kind = events.ResultKinds[random.IntN(len(events.ResultKinds))]
		}
		h.Report(turn.ID, result)
	case projections.PhaseOf(turn) == projections.PhaseValidating:
		h.Judge(turn.ID, []events.Status{events.Passed, events.Passed, events.NotPassed}[random.IntN(3)])
	default:
		h.Do(aggregates.Land{})
	}
}

// stateAt replays from the first event, with no checkpoints.
func stateAt(ctx context.Context, s *store.Store, head *store.Head, at replay.Point) (*state.Goal, error) {
	return replay.Walk(ctx, s.Bus, head, at, func(replay.Step) error { return nil })
}

func observer(s *store.Store) *projections.Observer {
	return &projections.Observer{
		Store:    s,
		Provider: func(host events.Host) string { return string(host.Kind) },
	}
}

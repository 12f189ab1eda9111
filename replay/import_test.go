package replay_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/projections"
	"loopx/replay"
)

// wantRestored checks that a bus has h's events, byte for byte, and then one GoalImported.
func wantRestored(t *testing.T, s *store.Store, h *goaltest.History) {
	t.Helper()
	options := checks
	options.Head = string(h.Hash)
	if report := must(replay.Verify(t.Context(), s.Bus, h.Goal.ID, options)); !report.Sound() ||
		report.Version != h.Goal.Version+1 {
		t.Fatalf("got %+v, want version %d", report, h.Goal.Version+1)
	}
}

func TestAnInterruptedImportShowsNoGoalAndGoesOn(t *testing.T) {
	t.Parallel()
	from, to, h := newStore(t), newStore(t), goaltest.Long(t, "g", sized(2500, 1200))
	h.Save(from.Bus)
	file := export(t, from, "g")

	for _, stopAfter := range []int{1, len(h.Messages)} {
		ctx, interrupt := context.WithCancel(t.Context())
		_, err := replay.Import(ctx, to, must(open(file)),
			replay.ImportOptions{Verification: checks, Progress: func(done, _ int) {
				if done >= stopAfter {
					interrupt()
				}
			}})
		interrupt()
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		_, loadErr := to.Load(t.Context(), "g")
		_, verifyErr := replay.Verify(t.Context(), to.Bus, "g", checks)
		_, writeErr := to.Do(t.Context(), "g", "test", aggregates.PauseGoal{})
		for _, err := range []error{loadErr, verifyErr, writeErr} {
			if !errors.Is(err, aggregates.ErrNoGoal) {
				t.Errorf("half imported: got %v", err)
			}
		}
		if listed := must(projections.NewBoard(observer(to)).Goals(t.Context(), nil)); len(listed) > 0 {
			t.Errorf("half imported, it is listed: %+v", listed)
		}
	}
	must(restore(t, to, file))
	wantRestored(t, to, h)
	if again := must(restore(t, to, file)); again.Changed {
		t.Errorf("the second import: %+v", again)
	}
	wantRestored(t, to, h)
}

func TestImportsAtOnceRestoreOneGoal(t *testing.T) {
	t.Parallel()
	h, file := exported(t)
	to := newStore(t)
	var imports sync.WaitGroup
	for range 4 {
		own := store.New(to.Bus, t.TempDir())
		imports.Go(func() {
			if _, err := restore(t, own, file); err != nil {
				t.Error(err)
			}
		})
	}
	imports.Wait()
	wantRestored(t, to, h)
}

func TestImportNeverRewritesALog(t *testing.T) {
	t.Parallel()
	from, to, h := newStore(t), newStore(t), short(t, "g")
	first := save(t, from, h)
	older := export(t, from, "g")
	must(restore(t, to, older))

	// The goal may go home again, as long as nothing has happened there.
	must(to.Do(t.Context(), "g", "test", aggregates.PauseGoal{}))
	home := newStore(t)
	must(home.Bus.Append(t.Context(), "g", 0, h.Messages))
	if back := must(restore(t, home, export(t, to, "g"))); back.Added != 2 ||
		!must(home.Load(t.Context(), "g")).Paused {
		t.Errorf("going home: %+v", back)
	}

	h.Turn(goaltest.Progress(true), events.Passed)
	h.Save(from.Bus)
	_, err := restore(t, to, export(t, from, "g"))
	wantError(t, err, "has gone two ways since version")
	if must(restore(t, from, older)).Changed {
		t.Error("an older export changed the goal")
	}

	_, namesake := exported(t)
	_, err = restore(t, to, namesake)
	wantError(t, err, "a different goal called g")
	if head := must(to.Load(t.Context(), "g")); head.Version != first.Version+2 {
		t.Errorf("the refused imports left version %d", head.Version)
	}
}

func TestImportVerifiesFirst(t *testing.T) {
	t.Parallel()
	from, to, h := newStore(t), newStore(t), short(t, "g")
	h.Forge("", &events.GoalCompleted{})
	h.Save(from.Bus)
	file := export(t, from, "g")
	keep := replay.ImportOptions{Verification: checks, KeepFaults: true}

	_, err := restore(t, to, file)
	wantError(t, err, "--keep-faults")
	_, err = replay.Import(t.Context(), to, must(open(withEvents(file, h.Messages[1:]))), keep)
	wantError(t, err, "the export does not verify")
	if last := must(to.Bus.LastSequence(t.Context())); last != 0 {
		t.Fatalf("%d events got in", last)
	}
	must(replay.Import(t.Context(), to, must(open(file)), keep))
	if must(to.Load(t.Context(), "g")).Done {
		t.Error("the forged event had its effect")
	}
}

func TestImportDoesNotBringBackWhatWasPurged(t *testing.T) {
	t.Parallel()
	h, file := exported(t)
	to := newStore(t)
	must(restore(t, to, file))
	_, refused := eventOf[*events.Validated](h, 1)
	if !bytes.Contains(file, must(to.Bus.Blob(t.Context(), refused.Run.Output))) {
		t.Fatal("the export lacks the output")
	}
	must(purge(t, to, refused.Run.Output.Short()))
	must(restore(t, to, file))
	if _, err := to.Bus.Blob(t.Context(), refused.Run.Output); !errors.Is(err, bus.ErrNoBlob) {
		t.Errorf("the blob: %v", err)
	}
}

package replay_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/bus"
	"loopx/events"
	"loopx/replay"
)

func TestPurgeNamesWhereElseTheTextMayBe(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), short(t, "g")
	h.Turn(goaltest.Progress(true), events.Passed)
	head := save(t, s, h)
	_, refused := eventOf[*events.Validated](h, 1)
	output := refused.Run.Output

	var related []string
	for _, blob := range must(purge(t, s, output.Short())).Goals[0].Related {
		related = append(related, fmt.Sprint(blob.Kind, " of ", blob.TurnID))
	}
	if want := []string{"diff of g-turn-1", "envelope of g-turn-2"}; !slices.Equal(related, want) {
		t.Errorf("got %q, want %q", related, want)
	}
	if _, err := s.Bus.Blob(t.Context(), output); !errors.Is(err, bus.ErrNoBlob) {
		t.Errorf("the blob: %v", err)
	}
	if again := must(purge(t, s, output.Short())); again.Erased ||
		must(s.Load(t.Context(), "g")).Version != head.Version+1 {
		t.Errorf("the repeat did something: %+v", again)
	}
}

func TestPurgeIsRecordedInEveryGoalThatNamesTheBlob(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	var shared events.Digest
	for _, id := range []string{"one", "two"} {
		h := short(t, id)
		shared = h.Blob("the same envelope")
		h.Do(aggregates.StartTurn{Envelope: shared})
		h.Save(s.Bus)
	}
	save(t, s, short(t, "other"))
	_, err := purge(t, s, shared.Short())
	wantError(t, err, "goal one cannot go on without the envelope")
	for _, id := range []string{"one", "two"} {
		must(s.Do(t.Context(), id, "test", aggregates.CancelGoal{}, aggregates.Land{}))
	}

	must(purge(t, s, shared.Short()))
	for id, want := range map[string]int{"one": 1, "two": 1, "other": 0} {
		if report := must(replay.Verify(t.Context(), s.Bus, id, checks)); !report.Sound() ||
			len(report.Purged) != want {
			t.Errorf("%s: %+v", id, report)
		}
	}
}

func TestPurgeNeedsExactlyOneBlob(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	save(t, s, goaltest.Long(t, "g", 500))
	_, err := purge(t, s, "a")
	wantError(t, err, "give more of the digest")
	_, err = purge(t, s, "0123456789ab")
	wantError(t, err, "no goal names a blob")
}

func TestAnInterruptedPurgeIsReportedAndKeptOutOfExports(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), short(t, "g")
	_, refused := eventOf[*events.Validated](h, 1)
	h.Do(aggregates.PurgeBlob{Digest: refused.Run.Output})
	h.Save(s.Bus)
	if report := must(replay.Verify(t.Context(), s.Bus, "g", checks)); len(report.Warnings) != 1 {
		t.Errorf("got %+v", report)
	}
	if bytes.Contains(export(t, s, "g"), must(s.Bus.Blob(t.Context(), refused.Run.Output))) {
		t.Error("the export holds the purged text")
	}
	if purged := must(purge(t, s, refused.Run.Output.Short())); !purged.Erased || purged.Goals[0].Recorded {
		t.Errorf("got %+v", purged)
	}
}

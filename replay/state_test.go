package replay_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/state"
	"loopx/events"
	"loopx/replay"
)

func TestReplayedStateIsTheStateThatWasLive(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for seed := range uint64(sized(3, 1)) {
		random, settings := rand.New(rand.NewPCG(seed, 1)), goaltest.Settings()
		settings.Budget.AllowedSlots, settings.Budget.WindowHours = 3, 1
		h := goaltest.New(t, fmt.Sprint("random-", seed), settings)
		live := []*state.Goal{h.Goal}
		h.Decided = func() { live = append(live, h.Goal) }
		wander(h, random, 220)
		head := save(t, s, h)

		var scrubber replay.Scrubber
		for _, n := range random.Perm(int(head.Version))[:sized(int(head.Version), 40)] {
			version := uint64(n + 1)
			// Inside a decision, the state that was live is the one before it.
			want := live[sort.Search(len(live), func(i int) bool { return live[i].Version > version })-1]
			sameState(t, must(stateAt(t.Context(), s, head, replay.Point{Version: version})), want)
			sameState(t, must(scrubber.HeadAt(t.Context(), s, head, replay.Point{Version: version})).Goal, want)
			sameState(t, must(scrubber.HeadAt(t.Context(), s, head, replay.Point{Time: want.Updated})).Goal, want)
		}
		if report := must(replay.Verify(t.Context(), s.Bus, head.ID, checks)); !report.Sound() || report.Debits == 0 {
			t.Errorf("seed %d: %+v", seed, report)
		}
	}
}

func sameState(t *testing.T, got, want *state.Goal) {
	t.Helper()
	if !slices.Equal(must(events.Marshal(got)), must(events.Marshal(want))) {
		t.Fatalf("replayed:\n%+v\nlive:\n%+v", got, want)
	}
}

func TestScrubberStaysRightAfterThinningItsCheckpoints(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes thousands of todos to thin them")
	}
	t.Parallel()
	s, h := newStore(t), goaltest.New(t, "wide", goaltest.Settings())
	for range 50 {
		h.Do(
			slices.Repeat([]aggregates.Command{aggregates.AddTodo{TodoSpec: events.TodoSpec{Text: "One of many"}}},
				150)...)
	}
	head := save(t, s, h)
	var scrubber replay.Scrubber
	for _, decisions := range []int{49, 3, 48, 20, 1, 35} {
		g := must(scrubber.HeadAt(t.Context(), s, head, replay.Point{Version: uint64(150*decisions + 7)}))
		if next := fmt.Sprint("todo-", 150*decisions+1); len(g.Todos) != 150*decisions || g.Todo(next) != nil {
			t.Errorf("after %d decisions there are %d todos", decisions, len(g.Todos))
		}
	}
}

func TestNoStateBeforeTheGoalWasMade(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	head := save(t, s, short(t, "g"))
	_, err := stateAt(t.Context(), s, head, replay.Point{Time: head.Created - 1})
	wantError(t, err, "did not exist yet")
}

func TestNewerEventsAreRefused(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), short(t, "g")
	h.Forge("", &events.GoalPaused{}, func(e *events.Event) { e.SchemaVersion++ })
	h.Save(s.Bus)
	if _, err := replay.Verify(t.Context(), s.Bus, "g", checks); !errors.Is(err, events.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func TestParsePoint(t *testing.T) {
	t.Parallel()
	east := time.FixedZone("east", 8*3600)
	endOf := func(hour int) replay.Point {
		return replay.Point{Time: events.At(time.Date(2026, 3, 1, hour, 30, 1, 0, time.UTC)) - 1}
	}
	for text, want := range map[string]replay.Point{
		" 42 ":                      {Version: 42},
		"2026-03-01T14:30:00Z":      endOf(14),
		"2026-03-01T14:30:00+02:00": endOf(12),
		"2026-03-01 14:30":          endOf(6),
		"2026-03-01T14:30:00.5Z":    {Time: endOf(14).Time - 499_999},
	} {
		if got, err := replay.ParsePoint(text, east); err != nil || got != want {
			t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "-3", "yesterday", "2026-13-01"} {
		_, err := replay.ParsePoint(text, east)
		wantError(t, err, "neither a version nor a time")
	}
}

func TestATimeMeansTheLastDecisionMadeByThen(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), goaltest.New(t, "g", goaltest.Settings())
	times := []events.Time{h.Goal.Created}
	for n := range 600 { // enough for a mark
		at := h.Now
		if n == 3 || n == 550 {
			at = at.Add(30 * 24 * time.Hour)
		}
		h.Forge("", &events.GoalPaused{}, func(e *events.Event) { e.Time = at })
		times = append(times, at)
	}
	head := save(t, s, h)
	var scrubber replay.Scrubber
	for version, want := range map[int]uint64{1: 1, 4: 4, 5: 601, 6: 6, 512: 512, 513: 513, 551: 551, 553: 553} {
		at := replay.Point{Time: times[version-1]}
		walked := must(stateAt(t.Context(), s, head, at))
		scrubbed := must(scrubber.HeadAt(t.Context(), s, head, at))
		if walked.Version != want || scrubbed.Version != want {
			t.Errorf("the time of event %d gives %d and %d, want %d", version, walked.Version, scrubbed.Version, want)
		}
	}
}

package bus_test

import (
	"slices"
	"testing"
	"time"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
)

func coolingFrom(since time.Time, length time.Duration) bus.Cooling {
	cooling := bus.Cooling{Provider: "深度求索 api.*", Queue: queue}
	cooling.Since = events.At(since)
	cooling.Until = cooling.Since.Add(length)
	return cooling
}

func wantCoolings(t *testing.T, b *bus.Bus, want ...bus.Cooling) {
	t.Helper()
	got, err := b.Coolings(t.Context())
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func testCoolDowns(t *testing.T, one, other *bus.Bus) {
	ctx := t.Context()
	wantCoolings(t, one)
	wantCoolings(t, other)

	long := coolingFrom(time.Now(), time.Hour)
	check(t, one.StartCooling(ctx, long))
	wantCoolings(t, one, long)
	eventually(t, "the other worker cools down", func() bool {
		coolings, err := other.Coolings(ctx)
		return err == nil && slices.Contains(coolings, long)
	})
	check(t, other.StartCooling(ctx, coolingFrom(time.Now(), time.Minute)))
	wantCoolings(t, other, long)

	for range 2 {
		check(t, one.EndCooling(ctx, long.Provider))
		wantCoolings(t, one)
	}
}

func TestACoolDownFromAClockAheadIsReplaced(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	check(t, b.StartCooling(t.Context(), coolingFrom(time.Now().AddDate(0, 1, 0), time.Hour)))
	short := coolingFrom(time.Now(), time.Minute)
	check(t, b.StartCooling(t.Context(), short))
	wantCoolings(t, b, short)
}

func TestAnUnreadableCoolDownIsNone(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	cooling := coolingFrom(time.Now(), time.Minute)
	name := string(events.DigestOf([]byte(cooling.Provider)))
	_, err := b.PutRecord(t.Context(), "cooldowns", name, []byte("2999-01-01T00:00:00Z"), 0)
	check(t, err)
	wantCoolings(t, b)
	check(t, b.StartCooling(t.Context(), cooling))
	wantCoolings(t, b, cooling)
}

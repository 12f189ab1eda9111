package bus_test

import (
	"maps"
	"testing"

	"loopx/bus"
	"loopx/bus/bustest"
)

func TestADriverSaysWhichGoalItDrives(t *testing.T) {
	t.Parallel()
	options := bus.Options{Home: bustest.Home(t)}
	testDrivers(t, bustest.Join(t, options), bustest.Join(t, options))
}

func testDrivers(t *testing.T, driver, asker *bus.Bus) {
	ctx := t.Context()
	stop, err := driver.Drive("a run", "g")
	check(t, err)
	eventually(t, "only that goal is driven", func() bool {
		goals, err := asker.DrivenGoals(ctx)
		return err == nil && maps.Equal(goals, map[string]bool{"g": true})
	})
	if alive, err := asker.Alive(ctx, "a run"); err != nil || !alive {
		t.Errorf("alive: %v, %v", alive, err)
	}
	for goalID, want := range map[string]bool{"g": true, "other": false} {
		if driven, err := asker.Driven(ctx, goalID); err != nil || driven != want {
			t.Errorf("%s is driven: %v, %v", goalID, driven, err)
		}
	}
	if members, err := asker.Members(ctx); err != nil || len(members) > 0 {
		t.Errorf("members %v, %v", members, err)
	}
	stop()
	eventually(t, "nothing drives the goal", func() bool {
		driven, err := asker.Driven(ctx, "g")
		return err == nil && !driven
	})
}

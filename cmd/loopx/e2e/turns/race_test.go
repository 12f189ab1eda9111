package turns_test

import (
	"regexp"
	"strings"
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

const countingHost = `echo ran >> "$WORLD/hosts"; echo "$LOOPX_TURN_ID" > "$LOOPX_TURN_ID"; result validated_progress`

func together(w *loopxtest.World, count int, flags ...string) (turns []execution) {
	loopxtest.StopBus(w.Home) // they race to start the server too
	var started []*loopxtest.Process
	for range count {
		started = append(started, w.Start(runOnceArgs(flags...)...))
	}
	for _, process := range started {
		turns = append(turns, loopxtest.Decode[execution](w, process.Wait()))
	}
	return turns
}

func hostRuns(w *loopxtest.World) int { return strings.Count(w.Read(w.Dir+"/hosts"), "ran") }

// A command that comes while other turns still run finds their slots reserved, and a later one spent.
var outOfSlots = regexp.MustCompile("all 3 slots|reserved the rest of the slots")

func TestTwentyCommandsShareThreeSlots(t *testing.T) {
	for name, flags := range map[string][]string{"default": nil, "isolated": {"--isolated", "--parallel", "20"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := loopxtest.New(t)
			w.Goal("g", append(w.Host(countingHost), append(flags, "--allowed-slots", "3")...)...)
			for range 4 {
				w.Must("todo", "add", "--text", "More")
			}
			committed := 0
			for _, turn := range together(w, 20) {
				if turn.Status == "committed" {
					committed++
				} else if turn.OK || turn.Effects.HostInvoked || !outOfSlots.MatchString(turn.Error) {
					t.Errorf("a refusal reads %+v", turn)
				}
			}
			if committed != 3 || hostRuns(w) != 3 {
				t.Errorf("%d turns were committed, and %d hosts ran", committed, hostRuns(w))
			}
			wantSlots(w, 3)
		})
	}
}

func TestAKeyRunsOnce(t *testing.T) {
	for name, flags := range map[string][]string{"default": nil, "isolated": {"--isolated"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := loopxtest.New(t)
			w.Goal("g", append(w.Host(countingHost), append(flags, "--allowed-slots", "1")...)...)
			originals := 0
			for _, turn := range append(together(w, 4, "--turn-instance-id", "k:1"), runOnce(w, "--turn-instance-id", "k:1")) {
				if effects := turn.Effects; turn.Status != "committed" || turn.TurnID != "g-turn-1" ||
					effects.HostInvoked == turn.Replayed || effects.QuotaSpent == turn.Replayed {
					t.Errorf("%+v", turn)
				}
				if !turn.Replayed {
					originals++
				}
			}
			if originals != 1 || hostRuns(w) != 1 {
				t.Errorf("%d calls were not replays, and %d hosts ran", originals, hostRuns(w))
			}
			wantSlots(w, 1)
		})
	}
}

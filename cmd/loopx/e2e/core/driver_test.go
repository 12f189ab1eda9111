package core_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"loopx/aggregates"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

// moment is a point at which a run may be ended.
type moment struct {
	script string
	// after is the event that leads to it.
	after events.Type
	// driven is the goal's reason while the run lives. After it come killed, or else stopped.
	driven, killed, stopped events.Reason
}

var moments = map[string]moment{
	"a turn": {
		`sleep 600`, "TurnClaimed", aggregates.UnderWay, aggregates.Interrupted, aggregates.TodoReady,
	},
	"a retry wait": {
		`exit 1`, "TurnFailed", aggregates.RetryWait, aggregates.RetryWait, aggregates.RetryWait,
	},
	"a back-off": {
		`result wait`, "TurnEnded", aggregates.BackingOff, aggregates.BackingOff, aggregates.BackingOff,
	},
}

func TestAGoalThatNothingDrivesSaysSo(t *testing.T) {
	t.Parallel()
	for name, m := range moments {
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM, syscall.SIGKILL} {
			t.Run(signal.String()+" during "+name, func(t *testing.T) {
				t.Parallel()
				m.endRun(loopxtest.New(t), signal)
			})
		}
	}
}

func (m moment) endRun(w *loopxtest.World, signal syscall.Signal) {
	const undriven = "nothing is driving the goal"
	began := w.Pipe("began")
	script := firstTime(`echo > "$WORLD/began"; ` + m.script)
	w.Goal("g", append(w.Host(script), "--retry-delay", "300")...)
	run := w.Start("run")
	began.AwaitLine()
	w.Await("g", m.after, 1)
	if got := standing(w, "g"); got.Code != m.driven || !got.Driven || strings.Contains(got.Reason, undriven) {
		w.T.Fatalf("while the run lives: %+v", got)
	}

	run.Stop(signal)
	want := m.stopped
	if signal == syscall.SIGKILL {
		want = m.killed
	}
	got := standing(w, "g")
	saysSo := strings.Contains(got.Reason, undriven) && got.NextCommand == "loopx run --goal-id g"
	if got.Code != want || got.Driven || !saysSo {
		w.T.Fatalf("afterwards: %+v", got)
	}
	if text := w.Must("status"); !strings.Contains(text, undriven) || !strings.Contains(text, got.NextCommand) {
		w.T.Errorf("status says:\n%s", text)
	}

	if want == aggregates.BackingOff {
		return // nobody can end the wait that the agent asked for
	}
	w.Must("goal", "resume")
	follow(w, got.NextCommand)
	wantDone(w, "g")
}

func TestResumeEndsTheWaitForARateLimit(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", w.Host(firstTime(rateLimited("3600")))...)
	w.Run(runOnce("g")...)
	if refused := w.Run(runOnce("g")...); refused.Code == 0 || calls(w) != 1 {
		t.Fatalf("a turn ran during the wait: %+v", refused)
	}
	w.Must("goal", "resume")
	w.Must(runOnce("g")...)
	wantDone(w, "g")
}

func TestResumeWakesARunThatWaitsForItsProvider(t *testing.T) {
	t.Parallel()
	for name, seconds := range map[string]string{"a retry": "290", "an outage": "3600"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := loopxtest.New(t)
			w.Goal("g", w.Host(firstTime(rateLimited(seconds)))...)
			run := w.Start("run")
			awaitCoolDown(w)
			w.Must("goal", "resume")
			if result := run.Wait(); result.Code != 0 {
				t.Errorf("%+v", result)
			}
		})
	}
}

func TestACoolDownShowsOnAnotherGoalUntilItIsEnded(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	host := append(w.Host(firstTime(rateLimited("3600"))), "--isolated")
	w.Goal("limited", host...)
	w.Goal("other", host...)
	w.Goal("elsewhere", append(w.Host(finish), "--isolated")...)
	w.Run(runOnce("limited")...)

	got := standing(w, "other")
	wait := got.Until.Sub(w.Head("limited").Updated).Round(time.Minute)
	showsEnd := wait == time.Hour && strings.Contains(got.Reason, got.Until.String())
	if got.Code != aggregates.CoolingDown || !showsEnd || !strings.Contains(got.NextCommand, "goal resume") {
		t.Fatalf("the other goal: %+v", got)
	}
	if got := standing(w, "elsewhere"); !got.ShouldRun {
		t.Errorf("a goal of another provider: %+v", got)
	}

	run := w.Start("run", "--goal-id", "other")
	awaitDriver(w, "other")
	got = standing(w, "other")
	if got.Code != aggregates.CoolingDown || got.NextCommand != "loopx goal resume --goal-id other" || calls(w) != 1 {
		t.Fatalf("after %d calls, with a run that waits: %+v", calls(w), got)
	}
	follow(w, got.NextCommand)
	if result := run.Wait(); result.Code != 0 {
		t.Errorf("%+v", result)
	}
	wantDone(w, "other")
}

package fleet_test

import (
	"syscall"
	"testing"
	"time"

	"loopx/aggregates/state"
	"loopx/bus"
	"loopx/events"
)

func TestTheFleetPlansAndChecksTheWholeGoal(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("", `plan() { result validated_progress "\"plan\":{\"todos\":[$1]}"; exit; }
[ -z "$todo" ] && [ ! -e a ] && plan '{"todo_id":"a","text":"A"},{"todo_id":"b","text":"B","after":["a"]}'
[ -z "$todo" ] && plan '{"todo_id":"c","text":"C"}'
ls >$todo`, "--plan", "--parallel", "2", "--done-when", "test -e c")
	f.finish()
	f.equal("what b saw", f.Git("show", "loopx/g:b"), "README\na\nb")
	f.equal(
		"the cause of the second plan",
		all[*events.Replanned](f)[0].Causes[0].Kind,
		string(events.CauseDoneWhenFailed),
	)
	var checks []*events.Validated
	for _, e := range f.log("g") {
		_, _, isCheck := state.SplitCheckID(e.TurnID)
		if verdict, is := e.Data.(*events.Validated); is && isCheck {
			checks = append(checks, verdict)
		}
	}
	f.equal("the --done-when checks", []any{len(checks), checks[0].Status, checks[1].Status}, "[2 failed passed]")
}

// times returns when each event of a type was decided.
func (f *fleet) times(goalID string, kind events.Type) (times []events.Time) {
	for _, e := range f.log(goalID) {
		if e.Type == kind {
			times = append(times, e.Time)
		}
	}
	return times
}

func TestABackOffOutlivesItsScheduler(t *testing.T) {
	f := onLaptop(t)
	first := f.join(bus.Scheduler)
	f.join(bus.Validator)
	f.join(bus.Worker)
	f.start("a", `[ $LOOPX_TURN_ID = g-turn-1 ] && { result wait; exit; }; echo >a`, "--retry-delay", "0.5")
	until := await[*events.TurnEnded](f, 1).NotBefore
	first.Stop(syscall.SIGKILL)
	f.join(bus.Scheduler)
	f.finish()
	if started := f.times("g", "TurnStarted")[1]; until == 0 || started < until {
		t.Errorf("the second turn started at %v, in a back-off until %v", started, until)
	}
}

func TestAFullWindowFreesItself(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("a b c", `echo >$todo`, "--parallel", "3", "--allowed-slots", "1", "--window-hours", "0.0001")
	f.finish()
	debits := f.times("g", "QuotaDebited")
	for i, started := range f.times("g", "TurnStarted")[1:] {
		if waited := started.Sub(debits[i]); waited < 359*time.Millisecond {
			t.Errorf("turn %d started %v after the last debit, inside the window", i+2, waited)
		}
	}
}

func TestPauseLetsTheRunningTurnFinishAndStartsNoOther(t *testing.T) {
	f := onLaptop(t).staff()
	a := f.latch("a")
	f.start("a b", `[ $todo = a ] && hold a; echo >$todo`)
	a.reached()
	f.Must("goal", "pause")
	a.release()
	f.equal("the state after the turn", await[*events.QuotaChecked](f, 2).State, "paused")
	f.equal("the outcomes", f.outcomes(), "[accepted]")
	f.Must("goal", "resume")
	f.finish()
}

func TestCancelStopsATurnWhereverItIs(t *testing.T) {
	f := onLaptop(t)
	f.join(bus.Scheduler)
	host, check := f.latch("host"), f.latch("check")
	f.start("a", `case $LOOPX_TURN_ID in *-2) hold host ;; *-3) echo >slow ;; *) rm slow; echo >a ;; esac`,
		"--validate", prelude+"if [ -e slow ]; then hold check; fi")
	await[*events.TurnStarted](f, 1)
	f.Must("turn", "cancel", "g-turn-1")

	f.join(bus.Worker)
	f.join(bus.Validator)
	host.reached()
	f.Must("turn", "cancel", "g-turn-2")
	host.left()

	check.reached()
	f.Must("turn", "cancel", "g-turn-3")
	check.left()

	f.finish()
	f.equal("the outcomes", f.outcomes(), "[abandoned abandoned abandoned accepted]")
	f.equal("the slots spent", f.status().Quota.SpentSlots, "1")
}

func TestAPersonCompletesATodoAndTheFleetGoesOn(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("a", `[ $todo = a ] && { result user_action_required '"next_action":"Is it needed?"'; exit; }; echo >$todo`)
	f.holds(await[*events.GateOpened](f, 1).Reason, "Is it needed?")
	f.Must("todo", "add", "--todo-id", "b", "--text", "Do b", "--after", "a")
	f.Must("todo", "complete", "a")
	f.finish()
	f.equal("the branch", f.files(), "[README b]")
}

func TestRunJoinsInOnAStartedGoal(t *testing.T) {
	f := onLaptop(t).staff()
	a := f.latch("a")
	f.start("a b c", `[ $todo = a ] && hold a; echo >$todo`)
	a.reached()
	run := f.Start("run")
	a.release()
	f.equal("the exit status", run.Wait().Code, "0")
	f.equal("the outcomes", f.outcomes(), "[accepted accepted accepted]")
	f.equal("the claims", len(all[*events.TurnClaimed](f)), "3")
}

func TestTheFleetTakesOverFromARunThatDied(t *testing.T) {
	f := onLaptop(t)
	a := f.latch("a")
	f.start("a", `[ $LOOPX_ATTEMPT = 1 ] && hold a; echo >a`)
	run := f.Start("run")
	a.reached()
	f.staff()
	run.Stop(syscall.SIGKILL)
	f.finish()
	f.equal("the outcomes", f.outcomes(), "[accepted]")
	f.equal("the failure", all[*events.TurnFailed](f)[0].Kind, "lease_lost")
}

func TestCancelEndsATurnWhoseWorkerIsGone(t *testing.T) {
	f := onLaptop(t)
	f.join(bus.Scheduler)
	worker, a := f.join(bus.Worker), f.latch("a")
	f.start("a", `hold a`)
	a.reached()
	worker.Stop(syscall.SIGKILL)
	f.holds(f.Must("status"), "1 waiting")
	f.Must("goal", "cancel")
	f.equal("the outcomes", f.outcomes(), "[abandoned]")
}

func TestRunTakesATurnThatNoWorkerCan(t *testing.T) {
	f := onLaptop(t)
	f.join(bus.Scheduler)
	f.start("a b", `echo >$todo`)
	await[*events.TurnStarted](f, 1)
	f.Must("run")
	f.equal("the outcomes", f.outcomes(), "[accepted accepted]")
}

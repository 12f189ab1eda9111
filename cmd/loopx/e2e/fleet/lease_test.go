package fleet_test

import (
	"strings"
	"syscall"
	"testing"

	"loopx/bus"
	"loopx/events"
)

// eachHolder runs a test for both roles that hold a lease. The test gets a fleet that lacks the
// role, and a started goal in which that role's work waits at the latch.
func eachHolder(t *testing.T, test func(f *fleet, role bus.Role, work *latch)) {
	for role, other := range map[bus.Role]bus.Role{bus.Worker: bus.Validator, bus.Validator: bus.Worker} {
		t.Run(string(role), func(t *testing.T) {
			f := onLaptop(t)
			f.join(bus.Scheduler)
			f.join(other)
			work := f.latch(string(role))
			const waitIfLatched = `if [ -p "$WORLD/ROLE.go" ] && [ ! -e "$WORLD/free" ]; then hold ROLE; fi`
			f.start("a", strings.ReplaceAll(waitIfLatched, "ROLE", "worker")+"; echo >$todo",
				"--validate", prelude+strings.ReplaceAll(waitIfLatched, "ROLE", "validator"))
			test(f, role, work)
		})
	}
}

// free lets later hosts and checks pass the latch of eachHolder.
func (f *fleet) free() { f.Write(f.Dir+"/free", "") }

// appended returns the types of the events of g that a member appended.
func (f *fleet) appended(m *member) (types []events.Type) {
	for _, e := range f.log("g") {
		if e.Actor == string(m.role)+":"+m.ID {
			types = append(types, e.Type)
		}
	}
	return types
}

var (
	claimOf  = map[bus.Role]string{bus.Worker: "TurnClaimed", bus.Validator: "ValidationClaimed"}
	reportOf = map[bus.Role]string{bus.Worker: "ResultParsed", bus.Validator: "Validated"}
)

func TestADeadHoldersTurnIsTakenOver(t *testing.T) {
	eachHolder(t, func(f *fleet, role bus.Role, work *latch) {
		first := f.join(role)
		work.reached()
		f.free()
		first.Stop(syscall.SIGKILL)
		work.left()
		f.join(role)
		f.finish()
		f.equal("the outcomes", f.outcomes(), "[accepted]")
		f.equal("the results", len(all[*events.ResultParsed](f)), "1")
		f.noCopyInUse()
	})
}

func TestAHolderThatWakesLateStopsItsWorkAndRecordsNothing(t *testing.T) {
	eachHolder(t, func(f *fleet, role bus.Role, work *latch) {
		late := f.join(role)
		work.reached()
		f.free()
		f.check(late.Signal(syscall.SIGSTOP))
		f.join(role)
		f.finish()
		f.check(late.Signal(syscall.SIGCONT))
		work.left()
		late.Stderr.Await("nothing was recorded")
		f.equal("its exit status", late.Stop(syscall.SIGTERM).Code, "0")
		f.equal("what it appended", f.appended(late), "["+claimOf[role]+"]")
	})
}

func TestALateResultCannotLandOnTheNextAttempt(t *testing.T) {
	f := onLaptop(t)
	f.join(bus.Scheduler)
	f.join(bus.Validator)
	late := f.join(bus.Worker)
	first, second := f.latch("1"), f.latch("2")
	f.start("a", `hold $LOOPX_ATTEMPT; echo $LOOPX_ATTEMPT >a`)
	first.reached()
	f.check(late.Signal(syscall.SIGSTOP))
	first.release()
	f.join(bus.Worker)
	second.reached()
	f.check(late.Signal(syscall.SIGCONT))
	late.Stderr.Await("nothing was recorded")
	second.release()
	f.finish()
	f.equal("the attempt that landed", f.Git("show", "loopx/g:a"), "2")
	f.equal("what the late worker appended", f.appended(late), "[TurnClaimed]")
}

func TestALongTurnKeepsItsLease(t *testing.T) {
	f := onLaptop(t)
	f.join(bus.Scheduler)
	for _, role := range []bus.Role{bus.Worker, bus.Worker, bus.Validator, bus.Validator} {
		f.join(role, "--lease-seconds", "0.1")
	}
	f.start("a", `sleep 1.5; echo >a`, "--validate", "sleep 1.5")
	f.finish()
	f.equal("the claims", []int{len(all[*events.TurnClaimed](f)), len(all[*events.ValidationClaimed](f))}, "[1 1]")
}

func TestATurnThatKeepsKillingItsHoldersEndsAtAGate(t *testing.T) {
	eachHolder(t, func(f *fleet, role bus.Role, work *latch) {
		for range 5 {
			victim := f.join(role, "--lease-seconds", "0.1")
			work.reached()
			victim.Stop(syscall.SIGKILL)
			work.left()
		}
		f.join(role)
		gate := await[*events.GateOpened](f, 1)
		f.holds(gate.Reason, "5 "+string(role)+"s in a row died")
		f.equal("the slots spent and reserved", []int{f.status().Quota.SpentSlots, f.status().Quota.ReservedSlots}, "[0 0]")
		f.free()
		f.Must("gate", "answer", gate.GateID)
		f.finish()
	})
}

func TestSIGTERMDrains(t *testing.T) {
	eachHolder(t, func(f *fleet, role bus.Role, work *latch) {
		leaving := f.join(role, "--concurrency", "2")
		work.reached()
		f.free()
		f.check(leaving.Signal(syscall.SIGTERM))
		leaving.Stderr.Await(`"msg":"draining"`)
		f.holds(f.Must("status"), "no "+string(role)+" is alive for it")
		f.Must("todo", "add", "--todo-id", "b", "--text", "Do b")
		f.Must("goal", "set", "--parallel", "2")
		await[*events.TurnStarted](f, 2)
		work.release()
		f.equal("its exit status", leaving.Wait().Code, "0")
		f.equal("what it appended", f.appended(leaving), "["+claimOf[role]+" "+reportOf[role]+"]")
		f.join(role)
		f.finish()
		f.equal("the failed attempts", len(all[*events.TurnFailed](f)), "0")
	})
}

func TestASecondSignalEndsAWorkerAndItsHost(t *testing.T) {
	f := onLaptop(t)
	f.join(bus.Scheduler)
	worker, a := f.join(bus.Worker), f.latch("a")
	f.start("a", `hold a`)
	a.reached()
	f.check(worker.Signal(syscall.SIGTERM))
	worker.Stderr.Await(`"msg":"draining"`)
	worker.Stop(syscall.SIGTERM)
	a.left()
}

func TestARestartOfTheBusCostsNoAttempt(t *testing.T) {
	eachHolder(t, func(f *fleet, role bus.Role, work *latch) {
		f.join(role)
		work.reached()
		f.free()
		f.join(role)
		f.Must("serve", "--stop")
		work.release()
		f.finish()
		f.equal("the claims", []int{len(all[*events.TurnClaimed](f)), len(all[*events.ValidationClaimed](f))}, "[1 1]")
	})
}

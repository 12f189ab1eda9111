package workers

import (
	"context"
	"net"
	"testing"
	"time"

	"loopx/events"
	"loopx/workers/host"
)

// crowdedCopy always has another copy at work beside it.
type crowdedCopy struct{ Files }

func (crowdedCopy) Alone() bool { return false }

func TestACheckStopsWaitingForAPortThatIsNeverFreed(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	runs := 0
	run := func(context.Context, CheckJob) CheckResult {
		runs++
		printed := "listen tcp " + server.Addr().String() + ": bind: address already in use"
		return CheckResult{Run: events.Run{Status: events.NotPassed}, Printed: []byte(printed)}
	}
	watcher := &Watcher{OnStep: func(string, host.Step) {}}
	site := Site{Files: crowdedCopy{}, checks: &Checks{Run: run, watcher: watcher}}
	result := site.runWithPort(t.Context(), CheckJob{Timeout: time.Millisecond})
	if result.Status != events.NotPassed || runs != 1 {
		t.Errorf("the check was %s after %d runs", result.Status, runs)
	}
}

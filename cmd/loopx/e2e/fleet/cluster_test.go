package fleet_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
)

func TestEachRoleWorksUnderItsOwnCredentialsAndATurnUnderNone(t *testing.T) {
	onLinux(t)
	t.Parallel()
	f := onCluster(t).staff()
	var tries []string
	for _, role := range bus.Roles {
		const try = `echo "read $(cat %s | grep -c .) lines"; try --server %s --creds %[1]s`
		tries = append(tries, fmt.Sprintf(try, f.cluster.CredsFile(role), f.cluster.ServerURL()))
	}
	script := filepath.Join(f.Dir, "try.sh")
	f.Write(script, selfGovernance+`exec >"$WORLD/$1" 2>&1; env | grep LOOPX_CREDS; `+strings.Join(tries, "; "))
	f.start("a", "sh "+script+" host; echo >a", "--validate", "sh "+script+" validator", "--done-when", "test -e a")
	f.finish()

	for _, who := range []string{"host", "validator"} {
		tried := f.Read(filepath.Join(f.Dir, who))
		f.equal("what the "+who+" could not read, in "+tried, strings.Count(tried, "read 0 lines"), "5")
		f.equal("its commands that failed", strings.Count(tried, "exit 1"), "5")
		f.equal("whether it was told the file", strings.Contains(tried, "LOOPX_CREDS"), "false")
	}
	status := f.status()
	f.equal(
		"the slots, members and warnings",
		[]any{status.Quota.AllowedSlots, len(status.Fleet.Members), status.Fleet.Warnings},
		"[50 3 []]",
	)

	for _, c := range []struct {
		role bus.Role
		args []string
		says string
	}{
		{bus.Worker, []string{"goal", "set", "--goal-id", "g", "--allowed-slots", "999"}, "not allowed"},
		{bus.Worker, []string{"validator"}, "not allowed"},
		{bus.Subscriber, []string{"worker", "--host", "generic-cli"}, "not allowed"},
		{bus.Worker, []string{"worker", "--host", "generic-cli", "--queue", "unknown"}, "loopx fleet init"},
	} {
		result := f.Run(append(c.args, "--creds", f.cluster.CredsFile(c.role))...)
		f.holds(result.Stderr, c.says)
		f.equal("the status of "+result.Stderr, []any{result.Code, strings.Contains(result.Stderr, "msg=ready")}, "[1 false]")
	}
}

func TestFleetFilesInAProjectDoNotTravel(t *testing.T) {
	f := onLaptop(t).staff()
	f.holds(f.Must("fleet", "init", "--dir", "fleet", "--node", "127.0.0.1"), "loopx worker --creds fleet/worker.creds")
	f.start("a", `ls fleet >a 2>/dev/null; true`)
	f.finish()
	f.equal("what the turn saw of them", f.Git("show", "loopx/g:a"), "")
}

// On a cluster, the node that wakes a role may store an event before the leader does, which answers reads.
func TestAWakeUpAheadOfTheLeaderWaitsForItsEvent(t *testing.T) {
	f := onLaptop(t)
	f.create("g", "a", "true")
	next, paused := f.Head("g").Guard+1, make(chan bool, 2)
	reader, decider := store.New(f.bus, t.TempDir()), store.New(f.bus, t.TempDir())
	go func() {
		head, err := reader.LoadSince(t.Context(), "g", next)
		paused <- err == nil && head.Paused
	}()
	go func() {
		change, err := decider.DecideSince(
			t.Context(),
			"g",
			next,
			"scheduler:test",
			func(*aggregates.Draft) error { return nil },
		)
		paused <- err == nil && change.Paused
	}()
	f.Must("goal", "pause")
	f.equal("whether each saw the event", []bool{<-paused, <-paused}, "[true true]")
}

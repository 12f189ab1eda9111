package fleet_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

var (
	faultTurns = flag.Int("fault.turns", 108, "accepted turns in the fault run")
	faultGoals = flag.Int("fault.goals", 6, "goals that share those turns")
	faultEvery = flag.Int("fault.every", 12, "accepted turns for each fault")
	faultSeed  = flag.Uint64("fault.seed", 1, "the seed that picks each fault and its turn")
)

// The host signs its work, so the branch shows which attempt landed. Every tenth turn is refused.
// Host and check each wait at their turn's trap, if it has one.
const (
	faultHost = `[ -p "$WORLD/$LOOPX_TURN_ID.TurnClaimed" ] && read -r _ <"$WORLD/$LOOPX_TURN_ID.TurnClaimed"
sleep 0.05; echo $LOOPX_TURN_ID $LOOPX_ATTEMPT >$todo; rm -f broken
case $LOOPX_TURN_ID in *7) echo >broken ;; esac
result validated_completion "\"summary\":\"$LOOPX_TURN_ID\""; exit`
	faultCheck = `read -r result; turn=${result#*'"summary":"'}; trap="$WORLD/${turn%%'"'*}.ValidationClaimed"
[ -p "$trap" ] && read -r _ <"$trap"
sleep 0.02; ! test -e broken`
)

func TestFaultRun(t *testing.T) {
	f := onNodes(t, bustest.StartCuttableCluster(t))
	todos := *faultTurns / *faultGoals
	c := newChaos(f, *faultGoals, todos, *faultTurns / *faultEvery, *faultSeed)
	for role, count := range map[bus.Role]int{bus.Scheduler: 2, bus.Worker: 4, bus.Validator: 3} {
		for range count {
			c.hire(role)
		}
	}
	began := time.Now()
	var goals []string
	var acknowledged []logLine
	for i := range *faultGoals {
		goals = append(goals, fmt.Sprint("g", i))
		acknowledged = append(acknowledged, f.applyFaultGoal(i, todos)...)
	}
	for _, goal := range goals {
		acknowledged = append(acknowledged, f.acknowledgedTo("goal", "start", "--goal-id", goal)...)
	}
	c.run(len(goals))
	took := time.Since(began)
	acknowledged = append(acknowledged, c.end()...)

	var total tally
	logs := map[string][]events.Event{}
	for _, goal := range goals {
		logs[goal] = f.log(goal)
		f.Must("goal", "pull", "--goal-id", goal)
		signatures := f.Git("grep", "--extended-regexp", "^"+goal+"-turn-", "loopx/"+goal)
		for _, fault := range audit(logs[goal], todos, signatures, &total) {
			t.Errorf("%s: %s", goal, fault)
		}
	}
	for _, line := range acknowledged {
		if log := logs[line.GoalID]; line.Version > uint64(len(log)) || log[line.Version-1].Hash != line.Hash {
			t.Errorf("the bus acknowledged %s#%d (%s), and the log does not hold it", line.GoalID, line.Version, line.Event)
		}
	}
	// A process that is killed may not get to log its last append, but most are compared.
	if len(acknowledged) < total.Events*9/10 || total.LostLeases == 0 || total.LostValidations == 0 ||
		total.Throttled == 0 ||
		len(c.done) < len(faults)+1 { // The first leader that is killed is also damaged.
		t.Error("the run shows too little")
	}
	t.Logf(
		"seed %d, %d goals, %v: %+v; %d acknowledgements compared; faults: %v",
		*faultSeed,
		len(goals),
		took.Round(time.Second),
		total,
		len(acknowledged),
		c.done,
	)
}

// applyFaultGoal makes a goal with a tight budget: in turn, one slot a todo and no more, or a
// window with fewer slots than turns could run at once.
func (f *fleet) applyFaultGoal(number, todos int) []logLine {
	file := fmt.Sprintf(`goal_id: g%d
objective: Survive
project: %q
isolated: true
parallel: 3
host: generic-cli
host-adapter-command-json: %q
validate: %q
max-turns: %d
`, number, f.Project, f.host(faultHost)[3], faultCheck, 2*todos)
	if number%2 == 0 {
		file += fmt.Sprintf("allowed-slots: %d\n", todos)
	} else {
		file += "allowed-slots: 2\nwindow-hours: 0.0002\n"
	}
	list := make([]string, todos)
	for i := range list {
		list[i] = fmt.Sprintf("{id: t%d, text: Do it}", i)
	}
	path := filepath.Join(f.Dir, "goal.yaml")
	f.Write(path, file+"todos: ["+strings.Join(list, ", ")+"]\n")
	return f.acknowledgedTo("goal", "apply", "--file", path)
}

// acknowledgedTo runs a person's command, and returns the events that it was told are stored.
func (f *fleet) acknowledgedTo(args ...string) (lines []logLine) {
	stdout := f.Must(append(args, "--format", "json")...)
	for _, e := range loopxtest.Decode[struct{ Events []events.Event }](f.World, loopxtest.Result{Stdout: stdout}).Events {
		lines = append(lines, logLine{Event: e.Type, GoalID: e.GoalID, Version: e.Version, Hash: e.Hash})
	}
	return lines
}

package fleet_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"loopx/bus"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

var (
	faultTurns = flag.Int("fault.turns", 120, "accepted turns in the fault run")
	faultGoals = flag.Int("fault.goals", 6, "goals that share those turns")
	faultEvery = flag.Int("fault.every", 12, "accepted turns between two faults")
	faultSeed  = flag.Uint64("fault.seed", 1, "the seed of the order of faults")
)

// faultHost signs its work, so the branch shows which attempt landed. Every tenth turn is refused.
const faultHost = `sleep 0.1; echo $LOOPX_TURN_ID $LOOPX_ATTEMPT >$todo; rm -f broken
case $LOOPX_TURN_ID in *7) echo >broken ;; esac`

func TestFaultRun(t *testing.T) {
	f := onCluster(t)
	c := &chaos{fleet: f, random: rand.New(rand.NewPCG(*faultSeed, 0)), frozen: map[*member]string{}, down: -1, done: map[string]int{}}
	for role, count := range map[bus.Role]int{bus.Scheduler: 2, bus.Worker: 4, bus.Validator: 3} {
		for range count {
			c.hire(role)
		}
	}
	todos, began := *faultTurns / *faultGoals, time.Now()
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
	if len(acknowledged) < total.Events*9/10 || total.LostLeases == 0 || total.LostValidations == 0 || len(c.done) < len(faults) {
		t.Errorf("the run shows too little")
	}
	t.Logf("seed %d, %d goals, %v: %+v; %d acknowledgements compared; faults: %v", *faultSeed, len(goals), took.Round(time.Second), total, len(acknowledged), c.done)
}

// applyFaultGoal makes a goal with a tight budget: in turn, one slot a todo and no more, or a
// window that is often full.
func (f *fleet) applyFaultGoal(number, todos int) []logLine {
	file := fmt.Sprintf(`goal_id: g%d
objective: Survive
project: %q
isolated: true
parallel: 3
host: generic-cli
host-adapter-command-json: %q
validate: sleep 0.05; ! test -e broken
max-turns: %d
`, number, f.Project, f.host(faultHost)[3], 2*todos)
	if number%2 == 0 {
		file += fmt.Sprintf("allowed-slots: %d\n", todos)
	} else {
		file += "allowed-slots: 4\nwindow-hours: 0.0005\n"
	}
	file += "todos:\n"
	for i := range todos {
		file += fmt.Sprintf("  - {id: t%d, text: Do it}\n", i)
	}
	path := filepath.Join(f.Dir, "goal.yaml")
	f.Write(path, file)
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

// A fault strikes the process that has just appended its cue, so it is caught at work.
type fault struct {
	name   string
	cue    events.Type
	strike func(c *chaos, victim *member, turnID string)
}

var faults = []fault{
	{"worker killed", "TurnClaimed", (*chaos).kill},
	{"validator killed", "ValidationClaimed", (*chaos).kill},
	{"scheduler killed", "TurnStarted", (*chaos).kill},
	{"worker frozen", "TurnClaimed", (*chaos).freeze},
	{"validator frozen", "ValidationClaimed", (*chaos).freeze},
	{"leader killed", "Validated", (*chaos).killLeader},
}

// chaos follows the log, and strikes the fleet as it makes progress.
type chaos struct {
	*fleet
	random *rand.Rand
	// plan holds the faults left in this round, and done counts those that struck.
	plan []fault
	done map[string]int

	living, dead []*member
	// frozen holds the turn at whose end each frozen member is thawed.
	frozen map[*member]string
	// down is the node that is dead, or -1.
	down int
}

func (c *chaos) hire(role bus.Role) {
	flags := []string{"--lease-seconds", "1"}
	if role != bus.Scheduler {
		flags = append(flags, "--concurrency", "2")
	}
	c.living = append(c.living, c.launch(role, flags...))
}

// run returns when every goal is done.
func (c *chaos) run(goals int) {
	ctx, cancel := context.WithCancel(c.T.Context())
	defer cancel()
	stalled := time.AfterFunc(patience, cancel)
	defer stalled.Stop()
	accepted := 0
	for message, err := range c.bus.Follow(ctx, bus.Filter{}, 0) {
		c.check(err)
		stalled.Reset(patience)
		e := c.decode(message)
		switch e.Data.(type) {
		case *events.GateOpened:
			c.T.Fatalf("a goal needs a person:\n%s", c.story(e.GoalID))
		case *events.GoalCompleted:
			if goals--; goals == 0 {
				return
			}
		case *events.TurnEnded:
			c.thaw(e.TurnID)
		case *events.QuotaDebited:
			accepted++
		}
		if accepted >= *faultEvery && c.strike(e) {
			accepted = 0
		}
	}
	c.T.Fatalf("the fleet stands still after %v:\n%s%s", c.done, c.Must("status", "--all"), c.story(""))
}

// strike lets the next fault happen if e is its cue. Each round has every fault once.
func (c *chaos) strike(e events.Event) bool {
	if len(c.plan) == 0 {
		c.plan = slices.Clone(faults)
		c.random.Shuffle(len(c.plan), func(i, j int) { c.plan[i], c.plan[j] = c.plan[j], c.plan[i] })
	}
	next := c.plan[0]
	victim := slices.IndexFunc(c.living, func(m *member) bool { return strings.Contains(e.Actor, fmt.Sprintf("-%d-", m.Pid)) })
	// An old cue would find its process at something else. Two frozen members leave every role one that runs.
	if e.Type != next.cue || victim < 0 || time.Since(e.Time.Std()) > 50*time.Millisecond || len(c.frozen) > 1 || c.frozen[c.living[victim]] != "" {
		return false
	}
	next.strike(c, c.living[victim], e.TurnID)
	c.plan = c.plan[1:]
	c.done[next.name]++
	return true
}

func (c *chaos) kill(victim *member, _ string) {
	if result := victim.Stop(syscall.SIGKILL); result.Code != -1 {
		c.T.Errorf("a %s had ended by itself:\n%s", victim.role, result.Stderr)
	}
	c.living, c.dead = slices.DeleteFunc(c.living, func(m *member) bool { return m == victim }), append(c.dead, victim)
	c.hire(victim.role)
	c.revive()
}

func (c *chaos) freeze(victim *member, turnID string) {
	c.check(victim.Signal(syscall.SIGSTOP))
	c.frozen[victim] = turnID
}

func (c *chaos) thaw(turnID string) {
	for m, awaited := range c.frozen {
		if awaited == turnID {
			c.check(m.Signal(syscall.SIGCONT))
			delete(c.frozen, m)
		}
	}
}

// killLeader leaves the node down until a later fault, so the other two must carry on alone.
func (c *chaos) killLeader(*member, string) {
	c.revive()
	c.down = c.cluster.Leader()
	c.cluster.Kill(c.down)
}

func (c *chaos) revive() {
	if c.down >= 0 {
		c.cluster.Restart(c.down)
		c.down = -1
	}
}

// end drains the fleet, and returns every event that the bus acknowledged to any of its processes.
func (c *chaos) end() (acknowledged []logLine) {
	for _, m := range c.living {
		m.Stderr.Await(`"msg":"ready"`)
		if result := m.Stop(syscall.SIGTERM); result.Code != 0 {
			c.T.Errorf("a %s exited with %d:\n%s", m.role, result.Code, result.Stderr)
		}
	}
	for _, m := range slices.Concat(c.living, c.dead) {
		for text := range strings.Lines(m.Stderr.String()) {
			var line logLine
			c.check(json.Unmarshal([]byte(text), &line))
			if line.Event != "" {
				acknowledged = append(acknowledged, line)
			} else if line.Level == "ERROR" {
				c.T.Log(strings.TrimSpace(text))
			}
		}
	}
	return acknowledged
}

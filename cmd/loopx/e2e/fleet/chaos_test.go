package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"loopx/bus"
	"loopx/events"
)

// A fault strikes the process that appended its cue.
type fault struct {
	cue    events.Type
	strike func(c *chaos, victim *member)
}

var faults = []fault{
	{"TurnClaimed", (*chaos).kill}, {"ValidationClaimed", (*chaos).kill}, {"TurnStarted", (*chaos).kill},
	{"TurnClaimed", (*chaos).freeze}, {"ValidationClaimed", (*chaos).freeze}, {"Validated", (*chaos).killLeader},
}

// A trap is a fault that waits for one turn. That turn's host or check blocks on the pipe until the
// fault has struck, so the victim is caught at work however slow the machine is.
type trap struct {
	fault
	pipe *os.File
}

// chaos follows the log, and strikes the fleet as it makes progress.
type chaos struct {
	*fleet
	// traps and claimants are keyed by "<turn>.<event type>". done counts the faults that struck.
	traps     map[string]trap
	claimants map[string]*member
	done      map[string]int

	living, dead []*member
	frozen       map[bus.Role]*member
	// down is the node that is dead, or -1.
	down int
}

// newChaos spreads faults evenly over the goals' first turns, in rounds that have each kind once.
func newChaos(f *fleet, goals, turns, count int, seed uint64) *chaos {
	c := &chaos{
		fleet:     f,
		traps:     map[string]trap{},
		claimants: map[string]*member{},
		done:      map[string]int{},
		frozen:    map[bus.Role]*member{},
		down:      -1,
	}
	random := rand.New(rand.NewPCG(seed, 0))
	var round []int
	for i := range count {
		if i%len(faults) == 0 {
			round = random.Perm(len(faults))
		}
		fault := faults[round[i%len(faults)]]
		key := fmt.Sprintf("g%d-turn-%d.%s", random.IntN(goals), 1+i*turns/count, fault.cue)
		if _, taken := c.traps[key]; !taken {
			c.traps[key] = trap{fault, f.pipe(filepath.Join(f.Dir, key))}
		}
	}
	return c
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
		}
		c.countHeads()
		c.react(e)
	}
	c.T.Fatalf("the fleet stands still after %v:\n%s%s", c.done, c.Must("status", "--all"), c.story(""))
}

// countHeads fails the test if a member has ended by itself.
func (c *chaos) countHeads() {
	for _, m := range c.living {
		select {
		case <-m.Done():
			log := m.Stderr.String()
			c.T.Fatalf("a %s exited with %d:\n%s", m.role, m.Wait().Code, log[max(0, strings.LastIndex(log, `{"time"`)):])
		default:
		}
	}
}

// react thaws a member whose claim e replaces, and springs the trap that waits for e.
func (c *chaos) react(e events.Event) {
	key := e.TurnID + "." + string(e.Type)
	if late := c.claimants[key]; late != nil && c.frozen[late.role] == late {
		c.thaw(late.role)
		c.done[string(late.role)+" frozen past its lease"]++
	}
	found := slices.IndexFunc(
		c.living,
		func(m *member) bool { return strings.Contains(e.Actor, fmt.Sprintf("-%d-", m.Pid)) },
	)
	if found < 0 {
		return // it has been killed since, and the next claimant will spring the trap
	}
	actor := c.living[found]
	if strings.HasSuffix(key, "Claimed") {
		c.claimants[key] = actor
	}
	if trap, set := c.traps[key]; set {
		delete(c.traps, key)
		trap.strike(c, actor)
		c.check(os.Remove(trap.pipe.Name()))
		_, err := trap.pipe.WriteString(strings.Repeat("\n", 10)) // a line for each attempt that may have it open
		c.check(err)
	}
}

func (c *chaos) kill(victim *member) {
	victim.Stop(syscall.SIGKILL)
	if c.frozen[victim.role] == victim {
		delete(c.frozen, victim.role)
	}
	c.living, c.dead = slices.DeleteFunc(c.living, func(m *member) bool { return m == victim }), append(c.dead, victim)
	c.done[string(victim.role)+" killed"]++
	c.hire(victim.role)
	c.revive()
}

// freeze stops one member of a role at a time, so that another can take over.
func (c *chaos) freeze(victim *member) {
	c.thaw(victim.role)
	c.check(victim.Signal(syscall.SIGSTOP))
	c.frozen[victim.role] = victim
}

func (c *chaos) thaw(role bus.Role) {
	if m := c.frozen[role]; m != nil {
		c.check(m.Signal(syscall.SIGCONT))
		delete(c.frozen, role)
	}
}

// killLeader leaves the node down until a later fault, so the other two must carry on alone.
func (c *chaos) killLeader(*member) {
	c.revive()
	c.down = c.cluster.Leader()
	c.cluster.Kill(c.down)
	c.done["leader killed"]++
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
			} else if line.Level == "ERROR" || strings.HasPrefix(line.Msg, "could not") {
				c.T.Log(strings.TrimSpace(text))
			}
		}
	}
	return acknowledged
}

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
	"loopx/bus/bustest"
	"loopx/events"
)

// A fault strikes the process that appended its cue.
type fault struct {
	cue    events.Type
	strike func(c *chaos, victim *member)
}

var faults = []fault{
	{"TurnClaimed", (*chaos).kill}, {"ValidationClaimed", (*chaos).kill}, {"TurnStarted", (*chaos).kill},
	{"TurnClaimed", (*chaos).freeze}, {"ValidationClaimed", (*chaos).freeze}, {"TurnClaimed", (*chaos).cutWorker},
	{"ValidationClaimed", (*chaos).killLeader}, {"TurnClaimed", (*chaos).cutLeader},
	{"TurnClaimed", (*chaos).damageRunning},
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
	// cut is the worker that reaches no node, or nil.
	cut *member
	// mend undoes the last fault that struck a node, which is ailing. Only one node is at fault at a time.
	mend   func()
	ailing int
	// created holds each goal's first event as it is stored. Every process that is new to the goal reads it.
	created []string
	random  *rand.Rand
}

// newChaos spreads faults evenly over the goals' first turns, in rounds that have each kind once.
func newChaos(f *fleet, goals, turns, count int, seed uint64) *chaos {
	c := &chaos{
		fleet:     f,
		traps:     map[string]trap{},
		claimants: map[string]*member{},
		done:      map[string]int{},
		frozen:    map[bus.Role]*member{},
		mend:      func() {},
		random:    rand.New(rand.NewPCG(seed, 0)),
	}
	var round []int
	for i := range count {
		if i%len(faults) == 0 {
			round = c.random.Perm(len(faults))
		}
		fault := faults[round[i%len(faults)]]
		key := fmt.Sprintf("g%d-turn-%d.%s", c.random.IntN(goals), 1+i*turns/count, fault.cue)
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
	cable := bustest.NewCable()
	if role == bus.Worker {
		flags = append(flags, "--server", c.cluster.Through(cable))
	}
	m := c.launch(role, flags...)
	m.cable = cable
	c.living = append(c.living, m)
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
		case *events.GoalCreated:
			c.created = append(c.created, string(message.Body))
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

// react thaws or reconnects a member whose claim e replaces, and springs the trap that waits for e.
func (c *chaos) react(e events.Event) {
	key := e.TurnID + "." + string(e.Type)
	if late := c.claimants[key]; late != nil && c.frozen[late.role] == late {
		c.thaw(late.role)
		c.done[string(late.role)+" frozen past its lease"]++
	}
	if late := c.claimants[key]; late != nil && c.cut == late {
		c.reconnect()
		c.done["worker cut off past its lease"]++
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

// cutWorker lets nothing pass between a worker and any node, until another worker has taken over.
func (c *chaos) cutWorker(victim *member) {
	c.reconnect()
	victim.cable.Cut()
	c.cut = victim
}

func (c *chaos) reconnect() {
	if c.cut != nil {
		c.cut.cable.Mend()
		c.cut = nil
	}
}

// killLeader leaves the node down until a later fault, so the other two must carry on alone.
// Every other time, its copy of the log is damaged meanwhile.
func (c *chaos) killLeader(*member) {
	node := c.nextLeader()
	c.cluster.Kill(node)
	if c.done["leader killed"]%2 == 0 {
		c.damage(node)
		c.done["replica damaged at rest"]++
	}
	c.done["leader killed"]++
	c.mend = func() { c.cluster.Restart(node) }
	c.ailing = node
}

// cutLeader cuts the leader from its peers until a later fault. Its clients still reach it.
func (c *chaos) cutLeader(*member) {
	node := c.nextLeader()
	c.cluster.Cables[node].Cut()
	c.done["leader cut from its peers"]++
	c.mend = c.cluster.Cables[node].Mend
	c.ailing = node
}

// damageRunning spoils the leader's copy of the log under it. The node may not have found that by the next
// fault, which therefore puts the bit back.
func (c *chaos) damageRunning(*member) {
	c.ailing = c.nextLeader()
	c.mend = c.damage(c.ailing)
	c.done["replica damaged while it runs"]++
}

// damage flips a bit in a node's copy of a goal's first event.
func (c *chaos) damage(node int) (undo func()) {
	body := c.created[c.random.IntN(len(c.created))]
	return bustest.FlipBit(c.T, c.cluster.StoreDir(node), body, c.random.IntN(len(body)))
}

// nextLeader returns the leader once the node that was struck last has recovered.
func (c *chaos) nextLeader() int {
	c.revive()
	c.cluster.AwaitHealthy(c.ailing)
	return c.cluster.Leader()
}

func (c *chaos) revive() {
	c.mend()
	c.mend = func() {}
}

// end drains the fleet, and returns every event that the bus acknowledged to any of its processes.
func (c *chaos) end() (acknowledged []logLine) {
	c.reconnect()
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

package bus_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"loopx/bus"
	"loopx/bus/bustest"
)

// joinAt connects to one node of a cluster, and knows of the others.
func joinAt(c *bustest.Cluster, role bus.Role, node int) *bus.Bus {
	for {
		b := c.Connect(role)
		if b.Node() == c.Address(node) {
			return b
		}
		b.Close()
	}
}

// The cut node is the leader, which goes on answering as if nothing had happened.
func TestAProcessLeavesANodeThatIsCutFromItsPeers(t *testing.T) {
	t.Parallel()
	c := bustest.StartCuttableCluster(t)
	cut := c.Leader()
	other := (cut + 1) % len(c.Nodes)
	stranded := joinAt(c, bus.Scheduler, cut)
	worker := joinAt(c, bus.Worker, other)
	stop, err := worker.Announce("a worker", nil)
	check(t, err)
	defer stop()
	last := add(t, stranded, decision("g", "TurnStarted"))

	c.Cables[cut].Cut()
	outage := make(chan struct{})
	go func() {
		defer close(outage)
		for stranded.Connected() && bus.Sleep(t.Context(), time.Millisecond) == nil {
		}
	}()
	eventually(t, "the worker is found alive", func() bool {
		alive, err := stranded.Alive(t.Context(), "a worker")
		if err == nil && !alive {
			t.Fatal("a live worker was called dead")
		}
		return alive
	})
	receive(t, outage)
	if next := add(t, stranded, decision("g", "TurnEnded")); next != last+1 {
		t.Errorf("appended at %d after %d", next, last)
	}
	if stranded.Node() == c.Address(cut) || worker.Node() != c.Address(other) {
		t.Errorf("the two are on %s and %s, and %s is cut", stranded.Node(), worker.Node(), c.Address(cut))
	}
	if got := collect(t, c.Connect(bus.Subscriber).Read(t.Context(), "g", 0)); len(got) != 2 {
		t.Errorf("a new connection reads %d messages", len(got))
	}
}

func TestAProcessLeavesAConnectionThatCarriesNothing(t *testing.T) {
	t.Parallel()
	address := bustest.StartStock(t, 1).Options().Server[len("nats://"):]
	cables := map[string]*bustest.Cable{}
	var urls []string
	for range 2 {
		cable := bustest.NewCable()
		proxy := bustest.Proxy(t, address, cable)
		cables[proxy] = cable
		urls = append(urls, proxy)
	}
	b := bustest.Join(t, bus.Options{Server: strings.Join(urls, ",")})
	first := b.Node()
	cables[first].Cut()
	eventually(t, "it is unhealthy before it moves", func() bool { return !b.Connected() && b.Node() == first })
	eventually(t, "it has moved", func() bool { return b.Connected() && b.Node() != first })
	add(t, b, decision("g", "GoalCreated"))
}

func TestALogThatLacksMessagesIsRefusedAtConnect(t *testing.T) {
	t.Parallel()
	servers := bustest.StartStock(t, 1)
	options := servers.Options()
	// Only a log that allows it can be made to lose a message in the middle.
	js, err := jetstream.New(plainClient(t, options.Server))
	check(t, err)
	config := jetstream.StreamConfig{
		Name: bus.LogStream, Subjects: []string{"loopx.events.>"}, AllowAtomicPublish: true, AllowDirect: true,
		Metadata: map[string]string{"loopx.id": "id"},
	}
	log, err := js.CreateStream(t.Context(), config)
	check(t, err)
	b := bustest.Join(t, options)
	for _, goalID := range []string{"lost", "lost", "lost", "whole"} {
		add(t, b, decision(goalID, "TodoAdded"))
	}
	check(t, log.DeleteMsg(t.Context(), 2))
	_, err = bus.Connect(t.Context(), options)
	wantError(t, err, bus.ErrDamaged)
	eventually(t, "an open connection has ended", func() bool {
		_, err := b.LastSequence(t.Context())
		return errors.Is(err, bus.ErrDamaged)
	})

	config.Metadata["loopx.missing"] = "1"
	_, err = js.UpdateStream(t.Context(), config)
	check(t, err)
	salvaged := bustest.Join(t, options)
	add(t, salvaged, decision("lost", "GoalCancelled"))
	if all := collect(t, salvaged.Scan(t.Context(), bus.Filter{}, 0)); len(all) != 4 {
		t.Errorf("the salvaged log has %d messages", len(all))
	}
}

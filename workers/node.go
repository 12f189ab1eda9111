// Package workers holds the three roles of a turn. The scheduler starts and settles it, the worker
// runs the host, and the validator judges the result. They talk only through the log.
//
// A Session runs them for one goal in this process; Serve runs one of them for the fleet.
package workers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/hosts"
)

// Node is one process's share in running turns.
type Node struct {
	// ID names the process in claims. A claim holds while that name answers on the bus.
	ID      string
	Store   *store.Store
	Machine *Machine

	// Hosts, Workspaces and Check are the outside world. NewNode sets the real ones.
	Hosts      func(events.HostKind) (host.Adapter, bool)
	Workspaces func(*aggregates.Goal, events.Runner) (Workspace, error)
	Check      func(context.Context, CheckJob) CheckResult
	// SleepUntil returns a channel that fires when the store's clock has reached a time.
	SleepUntil func(time.Time) <-chan time.Time

	// OnStep is told what a host or a check is doing, and OnAppend what this node has recorded.
	OnStep   func(turnID string, step host.Step)
	OnAppend func(store.Change)

	// handling holds the wake-ups being handled now, so that a repeated one is not taken for a crash.
	handling sync.Map
}

// NewNode returns a node that works on this machine.
func NewNode(s *store.Store, machine *Machine) *Node {
	name, _ := os.Hostname()
	name, _, _ = strings.Cut(name, ".")
	if !events.ValidID(name) {
		name = "node"
	}
	n := &Node{
		ID: fmt.Sprintf("%.24s-%d-%s", name, os.Getpid(), randomSuffix(6)), Store: s, Machine: machine,
		Hosts: hosts.For, Check: runCheck,
		SleepUntil: func(t time.Time) <-chan time.Time { return time.After(time.Until(t)) },
		OnStep:     func(string, host.Step) {}, OnAppend: func(store.Change) {},
	}
	n.Workspaces = n.openWorkspace
	return n
}

func randomSuffix(length int) string { return strings.ToLower(rand.Text()[:length]) }

// wake tells a role to look at a turn. It is only a hint: the log says what is to be done.
type wake struct {
	goalID, turnID string
	// sequence is that of the event behind the wake-up, or 0.
	sequence uint64
	// forValidator is set for a result that the scheduler has nothing to do about.
	forValidator bool
}

func wakeOf(message bus.Message) wake {
	e, _ := events.Decode(message.Body) // a stray wakes its goal to no effect
	result, isResult := e.Data.(*events.ResultParsed)
	return wake{goalID: message.GoalID, turnID: e.TurnID, sequence: message.Sequence, forValidator: isResult && result.NeedsVerdict()}
}

// handler does a role's part of a turn. It returns when to look again, or zero if its part is over.
type handler func(context.Context, wake) (again time.Time, err error)

// leaseCheck is how soon a role looks again at a turn that someone else holds.
const leaseCheck = 2 * time.Second

// exclusive keeps two goroutines of this process from playing one role on one turn.
func (n *Node) exclusive(role bus.Role, handle handler) handler {
	type key struct {
		role   bus.Role
		turnID string
	}
	return func(ctx context.Context, w wake) (time.Time, error) {
		if _, busy := n.handling.LoadOrStore(key{role, w.turnID}, true); busy {
			return n.Store.Now().Add(leaseCheck), nil
		}
		defer n.handling.Delete(key{role, w.turnID})
		again, err := handle(ctx, w)
		if errors.Is(err, aggregates.ErrFenced) {
			// Whoever was first may yet die, so the wake-up is kept until the turn has moved on.
			return n.Store.Now().Add(busyCheck), nil
		}
		return again, err
	}
}

// look returns the turn of a wake-up, or nil if it has ended. The state in memory is trusted when
// it says that the turn is there for the taking, since the claim will be guarded, or that it is over.
func (n *Node) look(ctx context.Context, w wake, takeable func(*aggregates.Goal, *aggregates.Turn) bool) (*aggregates.Goal, *aggregates.Turn, error) {
	head, err := n.Store.LoadSince(ctx, w.goalID, w.sequence)
	if err != nil {
		return nil, nil, err
	}
	if turn := head.Turn(w.turnID); turn == nil || w.sequence == 0 || takeable(head.Goal, turn) {
		return head.Goal, turn, nil
	}
	return n.look(ctx, wake{goalID: w.goalID, turnID: w.turnID}, takeable)
}

// holds reports whether the process that claimed a turn is still at work on it. In place, the
// caller holds the directory's lock, which that process would not have let go.
func (n *Node) holds(ctx context.Context, g *aggregates.Goal, claimant string) (bool, error) {
	if !g.Settings.Isolated || claimant == n.ID {
		return false, nil
	}
	return n.Store.Bus.Alive(ctx, claimant)
}

// do appends a role's decision.
func (n *Node) do(ctx context.Context, role bus.Role, goalID string, command aggregates.Command) (store.Change, error) {
	return n.decide(ctx, role, wake{goalID: goalID}, func(d *aggregates.Decision) error { return d.Decide(command) })
}

func (n *Node) decide(ctx context.Context, role bus.Role, w wake, decide store.Decider) (store.Change, error) {
	change, err := n.Store.DecideSince(ctx, w.goalID, w.sequence, string(role)+":"+n.ID, decide)
	if err == nil && len(change.Events) > 0 {
		n.OnAppend(change)
	}
	return change, err
}

// errCalledOff is the cause that stops a host or a check whose turn no longer wants it.
var errCalledOff = errors.New("the turn was cancelled or taken over")

// fenceCheck is how soon a host or a check notices that.
const fenceCheck = 500 * time.Millisecond

// whileWanted returns a context that ends once the turn is cancelled or the claim is fenced.
func (n *Node) whileWanted(ctx context.Context, goalID string, claimed *aggregates.Turn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if claimed.Cancelled {
		cancel(errCalledOff)
	}
	go func() {
		ticker := time.NewTicker(fenceCheck)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			head, err := n.Store.Load(ctx, goalID)
			if err != nil {
				continue // being cut off from the bus is no reason to throw paid work away
			}
			turn := head.Turn(claimed.ID)
			if turn == nil || turn.Cancelled || turn.Phase != claimed.Phase || turn.Attempt != claimed.Attempt || turn.Validation != claimed.Validation {
				cancel(errCalledOff)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// putText stores a blob of redacted text. Empty text has none.
func (n *Node) putText(ctx context.Context, text []byte) (events.Digest, error) {
	if len(text) == 0 {
		return "", nil
	}
	return n.Store.Bus.PutBlob(ctx, text)
}

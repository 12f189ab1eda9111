package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	stepDown = "STREAM.LEADER.STEPDOWN." + LogStream
	// stepDowns bounds the search for a whole leader. Each picks its successor at random.
	stepDowns = 16
	// stepDownEvery keeps damaged replicas from passing the lead around.
	stepDownEvery = 2 * time.Second
)

// holes is what this process knows of the messages that the log's replicas lack.
type holes struct {
	// inLeader is set while the leader's own count says that it lacks some.
	inLeader atomic.Bool

	mu sync.Mutex
	// lost holds the log's state if a salvage has left places empty.
	lost *jetstream.StreamState
	// nodes are those that were found damaged, and findings says so in words. "" is a node of unknown name.
	nodes, findings []string
	deposed         time.Time
}

// salvaged reports whether a salvage has dealt with the loss of a message, and left its place empty.
func (h *holes) salvaged(sequence uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost == nil {
		return false
	}
	_, deleted := slices.BinarySearch(h.lost.Deleted, sequence)
	return deleted || sequence < h.lost.FirstSeq
}

// note records that a node's replica lacks a message. sequence is zero if it is not known.
func (h *holes) note(node string, sequence uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Contains(h.nodes, node) || node == "" && len(h.nodes) > 0 {
		return
	}
	replica := "one node's replica"
	if node != "" {
		replica = "node " + node + "'s replica"
	}
	finding := replica + " of the log is damaged"
	if sequence > 0 {
		finding += fmt.Sprintf(" at sequence %d", sequence)
	}
	h.nodes = append(h.nodes, node)
	h.findings = append(h.findings, finding+", and the others serve in its place: "+
		"if that lasts, stop that node, move its store away and start it again")
}

// Damage describes the damaged replicas that this process has met, in that order.
func (b *Bus) Damage() []string {
	b.holes.mu.Lock()
	defer b.holes.mu.Unlock()
	return slices.Clone(b.holes.findings)
}

// checkLeader reports whether the leader has lost a message that a replica has, and replaces it if so.
func (b *Bus) checkLeader(ctx context.Context, sequence uint64) (lacking bool, err error) {
	if !b.clustered.Load() {
		return false, nil
	}
	log, err := call(ctx, b, b.describe(infoQuery{}))
	if err != nil || log.State.LastSeq < sequence {
		return false, err
	}
	msg, err := b.get(ctx, LogStream, query{From: sequence})
	if err != nil || msg.Sequence != 0 {
		return false, err
	}
	b.holes.note(leaderOf(log), sequence)
	b.deposeNowAndThen(ctx)
	return true, nil
}

func leaderOf(log *jetstream.StreamInfo) string {
	if log.Cluster == nil {
		return ""
	}
	return log.Cluster.Leader
}

// depose asks the log's leader to hand over to another replica.
func (b *Bus) depose(ctx context.Context) error {
	if b.role == Subscriber {
		return ErrForbidden
	}
	_, err := once(ctx, b, b.raw(&nats.Msg{Subject: apiPrefix + stepDown}))
	return err
}

// deposeNowAndThen does its best. Reads go round a leader that stays.
func (b *Bus) deposeNowAndThen(ctx context.Context) {
	b.holes.mu.Lock()
	due := time.Since(b.holes.deposed) > stepDownEvery
	if due {
		b.holes.deposed = time.Now()
	}
	b.holes.mu.Unlock()
	if due {
		_ = b.depose(ctx)
	}
}

// soundLeader returns the log's state from a leader that has the majority and counts no message as missing.
func (b *Bus) soundLeader(ctx context.Context) (*jetstream.StreamInfo, error) {
	for try := 0; ; try++ {
		log, err := retry(ctx, func() (*jetstream.StreamInfo, error) {
			return b.majority(ctx, time.Now().Add(-majorityLease))
		})
		if err != nil || b.salvaging {
			return log, err
		}
		b.holes.inLeader.Store(missing(log) > 0)
		if missing(log) == 0 {
			return log, b.learnLost(ctx, log)
		}
		if log.Config.Replicas == 1 || try == stepDowns {
			return nil, errMissing(log)
		}
		b.holes.note(leaderOf(log), 0)
		err = b.depose(ctx)
		if errors.Is(err, ErrForbidden) || errors.Is(err, nats.ErrNoResponders) {
			return log, nil // This login may not ask that, so its reads go round the leader.
		}
	}
}

func errMissing(log *jetstream.StreamInfo) error {
	return damaged("the log lacks %d of its %d messages", missing(log), log.State.LastSeq)
}

// learnLost asks which places a salvage has left empty, if any.
func (b *Bus) learnLost(ctx context.Context, log *jetstream.StreamInfo) error {
	if log.State.Msgs == log.State.LastSeq {
		return nil
	}
	log, err := call(ctx, b, b.describe(infoQuery{Deleted: true}))
	if err != nil {
		return err
	}
	if missing(log) > 0 {
		return errMissing(log)
	}
	slices.Sort(log.State.Deleted)
	b.holes.mu.Lock()
	defer b.holes.mu.Unlock()
	b.holes.lost = &log.State
	return nil
}

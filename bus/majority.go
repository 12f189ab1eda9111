package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// majorityLease is how long after a leader heard from a majority no other can have been elected. Replicas
// answer a heartbeat each second, and stand for election after 4 to 9 s without one.
const majorityLease = 3500 * time.Millisecond

var (
	errOutOfReach = errors.New("the bus is out of reach")
	errNoMajority = errors.New("this process's node is out of touch with the cluster's majority")
)

// lastMajority returns how long ago the leader that described the log last heard from a majority.
// A leader that is cut off goes on answering for up to 20 s, so an answer alone proves nothing.
func lastMajority(log *jetstream.StreamInfo) (ago time.Duration, ever bool) {
	silences := []time.Duration{0}
	if log.Cluster != nil {
		for _, peer := range log.Cluster.Replicas {
			if peer.Active > 0 || peer.Current {
				silences = append(silences, peer.Active)
			}
		}
	}
	slices.Sort(silences)
	if len(silences) <= log.Config.Replicas/2 {
		return 0, false
	}
	return silences[log.Config.Replicas/2], true
}

// hasMajority reports whether the leader that described the log has heard from a majority within a while.
func hasMajority(log *jetstream.StreamInfo, within time.Duration) bool {
	ago, ever := lastMajority(log)
	return ever && (ago == 0 || ago < within)
}

// majority returns the log's state once its leader has heard from a majority since a time.
// It fails for a passing reason if that takes longer than it should.
func (b *Bus) majority(ctx context.Context, since time.Time) (*jetstream.StreamInfo, error) {
	began := time.Now()
	for attempt := 0; ; attempt++ {
		within := time.Since(since)
		log, err := attemptSince(ctx, b, began, b.describe(infoQuery{}))
		if err == nil && hasMajority(log, within) || err != nil && !Passing(err) {
			return log, err
		}
		if time.Since(began) > majorityLease {
			return nil, fmt.Errorf("%w: %w", errNoAnswer, errNoMajority)
		}
		if err := Sleep(ctx, backOff(attempt+3)); err != nil {
			return nil, err
		}
	}
}

func (b *Bus) awaitMajority(ctx context.Context, since time.Time) error {
	_, err := b.majority(ctx, since)
	return err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

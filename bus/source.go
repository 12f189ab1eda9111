package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// sourceRest is the pause after a consumer proved absent or leaderless.
	sourceRest = 250 * time.Millisecond

	unfilledHeader = "Nats-Pending-Messages"
)

// A source is one shared consumer, with the requests that a pool has standing there.
type source struct {
	bus    *Bus
	config jetstream.ConsumerConfig
	inbox  string
	sub    *nats.Subscription

	lease    atomic.Int64 // the consumer's ack wait
	checking atomic.Bool

	// pulls is oldest first. A wake-up does not say which request it fills, so only the sum is exact.
	pulls     []pull
	backlog   bool // more wake-ups were waiting when the last one came
	serial    int
	absent    bool
	restUntil time.Time
}

type pull struct {
	left int
	sent time.Time
}

func (b *Bus) openSource(ctx context.Context, config jetstream.ConsumerConfig, receive func(*source, *nats.Msg)) (*source, error) {
	s := &source{bus: b, config: config, inbox: nats.NewInbox() + "."}
	s.lease.Store(int64(config.AckWait))
	_, err := retry(ctx, func() (struct{}, error) { return struct{}{}, s.check(ctx) })
	if err != nil && !hasCode(err, codeNoConsumer) {
		return nil, fmt.Errorf("take work from %s: %w", config.Name, err)
	}
	s.sub, err = b.conn.Subscribe(s.inbox+"*", func(msg *nats.Msg) { receive(s, msg) })
	return s, err
}

// check creates the consumer if this role may. Otherwise it learns the lease that the scheduler gave it.
func (s *source) check(ctx context.Context) error {
	if s.bus.role.among(Scheduler) {
		return s.bus.createConsumer(ctx, s.config)
	}
	info, err := ask[jetstream.ConsumerInfo](ctx, s.bus, apiRequest("CONSUMER.INFO."+LogStream+"."+s.config.Name, noBody))
	if err == nil {
		s.lease.Store(int64(info.Config.AckWait))
	} else if errors.Is(err, nats.ErrNoResponders) {
		// If the rest of the API answers, this endpoint is not granted.
		if _, infoErr := ask[struct{}](ctx, s.bus, apiRequest("STREAM.INFO."+LogStream, noBody)); infoErr == nil {
			return fmt.Errorf("%w: the bus has no such queue; run `loopx fleet init` again with its --queue, and restart the nodes", ErrForbidden)
		}
	}
	return err
}

func (s *source) checkSoon(ctx context.Context) {
	if s.checking.CompareAndSwap(false, true) {
		go func() {
			defer s.checking.Store(false)
			_ = s.check(ctx) // A failure shows again at the next pull.
		}()
	}
}

func (s *source) asked() (count int) {
	for _, p := range s.pulls {
		count += p.left
	}
	return count
}

func (s *source) pull(count int, wait bool, now time.Time) {
	if count < 1 {
		return
	}
	request := pullRequest(s.config.Name, count, wait)
	s.serial++
	request.Reply = s.inbox + strconv.Itoa(s.serial) + "_" + strconv.Itoa(count)
	if s.bus.conn.PublishMsg(request) != nil {
		s.restUntil = now.Add(sourceRest)
		return
	}
	s.pulls = append(s.pulls, pull{count, now})
}

// forgetLost drops the requests that died with a connection or a leader.
func (s *source) forgetLost(ctx context.Context, now time.Time) {
	reconnected := s.bus.link.lastReconnect()
	for len(s.pulls) > 0 && (s.pulls[0].sent.Before(reconnected) || now.Sub(s.pulls[0].sent) > pullLife+time.Second) {
		s.pulls = s.pulls[1:]
		s.checkSoon(ctx)
	}
}

// account sets a message against the standing requests, and reports whether it is a wake-up.
func (s *source) account(ctx context.Context, msg *nats.Msg) (*nats.MsgMetadata, bool) {
	if code := status(msg); code != "" {
		// The request has ended. Where no header says how much of it is left, assume all: expecting too
		// little costs a wake-up handed back, but expecting too much would stall the queue.
		_, count, _ := strings.Cut(strings.TrimPrefix(msg.Subject, s.inbox), "_")
		unfilled, _ := strconv.Atoi(cmp.Or(msg.Header.Get(unfilledHeader), count))
		s.settle(unfilled)
		s.backlog = false
		if code != statusExpired && code != statusNotFound {
			s.absent, s.restUntil = true, time.Now().Add(sourceRest)
			s.checkSoon(ctx)
		}
		return nil, false
	}
	meta, err := msg.Metadata()
	if err != nil {
		return nil, false
	}
	if s.absent {
		s.absent = false
		s.checkSoon(ctx)
	}
	s.settle(1)
	s.backlog = meta.NumPending > 0
	return meta, true
}

// settle stops expecting that many wake-ups.
func (s *source) settle(count int) {
	for len(s.pulls) > 0 && count >= s.pulls[0].left {
		count -= s.pulls[0].left
		s.pulls = s.pulls[1:]
	}
	if len(s.pulls) > 0 {
		s.pulls[0].left -= count
	}
}

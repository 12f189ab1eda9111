package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// sourceRest is the pause after a consumer proved absent or leaderless.
const sourceRest = 250 * time.Millisecond

// A source is one shared consumer, with the requests that a pool has standing there.
type source struct {
	bus    *Bus
	config jetstream.ConsumerConfig
	inbox  string
	sub    *nats.Subscription

	lease    atomic.Int64 // the consumer's ack wait
	checking atomic.Bool

	pulls     []pull // oldest first, the order in which the server fills them
	count     int
	backlog   bool // more wake-ups were waiting when the last one came
	absent    bool
	restUntil time.Time
}

type pull struct {
	reply string
	left  int
	sent  time.Time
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
	s.count++
	request := pullRequest(s.config.Name, count, wait)
	request.Reply = s.inbox + strconv.Itoa(s.count)
	if s.bus.conn.PublishMsg(request) != nil {
		s.restUntil = now.Add(sourceRest)
		return
	}
	s.pulls = append(s.pulls, pull{request.Reply, count, now})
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
		s.pulls = slices.DeleteFunc(s.pulls, func(p pull) bool { return p.reply == msg.Subject })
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
	if len(s.pulls) > 0 {
		if s.pulls[0].left--; s.pulls[0].left == 0 {
			s.pulls = s.pulls[1:]
		}
	}
	s.backlog = meta.NumPending > 0
	return meta, true
}

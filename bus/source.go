package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A source feeds a pool from one shared consumer. It asks only for what free slots can take, since the lease
// of a wake-up would run out in the buffer of the library's Consume.
type source struct {
	pool    *pool
	config  jetstream.ConsumerConfig
	running sync.Map // the sequences that are being handled

	consumer jetstream.Consumer // nil while it is absent
	reserved int                // the slots that are kept for the current request
	backlog  bool               // more wake-ups were waiting when the last one came
}

// open creates the consumer if this role may. Otherwise it finds the one that the scheduler made.
func (s *source) open(ctx context.Context) (err error) {
	b := s.pool.bus
	if b.role.among(Scheduler) {
		s.consumer, err = b.createConsumer(ctx, s.config)
		return err
	}
	s.consumer, err = call(ctx, b, func(ctx context.Context) (jetstream.Consumer, error) {
		consumer, err := b.js.Consumer(ctx, LogStream, s.config.Name)
		if !errors.Is(err, nats.ErrNoResponders) {
			return consumer, err
		}
		if _, logErr := b.js.Stream(ctx, LogStream); logErr != nil {
			return nil, err
		}
		// The rest of the API answers, so this endpoint is not granted.
		return nil, fmt.Errorf("%w: the bus has no such queue; "+
			"run `loopx fleet init` again with its --queue, and restart the nodes", ErrForbidden)
	})
	return err
}

// run returns nil when ctx ends. It fails only on a limit of the server, which no waiting would lift.
func (s *source) run(ctx context.Context) error {
	for failures := 0; ctx.Err() == nil; {
		err := s.request(ctx)
		if err == nil {
			failures = 0
			continue
		}
		if remedy(err) != "" && !Passing(err) {
			return err
		}
		s.consumer = nil
		_ = Sleep(ctx, backOff(failures))
		failures++
	}
	return nil
}

// request asks once for as many wake-ups as there are free slots. Among several queues only those with a
// backlog do so, in turn. An idle one keeps no slot and waits for a single wake-up.
func (s *source) request(ctx context.Context) error {
	if s.consumer == nil {
		if err := s.open(ctx); err != nil {
			return err
		}
	}
	s.reserved = s.pool.slots.reserve(ctx)
	defer s.release()
	take := func(msg jetstream.Msg) error { return s.take(ctx, msg) }
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case len(s.pool.sources) == 1:
		return s.pool.bus.pull(ctx, s.consumer, s.reserved, take)
	case s.backlog:
		return s.takeBacklog(ctx)
	default:
		s.release()
		return s.pool.bus.pull(ctx, s.consumer, 1, take)
	}
}

func (s *source) release() {
	s.pool.slots.release(s.reserved)
	s.reserved = 0
}

func (s *source) takeBacklog(ctx context.Context) error {
	s.backlog = false
	batch, err := s.consumer.FetchNoWait(batchFor(s.consumer, s.reserved))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		if err := s.take(ctx, msg); err != nil {
			return err
		}
	}
	return batch.Error()
}

// take starts a handler on a wake-up, or hands it straight back if no slot is left.
func (s *source) take(ctx context.Context, msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	s.backlog = meta.NumPending > 0
	if _, running := s.running.Load(meta.Sequence.Stream); running {
		return nil // Its lease lapsed during an outage, but it is still being handled here.
	}
	if s.reserved == 0 && s.pool.slots.tryReserve() {
		s.reserved++
	}
	if s.reserved == 0 || ctx.Err() != nil {
		s.backlog = true
		return msg.Nak()
	}
	s.reserved--
	s.running.Store(meta.Sequence.Stream, nil)
	// The process that made the consumer may have chosen a shorter lease.
	lease := min(s.config.AckWait, s.consumer.CachedInfo().Config.AckWait)
	s.pool.tasks.Go(func() {
		defer s.pool.slots.release(1)
		wake := newMessage(msg.Subject(), msg.Headers(), msg.Data(), meta.Sequence.Stream)
		stopRenewing := s.pool.bus.renew(msg, lease/4)
		again, err := s.pool.handler(context.WithoutCancel(ctx), wake)
		stopRenewing()
		s.running.Delete(wake.Sequence) // Once it is settled, it may come again at once.
		settle(msg, meta.NumDelivered, again, err)
	})
	return nil
}

// renew keeps a delivery with this process until stop has returned.
func (b *Bus) renew(msg jetstream.Msg, period time.Duration) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(period):
				if !b.renewAside(msg.Reply()) {
					_ = msg.InProgress()
				}
			case <-stopped:
				return
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}

// settle tells the server what a handler returned. If that is lost, the wake-up comes again after its lease.
func settle(msg jetstream.Msg, deliveries uint64, again time.Time, failure error) {
	switch {
	case failure != nil:
		_ = msg.NakWithDelay(50 * time.Millisecond << min(deliveries, 6))
	case again.IsZero():
		_ = msg.Ack()
	default:
		_ = msg.NakWithDelay(time.Until(again))
	}
}

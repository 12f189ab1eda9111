package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Handler acts on a wake-up, which may come more than once. It returns the zero time when it is done
// with it, or the time at which it wants it again. After an error it gets it again soon.
type Handler func(ctx context.Context, wake Message) (again time.Time, err error)

// ConsumeShared runs h on wake-ups that all processes of the role share, up to concurrency at once.
// The scheduler serves every queue, whatever queues says.
//
// When ctx ends it takes no more, waits for the running handlers, whose context stays live, and returns nil.
// ready, if not nil, is called once it can take work.
func (b *Bus) ConsumeShared(
	ctx context.Context, role Role, queues []string, concurrency int, ready func(), h Handler,
) error {
	if err := errors.Join(b.require("take the work of a "+string(role), role), checkTokens(queues...)); err != nil {
		return err
	}
	if role == Scheduler {
		queues = []string{""}
	}
	if wakes[role] == nil || len(queues) == 0 || concurrency < 1 {
		return fmt.Errorf("a %s with %d queues and %d slots can take no work", role, len(queues), concurrency)
	}
	p := &pool{bus: b, handler: h, slots: make(slots, concurrency)}
	for _, queue := range slices.Compact(slices.Sorted(slices.Values(queues))) {
		s := &source{pool: p, config: b.sharedConfig(role, queue)}
		err := s.open(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The end of ctx is the normal end.
		}
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return fmt.Errorf("take work from %s: %w", s.config.Name, err)
		}
		p.sources = append(p.sources, s)
	}
	if ready != nil {
		ready()
	}
	if err := p.run(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// slots holds a token for each slot that is in use or reserved. Those who wait for one are served in turn.
type slots chan struct{}

// reserve waits for a free slot, and takes all that are free. It returns zero when ctx ends.
func (s slots) reserve(ctx context.Context) int {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return 0
	}
	count := 1
	for s.tryReserve() {
		count++
	}
	return count
}

func (s slots) tryReserve() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) release(count int) {
	for range count {
		<-s
	}
}

// A pool runs a handler on the wake-ups of its sources, which share its slots.
type pool struct {
	bus     *Bus
	handler Handler
	slots   slots
	sources []*source
	tasks   sync.WaitGroup
}

// run returns when ctx has ended, the bus is closed or a source has failed, and every handler has finished.
func (p *pool) run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.bus.link.life, func() { cancel(p.bus.link.ended()) })()
	for _, s := range p.sources {
		p.tasks.Go(func() { cancel(s.run(ctx)) })
	}
	p.tasks.Wait()
	if p.bus.Connected() {
		_ = p.bus.flush(p.bus.link.life)
	}
	return context.Cause(ctx)
}

package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// Handler acts on a wake-up, which may come more than once. It returns the zero time when it is done
// with it, or the time at which it wants it again. After an error it gets it again soon.
type Handler func(ctx context.Context, wake Message) (again time.Time, err error)

// ConsumeShared runs h on wake-ups that all processes of the role share, up to concurrency at once.
// The scheduler serves every queue, whatever queues says.
//
// When ctx ends it takes no more, waits for the running handlers, whose context stays live, and returns nil.
// ready, if not nil, is called once it can take work.
func (b *Bus) ConsumeShared(ctx context.Context, role Role, queues []string, concurrency int, ready func(), h Handler) error {
	if err := errors.Join(b.require("take the work of a "+string(role), role), checkTokens(queues...)); err != nil {
		return err
	}
	if role == Scheduler {
		queues = []string{""}
	}
	if wakes[role] == nil || len(queues) == 0 || concurrency < 1 {
		return fmt.Errorf("a %s with %d queues and %d slots can take no work", role, len(queues), concurrency)
	}
	p := &pool{
		bus: b, handler: h, slots: concurrency,
		arrivals: make(chan arrival, concurrency), finished: make(chan delivery, concurrency),
		closed: make(chan struct{}), running: map[delivery]*nats.Msg{},
	}
	defer p.close()
	for _, queue := range slices.Compact(slices.Sorted(slices.Values(queues))) {
		s, err := b.openSource(ctx, b.sharedConfig(role, queue), p.receive)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		p.sources = append(p.sources, s)
	}
	if ready != nil {
		ready()
	}
	return p.run(ctx)
}

type arrival struct {
	source *source
	msg    *nats.Msg
}

// A delivery identifies a wake-up, however often it is sent.
type delivery struct {
	source   *source
	sequence uint64
}

// A pool matches wake-ups with free slots. Only the goroutine in run touches its state.
type pool struct {
	bus     *Bus
	handler Handler
	slots   int
	sources []*source

	arrivals chan arrival
	finished chan delivery
	closed   chan struct{}

	running map[delivery]*nats.Msg
	turn    int // rotates among the sources that have a backlog
}

func (p *pool) receive(s *source, msg *nats.Msg) {
	select {
	case <-p.closed:
		giveBack(msg)
	default:
		select {
		case p.arrivals <- arrival{s, msg}:
		case <-p.closed:
			giveBack(msg)
		}
	}
}

func giveBack(msg *nats.Msg) {
	if status(msg) == "" {
		_ = msg.Nak()
	}
}

func (p *pool) close() {
	close(p.closed)
	for _, s := range p.sources {
		_ = s.sub.Drain()
	}
	if p.bus.Connected() {
		_ = p.bus.flush(p.bus.link.life)
	}
	for len(p.arrivals) > 0 {
		giveBack((<-p.arrivals).msg)
	}
}

func (p *pool) run(ctx context.Context) error {
	stop, lost := ctx.Done(), p.bus.link.life.Done()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var renewed time.Time
	for stop != nil || len(p.running) > 0 {
		select {
		case a := <-p.arrivals:
			p.take(ctx, a)
		case d := <-p.finished:
			delete(p.running, d)
		case <-alarm.C:
		case <-stop:
			stop = nil
		case <-lost:
			stop, lost, p.slots = nil, nil, 0
		}
		now := time.Now()
		if now.Sub(renewed) >= p.renewEvery() {
			for _, msg := range p.running {
				_ = msg.InProgress()
			}
			renewed = now
		}
		// Whatever else is ready goes first, so that one request covers many slots.
		if len(p.arrivals)+len(p.finished) == 0 {
			if stop != nil {
				p.pull(ctx, now)
			}
			alarm.Reset(p.nextAlarm(now, renewed, stop != nil))
		}
	}
	if ctx.Err() == nil {
		return ErrClosed
	}
	return nil
}

// renewEvery is well inside the lease, even if the process that made the consumer chose a shorter one.
func (p *pool) renewEvery() time.Duration {
	lease := p.bus.lease
	for _, s := range p.sources {
		lease = min(lease, time.Duration(s.lease.Load()))
	}
	return lease / 4
}

func (p *pool) nextAlarm(now, renewed time.Time, pulling bool) time.Duration {
	wait := pullLife
	if len(p.running) > 0 {
		wait = min(wait, p.renewEvery()-now.Sub(renewed))
	}
	for _, s := range p.sources {
		if pulling && s.restUntil.After(now) {
			wait = min(wait, s.restUntil.Sub(now))
		}
	}
	return wait
}

// pull asks for as many wake-ups as there are free slots. Among several queues, the slots go to those with a
// backlog, in turn, while each idle one is asked for a single wake-up: should that come when no slot is
// left, it goes straight back.
func (p *pool) pull(ctx context.Context, now time.Time) {
	free := p.slots - len(p.running)
	spare := free
	for _, s := range p.sources {
		s.forgetLost(ctx, now)
		if s.backlog || len(p.sources) == 1 {
			spare -= s.asked()
		}
	}
	for i, first := 0, p.turn; i < len(p.sources) && free > 0; i++ {
		switch s := p.sources[(first+i)%len(p.sources)]; {
		case now.Before(s.restUntil):
		case len(p.sources) == 1:
			s.pull(spare, true, now)
		case !s.backlog:
			s.pull(1-s.asked(), true, now)
		case spare > 0:
			s.pull(spare, false, now)
			spare, p.turn = 0, (first+i+1)%len(p.sources)
		}
	}
}

func (p *pool) take(ctx context.Context, a arrival) {
	meta, isWake := a.source.account(ctx, a.msg)
	if !isWake {
		return
	}
	d := delivery{a.source, meta.Sequence.Stream}
	switch {
	case p.running[d] != nil: // Its lease lapsed during an outage, but it is still being handled here.
	case len(p.running) >= p.slots || ctx.Err() != nil:
		a.source.backlog = true
		giveBack(a.msg)
	default:
		p.running[d] = a.msg
		go func() {
			p.handle(context.WithoutCancel(ctx), a.msg, meta)
			p.finished <- d
		}()
	}
}

// handle runs the handler and settles the delivery. If that is lost, the wake-up comes again after its lease.
func (p *pool) handle(ctx context.Context, msg *nats.Msg, meta *nats.MsgMetadata) {
	again, err := p.handler(ctx, newMessage(msg.Subject, msg.Header, msg.Data, meta.Sequence.Stream))
	switch {
	case err != nil:
		_ = msg.NakWithDelay(50 * time.Millisecond << min(meta.NumDelivered, 6))
	case again.IsZero():
		_ = msg.Ack()
	default:
		_ = msg.NakWithDelay(time.Until(again))
	}
}

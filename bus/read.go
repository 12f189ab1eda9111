package bus

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"loopx/events"
)

const (
	// Pages start small, so that stopping early is cheap, and grow.
	firstPage   = 128
	largestPage = 4096
)

// Read yields the goal's messages after a sequence, up to the head that the leader has when it begins.
// It leaves none out: what one replica has lost comes from another, and if none has it, it fails with ErrDamaged.
func (b *Bus) Read(ctx context.Context, goalID string, after uint64) iter.Seq2[Message, error] {
	if err := checkTokens(goalID); err != nil {
		return func(yield func(Message, error) bool) { yield(Message{}, err) }
	}
	return b.Scan(ctx, Filter{GoalID: goalID}, after)
}

// ReadTo is Read for a caller who knows the sequence of one of the goal's messages, and needs none
// beyond it. It saves asking the leader, and waits for a replica that is behind.
func (b *Bus) ReadTo(ctx context.Context, goalID string, after, last uint64) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		if err := checkTokens(goalID); err != nil {
			yield(Message{}, err)
			return
		}
		heard := b.tails.take(b, goalID, after, last)
		for _, e := range heard {
			if !yield(e.Message, nil) {
				return
			}
		}
		if heard != nil {
			return
		}
		r := reading{bus: b, filter: Filter{GoalID: goalID}, at: after, yield: yield}
		if err := r.to(ctx, last); err != nil {
			yield(Message{}, fmt.Errorf("read the log: %w", err))
		}
	}
}

// Scan is Read across goals.
func (b *Bus) Scan(ctx context.Context, f Filter, after uint64) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		if _, _, err := b.scan(ctx, f, after, yield); err != nil {
			yield(Message{}, fmt.Errorf("read the log: %w", err))
		}
	}
}

// A receiver is the body of a loop over messages.
type receiver = func(Message, error) bool

// scan returns how far it has read, and whether yield wants more.
func (b *Bus) scan(ctx context.Context, f Filter, after uint64, yield receiver) (uint64, bool, error) {
	if err := f.check(); err != nil {
		return after, true, err
	}
	head, err := b.head(ctx, f.pattern())
	if err != nil {
		return after, true, err
	}
	r := reading{bus: b, filter: f, at: after, yield: yield}
	for {
		if err := r.to(ctx, head); err != nil || r.stopped {
			return r.at, !r.stopped, err
		}
		if r.beyond == 0 || f.pattern() == wholeLog {
			return r.at, true, nil
		}
		// Either it was written meanwhile, or the leader has lost it and named too early a head.
		if now, err := b.head(ctx, f.pattern()); err != nil || now >= r.beyond {
			return r.at, true, err
		}
		if _, err := b.locate(ctx, f.GoalID, r.beyond); err != nil {
			return r.at, true, err
		}
		head = r.beyond
	}
}

// A reading is one pass over the log.
type reading struct {
	bus    *Bus
	filter Filter
	yield  receiver

	at      uint64 // how far it has come
	stopped bool   // set once yield wants no more
	beyond  uint64 // a match that a replica showed after the head, or zero
}

// to yields the messages up to head, which is the sequence of a match.
func (r *reading) to(ctx context.Context, head uint64) error {
	r.beyond = 0
	if err := r.filter.check(); err != nil || head <= r.at {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The next page travels while the caller works through this one.
	fetch := func(after uint64, size int) func() ([]entry, error) {
		s := span{goalID: r.filter.GoalID, after: after, head: head}
		// One message more than can lie before the head shows whether the replica has any after it.
		size = int(min(uint64(size), head-after+1))
		return future(func() ([]entry, error) {
			return retry(ctx, func() ([]entry, error) { return r.bus.wholePage(ctx, s, size) })
		})
	}
	size := firstPage
	if r.filter.widest() != (Subject{GoalID: r.filter.GoalID}) {
		// Only all of a goal's messages, or of the log's, show a hole. Most will be passed over.
		size = largestPage
	}
	for next := fetch(r.at, size); next != nil; {
		entries, err := next()
		if err != nil {
			return err
		}
		next = nil
		if n := len(entries); n > 0 && entries[n-1].Sequence < head {
			next = fetch(entries[n-1].Sequence, min(4*n, largestPage))
		}
		for _, e := range entries {
			if e.Sequence > head {
				if r.filter.widest().covers(e.Subject) {
					r.beyond = e.Sequence
				}
				continue
			}
			r.at = e.Sequence
			if r.filter.wants(e.Subject) && !r.yield(e.Message, nil) {
				r.stopped = true
				return nil
			}
		}
	}
	r.at = head
	return nil
}

// future starts work, and returns a function that waits for its result.
func future[T any](work func() (T, error)) func() (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	return func() (T, error) {
		err := <-done
		return result, err
	}
}

// LastSequence returns the sequence of the newest message in the log, or zero.
func (b *Bus) LastSequence(ctx context.Context) (uint64, error) {
	return b.head(ctx, Filter{}.pattern())
}

// Goals returns the sorted ids of the goals that were created on a queue or later moved to it,
// or of all goals if it is empty.
func (b *Bus) Goals(ctx context.Context, queue string) ([]string, error) {
	created, err := b.goalsWith(ctx, Filter{Types: events.TypesOf(&events.GoalCreated{}), Queue: queue})
	if err != nil || queue == "" {
		return created, err
	}
	moved, err := b.goalsWith(ctx, Filter{Types: events.TypesOf(&events.GoalConfigured{}), Queue: queue})
	return slices.Compact(slices.Sorted(slices.Values(append(created, moved...)))), err
}

func (b *Bus) goalsWith(ctx context.Context, f Filter) ([]string, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	info, err := call(ctx, b, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		log, err := b.findLog(ctx)
		if err != nil {
			return nil, err
		}
		return log.Info(ctx, jetstream.WithSubjectFilter(f.pattern()))
	})
	if err != nil {
		return nil, fmt.Errorf("list goals: %w", err)
	}
	var ids []string
	for subject := range info.State.Subjects {
		ids = append(ids, newMessage(subject, nil, nil, 0).GoalID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

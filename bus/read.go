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
		if _, _, err := b.scanTo(ctx, Filter{GoalID: goalID}, after, last, yield); err != nil {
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
	return b.scanTo(ctx, f, after, head, yield)
}

func (b *Bus) scanTo(ctx context.Context, f Filter, after, head uint64, yield receiver) (uint64, bool, error) {
	if err := f.check(); err != nil || head <= after {
		return after, true, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The next page travels while the caller works through this one.
	fetch := func(after uint64, size int) func() ([]Message, error) {
		size = int(min(uint64(size), head-after))
		return future(func() ([]Message, error) {
			return retry(ctx, func() ([]Message, error) { return b.page(ctx, f.pattern(), after, size) })
		})
	}
	for next := fetch(after, firstPage); after < head; {
		page, err := next()
		if err != nil {
			return after, true, err
		}
		after = page[len(page)-1].Sequence
		if after < head {
			next = fetch(after, min(4*len(page), largestPage))
		}
		for _, msg := range page {
			if msg.Sequence > head || !f.wants(msg.Type) {
				continue
			}
			if !yield(msg, nil) {
				return msg.Sequence, false, nil
			}
		}
	}
	return head, true, nil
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

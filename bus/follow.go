package bus

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
)

// followRecheck bounds the delay when the notice of a new event is lost, as it may be in an election.
const followRecheck = 5 * time.Second

// Follow yields the messages after a sequence and then each new one, in order and with no gap.
// It outlasts any outage, and ends without an error when ctx does.
func (b *Bus) Follow(ctx context.Context, f Filter, after uint64) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		if err := b.follow(ctx, f, after, yield); err != nil && ctx.Err() == nil {
			yield(Message{}, fmt.Errorf("follow the log: %w", err))
		}
	}
}

// follow takes the server's notices only as a signal, and reads the events from the log.
func (b *Bus) follow(ctx context.Context, f Filter, after uint64, yield receiver) error {
	sub, notices, err := b.watch(ctx, f)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // A closed connection has no subscriptions.
	for {
		session, err := b.link.await(ctx)
		if Passing(err) {
			continue
		}
		if err != nil {
			return err
		}
		var more bool
		after, more, err = b.scan(ctx, f, after, yield)
		if Passing(err) {
			continue
		}
		if err != nil || !more {
			return err
		}
		if err := awaitNotice(ctx, session, notices); err != nil {
			return err
		}
	}
}

// watch signals the notice of each message that the filter may select.
func (b *Bus) watch(ctx context.Context, f Filter) (*nats.Subscription, <-chan struct{}, error) {
	if err := f.check(); err != nil {
		return nil, nil, err
	}
	notices := make(chan struct{}, 1)
	sub, err := b.conn.Subscribe(b.role.hears()+f.widest().tokens(), func(*nats.Msg) {
		select {
		case notices <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, nil, b.explain(ctx, err)
	}
	return sub, notices, nil
}

// Await returns when the log may have a message after a sequence, or at the latest when it is time to look.
// It reads none and hears only the first, so a crowd of waiters costs a busy writer next to nothing.
func (b *Bus) Await(ctx context.Context, f Filter, after uint64) error {
	session, err := b.link.await(ctx)
	if err != nil {
		return err
	}
	sub, notices, err := b.watch(ctx, f)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // It may have ended by itself.
	_ = sub.AutoUnsubscribe(1)
	if head, err := b.head(ctx, f.pattern()); err != nil || head > after {
		return err
	}
	return awaitNotice(ctx, session, notices)
}

// awaitNotice returns when it is time to read the log again, or with ctx's error.
func awaitNotice(ctx, session context.Context, notices <-chan struct{}) error {
	select {
	case <-notices:
	case <-session.Done():
	case <-time.After(followRecheck):
	case <-ctx.Done():
	}
	return ctx.Err()
}

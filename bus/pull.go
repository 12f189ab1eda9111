package bus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// pullLife is how long one request for messages stands.
	pullLife = 3 * time.Second
	// pullHeartbeat is the least that the library allows. A request that is lost shows after two.
	pullHeartbeat = 500 * time.Millisecond
	// noticeRoom keeps one request's heartbeats and expiry from crowding a message out of the library's buffer.
	noticeRoom = int(pullLife/pullHeartbeat) + 2
	// drainTimeout bounds the wait for messages that are already on their way.
	drainTimeout = time.Second
)

// pull waits for up to count messages, and gives each to take until that fails. If ctx ends or the consumer fails,
// take still gets those on their way, which Fetch would drop.
func (b *Bus) pull(ctx context.Context, consumer jetstream.Consumer, count int, take func(jetstream.Msg) error) error {
	session, err := b.link.await(ctx)
	if err != nil {
		return err
	}
	count = batchFor(consumer, count)
	messages, err := consumer.Messages(
		jetstream.StopAfter(count), jetstream.PullMaxMessages(count+noticeRoom),
		jetstream.PullExpiry(pullLife), jetstream.PullHeartbeat(pullHeartbeat),
	)
	if err != nil {
		return b.explain(ctx, err)
	}
	defer messages.Stop()
	reading, stopReading := context.WithCancel(session)
	defer stopReading()
	defer context.AfterFunc(ctx, func() {
		messages.Drain()
		time.AfterFunc(drainTimeout, stopReading)
	})()
	// The heartbeats may only be behind a transfer, and messages with them.
	giveUp := sync.OnceFunc(func() {
		messages.Drain()
		context.AfterFunc(reading, b.afterSilence(drainTimeout, func(error) { stopReading() }))
	})
	for count > 0 {
		msg, err := messages.Next(jetstream.NextContext(reading))
		if errors.Is(err, jetstream.ErrNoHeartbeat) {
			giveUp()
			continue
		}
		if err != nil {
			return b.explain(ctx, err)
		}
		if err := take(msg); err != nil {
			return err
		}
		count--
	}
	return nil
}

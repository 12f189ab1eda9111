package bus

import (
	"context"
	"errors"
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

// pull waits for count messages, and gives each to take until that fails. If ctx ends or the consumer fails,
// take still gets those on their way, which Fetch would drop.
func (b *Bus) pull(ctx context.Context, consumer jetstream.Consumer, count int, take func(jetstream.Msg) error) error {
	session, err := b.link.await(ctx)
	if err != nil {
		return err
	}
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
	drain := func() {
		messages.Drain()
		time.AfterFunc(drainTimeout, stopReading)
	}
	defer context.AfterFunc(ctx, drain)()
	for count > 0 {
		msg, err := messages.Next(jetstream.NextContext(reading))
		if errors.Is(err, jetstream.ErrNoHeartbeat) {
			drain()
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

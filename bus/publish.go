package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"

	// batchAttempts bounds the repeats of a batch that the server dropped before its commit.
	batchAttempts = 10
)

// publish stores msgs, all or none, and returns the sequence of the last.
func (b *Bus) publish(ctx context.Context, msgs []*nats.Msg) (uint64, error) {
	if err := b.embedded.checkRoom(msgs); err != nil {
		return 0, err
	}
	for attempt := 0; ; attempt++ {
		ack, err := b.send(ctx, msgs)
		switch {
		case err == nil:
			return ack.Sequence, nil
		case hasCode(err, codeWrongSequence, codeWriteInFlight):
			return 0, ErrConflict
		case Passing(err):
			// A server says nothing either when a write to its disk fails.
			return 0, fmt.Errorf("%w (if this lasts, see that it runs and has disk space): %w", ErrUncertain, err)
		case ctx.Err() != nil, errors.Is(err, ErrClosed):
			return 0, fmt.Errorf("%w: %w", ErrUncertain, b.explain(ctx, err))
		case !hasCode(err, codeBatchIncomplete, codeTooManyBatches) || attempt == batchAttempts:
			return 0, fmt.Errorf("the bus could not store this; see that its disk has room, and try again: %w", err)
		}
		_ = Sleep(ctx, backOff(attempt))
	}
}

// send publishes a lone message plainly, which is ten times cheaper, and several as an atomic batch.
func (b *Bus) send(ctx context.Context, msgs []*nats.Msg) (ack jetstream.PubAck, err error) {
	if len(msgs) == 1 {
		// It may have been in a batch that failed.
		for _, header := range []string{batchIDHeader, batchSequenceHeader, batchCommitHeader} {
			msgs[0].Header.Del(header)
		}
		return ask[jetstream.PubAck](ctx, b, msgs[0])
	}
	if _, err := b.link.await(ctx); err != nil {
		return ack, err
	}
	id, unconfirmed := nuid.Next(), 0
	for i, msg := range msgs {
		msg.Header.Set(batchIDHeader, id)
		msg.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
		msg.Header.Del(batchCommitHeader)
		unconfirmed += len(msg.Data)
		switch {
		case i == len(msgs)-1:
			msg.Header.Set(batchCommitHeader, "1")
			ack, err = ask[jetstream.PubAck](ctx, b, msg)
		case unconfirmed > groupBytes:
			// The server drops what overruns its intake, so let it catch up.
			_, err = ask[struct{}](ctx, b, msg)
			unconfirmed = 0
		default:
			if err = b.conn.PublishMsg(msg); err != nil {
				err = b.explain(ctx, err)
			}
		}
		if err != nil {
			break
		}
	}
	return ack, err
}

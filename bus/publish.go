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
			b.witness.stored(msgs, ack)
			return ack.Sequence, nil
		case hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence,
			jetstream.JSErrCodeStreamWrongLastSequenceConstant):
			return 0, ErrConflict
		case Passing(err):
			// A server says nothing either when a write to its disk fails.
			return 0, fmt.Errorf("%w (if this lasts, see that it runs and has disk space): %w", ErrUncertain, err)
		case ctx.Err() != nil, errors.Is(err, ErrClosed):
			return 0, fmt.Errorf("%w: %w", ErrUncertain, b.explain(ctx, err))
		case remedy(err) != "":
			return 0, fmt.Errorf("the bus could not store this: %w", nameLimit(err))
		case errors.Is(err, nats.ErrMaxPayload):
			return 0, fmt.Errorf("the bus could not store this: raise the server's `max_payload`: %w", err)
		case !hasCode(err, codeBatchIncomplete, codeTooManyBatches) || attempt == batchAttempts:
			return 0, fmt.Errorf("the bus could not store this; see that its disk has room, and try again: %w", err)
		}
		_ = Sleep(ctx, backOff(attempt))
	}
}

// send publishes a lone message plainly, which is ten times cheaper, and several as an atomic batch.
func (b *Bus) send(ctx context.Context, msgs []*nats.Msg) (*jetstream.PubAck, error) {
	for _, msg := range msgs {
		// It may have been in a batch that failed.
		msg.Header.Del(batchIDHeader)
		msg.Header.Del(batchSequenceHeader)
		msg.Header.Del(batchCommitHeader)
	}
	if len(msgs) > 1 {
		if err := b.stage(ctx, msgs); err != nil {
			return nil, err
		}
	}
	return once(ctx, b, func(ctx context.Context) (*jetstream.PubAck, error) {
		return b.js.PublishMsg(ctx, msgs[len(msgs)-1], jetstream.WithRetryAttempts(0))
	})
}

// stage marks msgs as a batch, and sends all but the last, which commits it. The library has no batches.
func (b *Bus) stage(ctx context.Context, msgs []*nats.Msg) error {
	if _, err := b.link.await(ctx); err != nil {
		return err
	}
	id := nuid.Next()
	for i, msg := range msgs {
		msg.Header.Set(batchIDHeader, id)
		msg.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
	}
	last := len(msgs) - 1
	msgs[last].Header.Set(batchCommitHeader, "1")
	unconfirmed := 0
	for _, msg := range msgs[:last] {
		unconfirmed += len(msg.Data)
		if unconfirmed <= groupBytes {
			if err := b.conn.PublishMsg(msg); err != nil {
				return b.explain(ctx, err)
			}
			continue
		}
		// The server drops what overruns its intake, so let it catch up.
		if _, err := once(ctx, b, b.raw(msg)); err != nil {
			return err
		}
		unconfirmed = 0
	}
	return nil
}

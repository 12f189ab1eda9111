package bus

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// MaxBatch is the most messages that one decision may have.
const MaxBatch = 1000

// headerRoom is kept free in each message for the headers that this package and the server add.
const headerRoom = 2 << 10

// Append stores one decision, all or none, provided that the goal's last message has the sequence after
// (zero for a new goal). The messages get consecutive sequences that end at last.
//
// After ErrConflict or ErrUncertain, read the goal again before deciding again.
func (b *Bus) Append(ctx context.Context, goalID string, after uint64, msgs []Message) (last uint64, err error) {
	if len(msgs) == 0 || len(msgs) > MaxBatch {
		return 0, fmt.Errorf("a decision holds 1 to %d events, not %d", MaxBatch, len(msgs))
	}
	w := &write{guard: goalPattern(goalID), after: after}
	for _, msg := range msgs {
		if err := b.checkMessage(goalID, msg); err != nil {
			return 0, err
		}
		wire := &nats.Msg{Subject: msg.wire(), Data: msg.Body, Header: nats.Header{}}
		if msg.Staged {
			wire.Header.Set(stagedHeader, "1")
		}
		w.msgs = append(w.msgs, wire)
	}
	w.msgs[0].Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(after, 10))
	w.msgs[0].Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, w.guard)
	last, err = b.log.commit(ctx, w)
	if err != nil {
		return 0, fmt.Errorf("append to goal %s: %w", goalID, err)
	}
	return last, nil
}

// checkMessage keeps a bad message from failing the batch that it would share.
func (b *Bus) checkMessage(goalID string, msg Message) error {
	if msg.GoalID != goalID {
		return fmt.Errorf("an event of goal %q cannot be appended to goal %q", msg.GoalID, goalID)
	}
	if !b.role.MayAppend(msg.Type) {
		return b.require("append " + string(msg.Type))
	}
	if len(msg.Body) > chunkSize {
		if limit := int(b.conn.MaxPayload()) - headerRoom; len(msg.Body) > limit {
			return fmt.Errorf("an event of %d bytes is over this bus's limit of %d (`max_payload`)",
				len(msg.Body), limit)
		}
	}
	return checkTokens(msg.GoalID, string(msg.Type), msg.Queue)
}

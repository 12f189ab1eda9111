package bus

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"

	"loopx/events"
)

// PurgeBlob overwrites every copy of the blob in the store. Purging an absent blob does nothing.
func (b *Bus) PurgeBlob(ctx context.Context, d events.Digest) error {
	if err := b.require("purge blobs"); err != nil {
		return err
	}
	sequences, err := b.messagesOf(ctx, d)
	if err != nil {
		return err
	}
	for _, sequence := range sequences {
		if err := b.erase(ctx, deletion{Sequence: sequence}); err != nil {
			return fmt.Errorf("purge blob %s: %w", d.Short(), err)
		}
	}
	return nil
}

// messagesOf returns the sequences of every copy of a blob. Its list comes first, so that a purge cut short
// leaves the blob absent and not damaged.
func (b *Bus) messagesOf(ctx context.Context, d events.Digest) (sequences []uint64, err error) {
	if err := checkDigest(d); err != nil {
		return nil, err
	}
	for _, pattern := range []string{blobPrefix + string(d), blobPrefix + string(d) + ".*"} {
		for from := uint64(1); ; {
			part, err := b.get(ctx, blobStream, query{NextFor: pattern, From: from})
			if err != nil {
				return nil, fmt.Errorf("find blob %s: %w", d.Short(), err)
			}
			if part.Sequence == 0 {
				break
			}
			sequences = append(sequences, part.Sequence)
			from = part.Sequence + 1
		}
	}
	return sequences, nil
}

// A deletion removes one message, and overwrites it unless NoErase is set.
type deletion struct {
	Sequence uint64 `json:"seq"`
	NoErase  bool   `json:"no_erase,omitempty"`
}

// erase deletes a message of the blobs, unless it is gone. The library's SecureDeleteMsg drops the code of a refusal.
func (b *Bus) erase(ctx context.Context, d deletion) error {
	b.witness.erasing()
	body, _ := json.Marshal(d) // It is a plain struct.
	_, err := call(ctx, b, b.raw(&nats.Msg{Subject: apiPrefix + "STREAM.MSG.DELETE." + blobStream, Data: body}))
	if hasCode(err, codeNoSequence, codeDeleteFailed) {
		// The same code stands for "already gone" and for a failure of the store.
		if left, getErr := b.get(ctx, blobStream, query{From: d.Sequence}); getErr == nil && left.Sequence == 0 {
			return nil
		}
	}
	return err
}

package bus

import (
	"context"
	"errors"
	"fmt"

	"loopx/events"
)

// PurgeBlob overwrites every copy of the blob in the store. Purging an absent blob does nothing.
func (b *Bus) PurgeBlob(ctx context.Context, d events.Digest) error {
	if err := errors.Join(b.require("purge blobs"), checkDigest(d)); err != nil {
		return err
	}
	// The list goes first, so that a purge cut short leaves the blob absent and not damaged.
	for _, pattern := range []string{blobPrefix + string(d), blobPrefix + string(d) + ".*"} {
		if err := b.eraseParts(ctx, pattern); err != nil {
			return fmt.Errorf("purge blob %s: %w", d.Short(), err)
		}
	}
	return nil
}

func (b *Bus) eraseParts(ctx context.Context, pattern string) error {
	for from := uint64(1); ; {
		part, err := b.get(ctx, blobStream, query{NextFor: pattern, From: from})
		if err != nil || part.Sequence == 0 {
			return err
		}
		if _, err := b.erase(ctx, blobStream, part.Sequence); err != nil {
			return err
		}
		from = part.Sequence + 1
	}
}

// erase overwrites a message, and reports whether it was still there.
// The library's SecureDeleteMsg drops the code of a refusal.
func (b *Bus) erase(ctx context.Context, stream string, sequence uint64) (bool, error) {
	if stream == blobStream {
		b.witness.erasing()
	}
	_, err := call(ctx, b, b.raw(query{From: sequence}.to("STREAM.MSG.DELETE."+stream)))
	if hasCode(err, codeNoSequence, codeDeleteFailed) {
		// The same code stands for "already gone" and for a failure of the store.
		if left, getErr := b.get(ctx, stream, query{From: sequence}); getErr == nil && left.Sequence == 0 {
			return false, nil
		}
	}
	return err == nil, err
}

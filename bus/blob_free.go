package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"loopx/events"
)

// blockSize is the size of the files in which a server keeps the blobs.
const blockSize = 8 << 20

// CheckMayFree refuses anybody but the operator.
func (b *Bus) CheckMayFree() error { return b.require("free blobs") }

// StoredBlobs returns the blobs of which the bus has all or a part.
func (b *Bus) StoredBlobs(ctx context.Context) (map[events.Digest]bool, error) {
	if err := b.CheckMayFree(); err != nil {
		return nil, err
	}
	info, err := call(ctx, b, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		blobs, err := b.js.Stream(ctx, blobStream)
		if err != nil {
			return nil, err
		}
		return blobs.Info(ctx, jetstream.WithSubjectFilter(blobPrefix+">"))
	})
	if err != nil {
		return nil, fmt.Errorf("list blobs: %w", err)
	}
	digests := map[events.Digest]bool{}
	for subject := range info.State.Subjects {
		digest, _, _ := strings.Cut(strings.TrimPrefix(subject, blobPrefix), ".")
		digests[events.Digest(digest)] = true
	}
	return digests, nil
}

// FreeBlobs deletes blobs without overwriting them. It belongs inside OwnBlobs, and is safe to repeat.
func (b *Bus) FreeBlobs(ctx context.Context, digests []events.Digest) error {
	var sequences []uint64
	for _, digest := range digests {
		found, err := b.messagesOf(ctx, digest)
		if err != nil {
			return err
		}
		sequences = append(sequences, found...)
	}
	// A server shrinks a file as messages leave it, unless they leave from its front.
	slices.Sort(sequences)
	for _, sequence := range slices.Backward(sequences) {
		if err := b.erase(ctx, deletion{Sequence: sequence, NoErase: true}); err != nil {
			return fmt.Errorf("free a blob: %w", err)
		}
	}
	return nil
}

// CloseBlock makes the server begin a new file, since it never shrinks the one that it appends to.
// It stores a file's worth of padding if there is room, and frees it.
func (b *Bus) CloseBlock(ctx context.Context) error {
	padding := make([]byte, blockSize)
	_, _ = b.PutBlob(ctx, padding) // without it, that file shrinks once later blobs have filled it
	return b.FreeBlobs(ctx, []events.Digest{events.DigestOf(padding)})
}

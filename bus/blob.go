package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"loopx/events"
)

// A blob of up to chunkSize is one message on loopx.blobs.<digest>. A larger one is a message for each
// chunk, on loopx.blobs.<digest>.<n>, and then the list of the chunks' hashes on loopx.blobs.<digest>.
//
// Nothing is overwritten. A subject may hold several copies, and a reader takes the first that has the
// right digest, so no writer can spoil a blob and any can mend one.
const (
	// MaxBlob is the size of the largest blob.
	MaxBlob = 1 << 30

	blobPrefix = "loopx.blobs."
	chunkSize  = 512 << 10
	// lookFirstSize is the size from which looking for a copy costs less than storing another.
	lookFirstSize = 16 << 10
	// chunkWindow is how many chunks travel at once.
	chunkWindow = 8
	// listMagic opens a list of chunks.
	listMagic = "loopx chunks 1\n"
)

// PutBlob stores content durably under its digest.
func (b *Bus) PutBlob(ctx context.Context, content []byte) (events.Digest, error) {
	if err := b.require("store blobs", Scheduler, Worker, Validator); err != nil {
		return "", err
	}
	if len(content) > MaxBlob {
		return "", fmt.Errorf("%d MiB is too much to store: a blob holds %d MiB at most", len(content)>>20, MaxBlob>>20)
	}
	digest := events.DigestOf(content)
	put := b.putPart
	if len(content) > chunkSize {
		put = b.putChunks
	}
	if err := put(ctx, blobPrefix+string(digest), content); err != nil {
		return "", fmt.Errorf("store blob %s: %w", digest.Short(), err)
	}
	return digest, nil
}

func chunkSubject(subject string, n int) string { return subject + "." + strconv.Itoa(n) }

func (b *Bus) putChunks(ctx context.Context, subject string, content []byte) error {
	chunks, chunkCtx := errgroup.WithContext(ctx)
	chunks.SetLimit(chunkWindow)
	list := []byte(listMagic)
	for n, chunk := range slices.Collect(slices.Chunk(content, chunkSize)) {
		sum := sha256.Sum256(chunk)
		list = append(list, sum[:]...)
		chunks.Go(func() error { return b.putPart(chunkCtx, chunkSubject(subject, n), chunk) })
	}
	if err := chunks.Wait(); err != nil {
		return err
	}
	return b.putPart(ctx, subject, list)
}

func (b *Bus) putPart(ctx context.Context, subject string, part []byte) error {
	if len(part) >= lookFirstSize && slices.Equal(b.peek(ctx, subject), part) {
		// The replica may have missed a purge. The leader has not.
		if last, err := b.get(ctx, blobStream, query{LastFor: subject}); err != nil || last.Sequence > 0 {
			return err
		}
	}
	_, err := retry(ctx, func() (uint64, error) {
		return b.blobs.commit(ctx, &write{msgs: []*nats.Msg{{Subject: subject, Data: part, Header: nats.Header{}}}})
	})
	return err
}

// peek is the quick way to a subject's last copy. It asks any replica once, and returns nil on any failure.
func (b *Bus) peek(ctx context.Context, subject string) []byte {
	msg, err := once(ctx, b, func(ctx context.Context) (*nats.Msg, error) {
		return b.conn.RequestWithContext(ctx, apiPrefix+"DIRECT.GET."+blobStream+"."+subject, nil)
	})
	if err != nil || status(msg) != "" {
		return nil
	}
	return msg.Data
}

// Blob returns the content that has the digest. It fails with ErrNoBlob or ErrBlobDamaged.
func (b *Bus) Blob(ctx context.Context, d events.Digest) ([]byte, error) {
	if err := checkDigest(d); err != nil {
		return nil, err
	}
	subject := blobPrefix + string(d)
	content, err := b.firstSound(ctx, subject, func(part []byte) ([]byte, error) {
		if content, err := verified(part, d); err == nil {
			return content, nil
		}
		content, err := b.joinChunks(ctx, subject, part)
		if err != nil {
			return nil, err
		}
		return verified(content, d)
	})
	if err != nil {
		return nil, fmt.Errorf("blob %s: %w", d.Short(), err)
	}
	return content, nil
}

// firstSound returns what open makes of the first copy that it does not find damaged.
func (b *Bus) firstSound(ctx context.Context, subject string, open func([]byte) ([]byte, error)) ([]byte, error) {
	if part := b.peek(ctx, subject); part != nil {
		if content, err := open(part); !errors.Is(err, ErrBlobDamaged) {
			return content, err
		}
	}
	failure := ErrNoBlob
	for from := uint64(1); ; {
		part, err := b.get(ctx, blobStream, query{NextFor: subject, From: from})
		if err != nil {
			return nil, err
		}
		if part.Sequence == 0 {
			return nil, failure
		}
		if content, err := open(part.Data); !errors.Is(err, ErrBlobDamaged) {
			return content, err
		}
		from = part.Sequence + 1
		failure = ErrBlobDamaged
	}
}

func (b *Bus) joinChunks(ctx context.Context, subject string, list []byte) ([]byte, error) {
	count := (len(list) - len(listMagic)) / sha256.Size
	if count < 1 || count > MaxBlob/chunkSize || string(list[:len(listMagic)]) != listMagic {
		return nil, ErrBlobDamaged
	}
	content := make([]byte, count*chunkSize)
	size := 0
	chunks, ctx := errgroup.WithContext(ctx)
	chunks.SetLimit(chunkWindow)
	for n := range count {
		digest := events.Digest(hex.EncodeToString(list[len(listMagic)+n*sha256.Size:][:sha256.Size]))
		chunks.Go(func() error {
			chunk, err := b.firstSound(ctx, chunkSubject(subject, n), func(part []byte) ([]byte, error) {
				return verified(part, digest)
			})
			if errors.Is(err, ErrNoBlob) {
				return ErrBlobDamaged
			}
			copied := copy(content[n*chunkSize:][:chunkSize], chunk)
			if n == count-1 {
				size = n*chunkSize + copied
			}
			return err
		})
	}
	err := chunks.Wait()
	return content[:size], err
}

func verified(content []byte, d events.Digest) ([]byte, error) {
	if events.DigestOf(content) != d {
		return nil, ErrBlobDamaged
	}
	return content, nil
}

func checkDigest(d events.Digest) error {
	if sum, err := hex.DecodeString(string(d)); err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("%w: %.80q is not a digest, which has 64 hex digits", ErrNoBlob, d)
	}
	return nil
}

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
	_, err := call(ctx, b, b.raw(query{From: sequence}.to("STREAM.MSG.DELETE."+stream)))
	if hasCode(err, codeNoSequence, codeDeleteFailed) {
		// The same code stands for "already gone" and for a failure of the store.
		if left, getErr := b.get(ctx, stream, query{From: sequence}); getErr == nil && left.Sequence == 0 {
			return false, nil
		}
	}
	return err == nil, err
}

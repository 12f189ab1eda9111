package bus

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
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
	// chunkWindow is how many chunks of a blob are in hand at once. A slow link carries fewer.
	chunkWindow = 8
	// listMagic opens a list of chunks.
	listMagic = "loopx chunks 1\n"
)

// PutBlob stores content durably under its digest.
func (b *Bus) PutBlob(ctx context.Context, content []byte) (events.Digest, error) {
	return b.PutBlobFrom(ctx, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
}

// PutBlobFrom is PutBlob for content of any size, of which it holds a few chunks at a time.
// It reads a large blob twice, since the digest names the subjects.
func (b *Bus) PutBlobFrom(ctx context.Context, content *io.SectionReader) (events.Digest, error) {
	if err := b.require("store blobs", Scheduler, Worker, Validator); err != nil {
		return "", err
	}
	size := content.Size()
	if size > MaxBlob {
		return "", fmt.Errorf("%d MiB is too much to store: a blob holds %d MiB at most", size>>20, MaxBlob>>20)
	}
	put := b.putChunks
	if size <= chunkSize {
		put = b.putWhole
	}
	digest, err := put(ctx, content)
	if err != nil {
		return "", fmt.Errorf("store blob %s: %w", digest.Short(), err)
	}
	return digest, nil
}

func (b *Bus) putWhole(ctx context.Context, content *io.SectionReader) (events.Digest, error) {
	whole, err := readChunk(content, 0)
	if err != nil {
		return "", err
	}
	digest := events.DigestOf(whole)
	return digest, b.putPart(ctx, blobPrefix+string(digest), whole)
}

func readChunk(content *io.SectionReader, n int) ([]byte, error) {
	start := int64(n) * chunkSize
	chunk := make([]byte, min(chunkSize, content.Size()-start))
	if read, err := content.ReadAt(chunk, start); read < len(chunk) {
		return nil, err
	}
	return chunk, nil
}

func chunkSubject(subject string, n int) string { return subject + "." + strconv.Itoa(n) }

func (b *Bus) putChunks(ctx context.Context, content *io.SectionReader) (events.Digest, error) {
	whole := sha256.New()
	if _, err := io.Copy(whole, io.NewSectionReader(content, 0, content.Size())); err != nil {
		return "", err
	}
	digest := events.Digest(hex.EncodeToString(whole.Sum(nil)))
	subject := blobPrefix + string(digest)

	sums := make([][]byte, (content.Size()+chunkSize-1)/chunkSize)
	chunks, chunkCtx := errgroup.WithContext(ctx)
	chunks.SetLimit(chunkWindow)
	for n := range sums {
		chunks.Go(func() error {
			if err := chunkCtx.Err(); err != nil {
				return err
			}
			chunk, err := readChunk(content, n)
			if err != nil {
				return err
			}
			sum := sha256.Sum256(chunk)
			sums[n] = sum[:]
			return b.putPart(chunkCtx, chunkSubject(subject, n), chunk)
		})
	}
	if err := chunks.Wait(); err != nil {
		return digest, err
	}
	return digest, b.putPart(ctx, subject, append([]byte(listMagic), slices.Concat(sums...)...))
}

func (b *Bus) putPart(ctx context.Context, subject string, part []byte) error {
	look := len(part) >= lookFirstSize
	return repeat(ctx, func() error {
		if look {
			if held, err := b.holds(ctx, subject, part); held || err != nil {
				return err
			}
		}
		look = true // A write that got no answer may have been stored.
		return b.pacedIfBulk(ctx, &b.transfers.up, len(part), func() (int, error) {
			msg := &nats.Msg{Subject: subject, Data: part, Header: nats.Header{}}
			_, err := b.blobs.commit(ctx, &write{msgs: []*nats.Msg{msg}})
			return len(part), err
		})
	})
}

// holds reports whether part is the subject's last copy.
func (b *Bus) holds(ctx context.Context, subject string, part []byte) (held bool, err error) {
	err = b.pacedIfBulk(ctx, &b.transfers.down, len(part), func() (int, error) {
		found := b.peek(ctx, subject)
		if found == nil || !slices.Equal(found, part) {
			return len(found), nil
		}
		// The replica may have missed a purge. The leader has not.
		last, err := b.get(ctx, blobStream, query{LastFor: subject})
		held = last.Sequence > 0
		return len(found), err
	})
	return held, err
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

func checkDigest(d events.Digest) error {
	if sum, err := hex.DecodeString(string(d)); err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("%w: %.80q is not a digest, which has 64 hex digits", ErrNoBlob, d)
	}
	return nil
}

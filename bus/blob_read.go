package bus

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"loopx/events"
)

// Blob returns the content that has the digest. It fails with ErrNoBlob or ErrBlobDamaged.
func (b *Bus) Blob(ctx context.Context, d events.Digest) ([]byte, error) {
	var whole []byte
	err := b.ReadBlob(ctx, d, func(content io.Reader, size int64) error {
		whole = make([]byte, size)
		_, err := io.ReadFull(content, whole)
		return err
	})
	if err != nil {
		return nil, err
	}
	return whole, nil
}

// CheckBlob fails as Blob does, and keeps none of the content.
func (b *Bus) CheckBlob(ctx context.Context, d events.Digest) error {
	return b.ReadBlob(ctx, d, func(io.Reader, int64) error { return nil })
}

// ReadBlob is Blob for content of any size, of which it holds a few chunks at a time. read may stop early.
// What it saw is known to have the digest only once ReadBlob returns nil. If a copy turns out to be damaged,
// read is called again with the next, and must start over.
func (b *Bus) ReadBlob(ctx context.Context, d events.Digest, read func(content io.Reader, size int64) error) error {
	if err := checkDigest(d); err != nil {
		return err
	}
	err := b.firstSound(ctx, blobPrefix+string(d), func(part []byte) error {
		if events.DigestOf(part) == d {
			return read(bytes.NewReader(part), int64(len(part)))
		}
		return b.readChunks(ctx, d, part, read)
	})
	if err != nil {
		return fmt.Errorf("blob %s: %w", d.Short(), err)
	}
	return nil
}

// firstSound opens a subject's copies until open does not find one damaged.
func (b *Bus) firstSound(ctx context.Context, subject string, open func(part []byte) error) error {
	if part := b.peek(ctx, subject); part != nil {
		if err := open(part); !errors.Is(err, ErrBlobDamaged) {
			return err
		}
	}
	failure := ErrNoBlob
	for from := uint64(1); ; {
		part, err := b.get(ctx, blobStream, query{NextFor: subject, From: from})
		if err != nil {
			return err
		}
		if part.Sequence == 0 {
			return b.fromReplicas(ctx, subject, open, failure)
		}
		if err := open(part.Data); !errors.Is(err, ErrBlobDamaged) {
			return err
		}
		from = part.Sequence + 1
		failure = ErrBlobDamaged
	}
}

// fromReplicas is for a copy that the leader lacks, as it may be the one that is damaged. Each request goes to
// a random replica. They are few, since an import asks for many blobs that no replica has.
func (b *Bus) fromReplicas(ctx context.Context, subject string, open func(part []byte) error, failure error) error {
	const tries = 12
	for try := 0; b.clustered.Load() && try < tries; try++ {
		if part := b.peek(ctx, subject); part != nil {
			if err := open(part); !errors.Is(err, ErrBlobDamaged) {
				return err
			}
		}
	}
	return failure
}

// readChunks gives read the chunks that a list names, and checks them against the blob's digest.
func (b *Bus) readChunks(ctx context.Context, d events.Digest, list []byte, read func(io.Reader, int64) error) error {
	sums, isList := bytes.CutPrefix(list, []byte(listMagic))
	count := len(sums) / sha256.Size
	if !isList || count < 1 || count > MaxBlob/chunkSize {
		return ErrBlobDamaged
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chunks := &chunkReader{count: count, fetch: func(n int) chunk {
		return b.fetchChunk(ctx, chunkSubject(blobPrefix+string(d), n), sums[n*sha256.Size:][:sha256.Size])
	}}
	// The last chunk tells the size.
	chunks.fetchAhead()
	chunks.last = chunks.fetch(count - 1)
	if chunks.last.err != nil {
		return chunks.last.err
	}
	size := int64(count-1)*chunkSize + int64(len(chunks.last.data))

	whole := sha256.New()
	readErr := read(io.TeeReader(chunks, whole), size)
	// Even if read failed: only the digest says whether this copy is to blame.
	if _, err := io.Copy(whole, chunks); err != nil {
		return err
	}
	if hex.EncodeToString(whole.Sum(nil)) != string(d) {
		return ErrBlobDamaged
	}
	return readErr
}

type chunk struct {
	data []byte
	err  error
}

func (b *Bus) fetchChunk(ctx context.Context, subject string, sum []byte) (found chunk) {
	take := func(part []byte) error {
		if sha256.Sum256(part) != [sha256.Size]byte(sum) || len(part) > chunkSize {
			return ErrBlobDamaged
		}
		found.data = part
		return nil
	}
	fetch := func() (int, error) {
		err := b.firstSound(ctx, subject, take)
		return len(found.data), err
	}
	found.err = repeat(ctx, func() error { return b.paced(ctx, &b.transfers.down, fetch) })
	if errors.Is(found.err, ErrNoBlob) {
		found.err = ErrBlobDamaged
	}
	return found
}

// chunkReader reads a blob's chunks in order, while the next few are on their way.
type chunkReader struct {
	count int
	fetch func(n int) chunk
	last  chunk

	// taken counts the chunks up to current, and ahead holds those that follow it.
	taken   int
	current chunk
	ahead   []chan chunk
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.current.data) == 0 && r.current.err == nil {
		r.current = r.next()
	}
	n := copy(p, r.current.data)
	r.current.data = r.current.data[n:]
	return n, r.current.err
}

func (r *chunkReader) next() chunk {
	r.taken++
	if r.taken > r.count {
		return chunk{err: io.EOF}
	}
	if r.taken == r.count {
		return r.last
	}
	next := <-r.ahead[0]
	r.ahead = r.ahead[1:]
	r.fetchAhead()
	if next.err == nil && len(next.data) != chunkSize {
		return chunk{err: ErrBlobDamaged}
	}
	return next
}

func (r *chunkReader) fetchAhead() {
	for n := r.taken + len(r.ahead); n < r.count-1 && len(r.ahead) < chunkWindow; n++ {
		arrival := make(chan chunk, 1)
		r.ahead = append(r.ahead, arrival)
		go func() { arrival <- r.fetch(n) }()
	}
}

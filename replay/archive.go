package replay

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// errDamaged marks an export that cannot be read on.
var errDamaged = errors.New("the file is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errDamaged, fmt.Sprintf(format, args...))
}

// Archive is an export that is open for reading. Only its manifest has been looked at.
type Archive struct {
	Manifest
	// Copies and places are known once the log has been read to its end.
	Copies Copies
	places map[events.Digest]place

	file io.ReaderAt
	size int64
}

// place is where a pack or a proof lies in an export.
type place struct{ offset, size int64 }

// ReadBlob reads a pack or a proof, as the bus's method of that name does.
func (a *Archive) ReadBlob(_ context.Context, digest events.Digest, read func(io.Reader, int64) error) error {
	content, err := a.find(digest)
	if err != nil {
		return err
	}
	seen := newTally()
	readErr := read(io.TeeReader(content, seen), content.Size())
	if _, err := io.Copy(seen, content); err != nil {
		return err
	}
	if seen.digest() != digest {
		return bus.ErrBlobDamaged
	}
	return readErr
}

func (a *Archive) find(digest events.Digest) (*io.SectionReader, error) {
	at, found := a.places[digest]
	if !found {
		return nil, fmt.Errorf("blob %s is not in the export: %w", digest.Short(), bus.ErrNoBlob)
	}
	return io.NewSectionReader(a.file, at.offset, at.size), nil
}

// Open opens an export. The caller closes the file.
func Open(name string) (*Archive, io.Closer, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a regular file: give the one that `loopx audit export` wrote", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, nil, err
	}
	archive, err := NewArchive(file, info.Size())
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", name, err), file.Close())
	}
	return archive, file, nil
}

// NewArchive reads the manifest of an export.
func NewArchive(file io.ReaderAt, size int64) (*Archive, error) {
	if size > maxExport {
		return nil, fmt.Errorf("it holds %d GiB, and an export holds %d GiB at most", size>>30, maxExport>>30)
	}
	a := &Archive{places: map[events.Digest]place{}, file: file, size: size}
	if !a.readManifest() {
		return nil, errors.New(
			"it is not a loopx export, or its start is damaged (if it was compressed, unpack it first)")
	}
	if a.FormatVersion > formatVersion {
		return nil, fmt.Errorf("it has format %d, and was %w", a.FormatVersion, events.ErrNewer)
	}
	return a, nil
}

// readManifest reports whether the file begins as an export does.
func (a *Archive) readManifest() bool {
	entries := tar.NewReader(io.NewSectionReader(a.file, 0, min(a.size, maxManifest)))
	header, err := entries.Next()
	if err != nil || header.Name != manifestEntry || !plain(header) {
		return false
	}
	err = json.NewDecoder(entries).Decode(&a.Manifest)
	return err == nil && a.Format == formatName && a.FormatVersion >= 1 && events.ValidID(a.GoalID)
}

// plain is false of links, folders and sparse files, which can stand for more bytes than they take.
func plain(header *tar.Header) bool {
	return header.Typeflag == tar.TypeReg && len(header.PAXRecords) == 0
}

// tally hashes and counts the bytes that pass.
type tally struct {
	hash  hash.Hash
	count int64
}

func newTally() *tally { return &tally{hash: sha256.New()} }

func (t *tally) Write(p []byte) (int, error) {
	t.count += int64(len(p))
	return t.hash.Write(p)
}

func (t *tally) clone() (*tally, error) {
	cloned, err := t.hash.(hash.Cloner).Clone()
	return &tally{hash: cloned, count: t.count}, err
}

func (t *tally) digest() events.Digest { return events.Digest(hex.EncodeToString(t.hash.Sum(nil))) }

// Log yields the export's events. Their sequences are their places in the file.
func (a *Archive) Log(ctx context.Context) store.Log {
	return a.log(ctx, func(blobEntry) error { return nil })
}

// blobEntry is a blob as it passes. Its digest is only what its name claims.
type blobEntry struct {
	io.Reader
	digest events.Digest
	place
}

func (a *Archive) log(ctx context.Context, onBlob func(blobEntry) error) store.Log {
	return func(yield func(bus.Message, error) bool) {
		onMessage := func(message bus.Message) bool { return yield(message, nil) }
		p := pass{Archive: a, seen: newTally(), onBlob: onBlob, onMessage: onMessage}
		if err := p.run(ctx); err != nil && !errors.Is(err, store.ErrStop) {
			yield(bus.Message{}, err)
		}
	}
}

func (a *Archive) eachBlob(ctx context.Context, onBlob func(blobEntry) error) error {
	p := pass{Archive: a, seen: newTally(), onBlob: onBlob, onMessage: func(bus.Message) bool { return true }}
	return p.run(ctx)
}

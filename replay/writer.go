package replay

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/bus"
	"loopx/events"
)

// writer writes the entries of an export. The same content always gives the same bytes.
type writer struct {
	file    *os.File
	buffer  *bufio.Writer
	written *tally
	entries *tar.Writer
	// trees holds the packs and proofs that are in the file.
	trees map[events.Digest]bool
}

func newWriter(file *os.File) *writer {
	w := &writer{file: file, buffer: bufio.NewWriterSize(file, 256<<10), trees: map[events.Digest]bool{}}
	w.startAt(newTally())
	return w
}

func (w *writer) startAt(written *tally) {
	w.written = written
	w.entries = tar.NewWriter(io.MultiWriter(w.buffer, written))
}

// mark returns a function that takes back all that is written from now on.
func (w *writer) mark() (rewind func() error, err error) {
	if err := w.entries.Flush(); err != nil {
		return nil, err
	}
	marked, err := w.written.clone()
	if err != nil {
		return nil, err
	}
	return func() error { return w.rewind(marked) }, nil
}

func (w *writer) rewind(to *tally) error {
	if w.written.count == to.count {
		return nil
	}
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	if err := w.file.Truncate(to.count); err != nil {
		return err
	}
	if _, err := w.file.Seek(to.count, io.SeekStart); err != nil {
		return err
	}
	written, err := to.clone()
	if err != nil {
		return err
	}
	w.startAt(written)
	return nil
}

func (w *writer) begin(name string, size int64) error {
	return w.entries.WriteHeader(
		&tar.Header{Typeflag: tar.TypeReg, Format: tar.FormatUSTAR, Name: name, Size: size, Mode: 0o600})
}

func (w *writer) add(name string, content []byte) error {
	return w.addFrom(name, bytes.NewReader(content), int64(len(content)))
}

func (w *writer) addFrom(name string, content io.Reader, size int64) error {
	if err := w.begin(name, size); err != nil {
		return err
	}
	_, err := io.Copy(w.entries, content)
	return err
}

// addFromBus adds a blob as it arrives, and returns its start, or nil if it is gone.
// Nothing stays of a copy that proves to be damaged.
func (w *writer) addFromBus(ctx context.Context, b *bus.Bus, folder string, digest events.Digest) ([]byte, error) {
	rewind, err := w.mark()
	if err != nil {
		return nil, err
	}
	var start []byte
	err = b.ReadBlob(ctx, digest, func(content io.Reader, size int64) (err error) {
		if err := rewind(); err != nil {
			return err
		}
		start, err = startOf(content)
		if err != nil {
			return err
		}
		return w.addFrom(folder+string(digest), io.MultiReader(bytes.NewReader(start), content), size)
	})
	if gone(err) {
		return nil, rewind()
	}
	return start, err
}

func (w *writer) addManifest(manifest Manifest) error {
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	return w.add(manifestEntry, append(text, '\n'))
}

// addList leaves an empty list out.
func addList[T any](w *writer, name string, list []T) error {
	if len(list) == 0 {
		return nil
	}
	text, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return w.add(name, text)
}

func (w *writer) addEvents(firstVersion uint64, messages []bus.Message) error {
	var run bytes.Buffer
	encoder := msgpack.NewEncoder(&run)
	for _, message := range messages {
		if err := encoder.EncodeMulti(string(message.Type), message.Queue, message.Body); err != nil {
			return err
		}
	}
	return w.add(fmt.Sprintf("%s%010d.msgpack", eventsFolder, firstVersion), run.Bytes())
}

// PutBlobFrom adds a pack or a proof, once.
func (w *writer) PutBlobFrom(_ context.Context, content *io.SectionReader) (events.Digest, error) {
	seen := newTally()
	if _, err := io.Copy(seen, io.NewSectionReader(content, 0, content.Size())); err != nil {
		return "", err
	}
	digest := seen.digest()
	if w.trees[digest] {
		return digest, nil
	}
	w.trees[digest] = true
	return digest, w.addFrom(treesFolder+string(digest), content, content.Size())
}

func (w *writer) finish() error {
	if err := w.begin(checksumEntry, 2*sha256.Size+1); err != nil {
		return err
	}
	if _, err := io.WriteString(w.entries, string(w.written.digest())+"\n"); err != nil {
		return err
	}
	if err := w.entries.Close(); err != nil {
		return err
	}
	return w.buffer.Flush()
}

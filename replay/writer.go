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
	shelf
	buffer  *bufio.Writer
	written *tally
	entries *tar.Writer
}

func newWriter(file *os.File) *writer {
	w := &writer{
		shelf:   shelf{file, map[events.Digest]place{}},
		buffer:  bufio.NewWriterSize(file, 256<<10),
		written: newTally(),
	}
	w.entries = tar.NewWriter(io.MultiWriter(w.buffer, w.written))
	return w
}

func (w *writer) begin(name string, size int) error {
	return w.entries.WriteHeader(
		&tar.Header{Typeflag: tar.TypeReg, Format: tar.FormatUSTAR, Name: name, Size: int64(size), Mode: 0o600})
}

func (w *writer) add(name string, content []byte) error {
	if err := w.begin(name, len(content)); err != nil {
		return err
	}
	_, err := w.entries.Write(content)
	return err
}

func (w *writer) addManifest(manifest Manifest) error {
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	return w.add(manifestEntry, append(text, '\n'))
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

// PutBlob adds a pack or a proof, once.
func (w *writer) PutBlob(_ context.Context, content []byte) (events.Digest, error) {
	digest := events.DigestOf(content)
	if _, has := w.places[digest]; has {
		return digest, nil
	}
	if err := w.add(treesFolder+string(digest), content); err != nil {
		return "", err
	}
	w.places[digest] = place{w.written.count - int64(len(content)), int64(len(content))}
	return digest, w.buffer.Flush()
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

package replay

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"path"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// pass is one reading of an export, from its first byte to its last.
type pass struct {
	*Archive
	onBlob    func(blobEntry) error
	onMessage func(bus.Message) bool
	seen      *tally
	messages  uint64
	// packs and proven are the lists in packsEntry and copiesEntry.
	packs, proven Copies
}

func (p *pass) run(ctx context.Context) error {
	input := io.TeeReader(bufio.NewReaderSize(io.NewSectionReader(p.file, 0, p.size), 256<<10), p.seen)
	for entries, first := tar.NewReader(input), true; ctx.Err() == nil; first = false {
		header, err := entries.Next()
		if err != nil {
			return damaged("it is cut short or unreadable at byte %d (%v)", p.seen.count, err)
		}
		switch folder, name := path.Split(header.Name); {
		case !plain(header):
			err = damaged("%.100q is not a plain file", header.Name)
		case header.Size > p.size-p.seen.count:
			err = damaged("it is cut short inside %.100q", header.Name)
		case first:
		case folder == eventsFolder:
			err = p.readEvents(bufio.NewReader(entries))
		case (folder == blobsFolder || folder == treesFolder) && header.Size <= bus.MaxBlob:
			blob := blobEntry{entries, events.Digest(name), place{p.seen.count, header.Size}}
			if folder == treesFolder {
				p.places[blob.digest] = blob.place
			}
			err = p.onBlob(blob)
		case header.Name == packsEntry && header.Size <= maxList:
			p.packs, err = readList(entries, packsEntry, copyOfItself)
		case header.Name == copiesEntry && header.Size <= maxList:
			p.proven, err = readList(entries, copiesEntry, provenCopy)
		case header.Name == checksumEntry:
			p.Copies = slices.Concat(p.proven, p.packs)
			return p.readEnd(input)
		default:
			err = damaged("%.100q is no part of an export, or is over the limit for its kind", header.Name)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (p *pass) readEvents(run *bufio.Reader) error {
	decoder := msgpack.NewDecoder(run)
	for _, end := run.Peek(1); end == nil; _, end = run.Peek(1) {
		p.messages++
		var fields [3][]byte
		for i := range fields {
			field, err := readField(decoder)
			if err != nil {
				return damaged("event %d cannot be read (%v)", p.messages, err)
			}
			fields[i] = field
		}
		subject := bus.Subject{GoalID: p.GoalID, Type: events.Type(fields[0]), Queue: string(fields[1])}
		if !isQueue(subject.Queue) {
			return damaged("event %d has a queue that no bus would take", p.messages)
		}
		if !p.onMessage(bus.Message{Subject: subject, Body: fields[2], Sequence: p.messages}) {
			return store.ErrStop
		}
	}
	return nil
}

func readField(decoder *msgpack.Decoder) ([]byte, error) {
	size, err := decoder.DecodeBytesLen()
	if err != nil {
		return nil, err
	}
	if size < 0 || size > events.MaxSize {
		return nil, events.ErrTooLarge
	}
	field := make([]byte, size)
	return field, decoder.ReadFull(field)
}

func isQueue(queue string) bool {
	host, name := events.SplitFleetQueue(queue)
	return slices.Contains(events.HostKinds, host) && events.ValidID(name) || events.ValidID(queue)
}

// readList decodes one element at a time, so that a list of empty ones is refused before it fills the memory.
func readList[T any](entry io.Reader, name string, copyOf func(T) (Copy, bool)) (copies Copies, err error) {
	decoder := json.NewDecoder(entry)
	if _, err := decoder.Token(); err != nil {
		return nil, damaged("%s cannot be read (%v)", name, err)
	}
	for decoder.More() {
		var element T
		if err := decoder.Decode(&element); err != nil {
			return nil, damaged("%s cannot be read (%v)", name, err)
		}
		one, whole := copyOf(element)
		if !whole {
			return nil, damaged("%s cannot be read (an entry names no blob)", name)
		}
		copies = append(copies, one)
	}
	return copies, nil
}

func copyOfItself(tree events.Tree) (Copy, bool) {
	return Copy{Of: tree.ID, Tree: tree}, isDigest(tree.Pack)
}

func provenCopy(one Copy) (Copy, bool) { return one, isDigest(one.Tree.Pack) && isDigest(one.Proof) }

func isDigest(digest events.Digest) bool { return len(digest) == 2*sha256.Size }

// readEnd checks the checksum, its padding and the two empty blocks that end a tar file.
func (p *pass) readEnd(input io.Reader) error {
	const block = 512
	want := make([]byte, 3*block)
	copy(want, p.seen.digest()+"\n")
	if got, _ := io.ReadAll(io.LimitReader(input, 4*block)); !bytes.Equal(got, want) {
		return damaged("it does not match its checksum")
	}
	return nil
}

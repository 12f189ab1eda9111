package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"loopx/bus/internal/blocks"
	"loopx/bus/internal/seen"
)

// A survey reads every record of a vault and changes nothing. It may be taken while the server runs.
type survey struct {
	vault
	flaws []Flaw
	// log is empty if the store does not say.
	log logID
	// before is what this machine had seen, unless the log has been salvaged or restored since.
	before seen.Record
	// now is what the store holds, by the same names.
	now map[string]seen.Entry
	// unseen has the goals whose last event, as this machine saw it, is not in the log.
	unseen map[string]seen.Entry
	// lost has the sequences that hold placeholders, by the id that the log got when they were put there.
	lost map[logID][]Span
	// stated is the last sequence that the server says the log has had, in its index or in a mark of a deletion.
	stated uint64
	// unmade has the streams that have neither settings nor messages, as in a new store.
	unmade []blocks.Stream
	// committed is the log's last sequence that is not inside an unfinished batch.
	committed uint64
}

// survey believes a flaw only the second time, since a running server may remove a file between two reads.
func (v vault) survey(ctx context.Context) (*survey, error) {
	found, err := v.surveyOnce(ctx)
	if err != nil || len(found.flaws) == 0 {
		return found, err
	}
	return v.surveyOnce(ctx)
}

func (v vault) surveyOnce(ctx context.Context) (*survey, error) {
	// The record comes first, since a running server's store only gets further.
	s := &survey{
		vault: v, before: v.seen.Read(),
		now: map[string]seen.Entry{}, unseen: map[string]seen.Entry{}, lost: map[logID][]Span{},
	}
	if metadata, sound := v.stream(LogStream).Metadata(); sound {
		s.log = logID(metadata[logIDKey])
	}
	replaced := s.log != "" && s.log != logID(s.before.Log)
	if s.log.succeeds(logID(s.before.Log)) || replaced && latestEvent(s.before).Number == 0 {
		s.before = seen.Record{}
	}
	for name, entry := range s.before.Entries {
		if entry.Digest != "" {
			s.unseen[name] = entry
		}
	}
	if !v.replica {
		s.stated = v.stream(LogStream).Indexed()
	}
	for _, stream := range v.streams() {
		if err := s.readStream(ctx, stream); err != nil {
			return nil, fmt.Errorf("read the bus's store: %w", err)
		}
	}
	return s, nil
}

func (s *survey) flaw(stream blocks.Stream, path, format string, args ...any) {
	s.flawAt(stream, path, 0, format, args...)
}

func (s *survey) flawAt(stream blocks.Stream, path string, offset int, format string, args ...any) {
	s.flaws = append(s.flaws, Flaw{stream.Name(), s.relative(path), fmt.Sprintf(format, args...), offset})
}

func (s *survey) note(name string, number uint64, digest string) {
	s.now[name] = seen.Entry{Name: name, Number: number, Digest: digest}
}

// A tally is what a stream's blocks add up to.
type tally struct {
	last uint64
	// live has the sequences of the blobs' messages.
	live map[uint64]bool
	// broken is set from unreadable bytes until the next record.
	broken bool
}

func (s *survey) readStream(ctx context.Context, stream blocks.Stream) error {
	if stream.Opaque() {
		return nil
	}
	files, err := stream.Blocks()
	if err != nil {
		return err
	}
	known := len(s.flaws)
	t := &tally{live: map[uint64]bool{}}
	for i, block := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.readBlock(stream, block, i == len(files)-1, t); err != nil {
			return err
		}
	}
	switch _, sound := stream.Metadata(); {
	case sound:
	case t.last > 0 || t.broken:
		s.flaw(stream, stream.SettingsFiles()[0], "the stream's settings are missing, or do not match their checksum")
	default:
		s.unmade = append(s.unmade, stream)
	}
	s.note(seenStream+stream.Name(), t.last, "")
	if stream.Name() == blobStream {
		s.note(seenDeleted, t.last-uint64(len(t.live)), "")
	}
	if len(s.flaws) == known {
		s.compare(stream, t)
	}
	return nil
}

func (s *survey) readBlock(stream blocks.Stream, block blocks.Block, isLast bool, t *tally) error {
	content, err := block.Read()
	if err != nil {
		return err
	}
	name := stream.Name()
	heads := map[string]blocks.Piece{}
	for piece := range block.Pieces(content) {
		switch {
		case piece.Kind == blocks.Unreadable:
			atEnd := isLast && piece.Offset+len(piece.Raw) == len(content)
			if !atEnd || !block.Torn(piece) {
				s.flawAt(stream, block.Path, piece.Offset,
					"%d bytes at offset %d cannot be read", len(piece.Raw), piece.Offset)
			}
		case piece.Kind != blocks.Message && name == LogStream:
			// Nothing deletes from the log, but a server that finds it cut short marks where it had got to.
			if !s.replica {
				s.stated = max(s.stated, piece.Sequence)
			}
			continue
		case piece.Kind != blocks.Message:
			delete(t.live, piece.Sequence)
		case name == blobStream:
			t.live[piece.Sequence] = true
		case name == LogStream:
			if piece.Sequence > t.last+1 && !t.broken {
				s.flawAt(stream, block.Path, piece.Offset, "the log skips sequence %s at offset %d",
					Span{t.last + 1, piece.Sequence - 1}, piece.Offset)
			}
			s.readEvent(piece, heads)
		}
		t.broken = piece.Kind == blocks.Unreadable
		t.last = max(t.last, piece.Sequence)
	}
	for goalID, piece := range heads {
		s.note(goalID, piece.Sequence, fingerprint(piece.Body))
	}
	return nil
}

func (s *survey) readEvent(piece blocks.Piece, heads map[string]blocks.Piece) {
	if !bytes.Contains(piece.Header, []byte(batchIDHeader)) || bytes.Contains(piece.Header, []byte(batchCommitHeader)) {
		s.committed = piece.Sequence
	}
	subject := newMessage(string(piece.Subject), nil, nil, 0).Subject
	goalID := subject.GoalID
	if goalID == placeholder.GoalID {
		s.lost[logID(subject.Queue)] = extend(s.lost[logID(subject.Queue)], piece.Sequence)
		return
	}
	heads[goalID] = piece
	if entry := s.unseen[goalID]; entry.Number == piece.Sequence && entry.Digest == fingerprint(piece.Body) {
		delete(s.unseen, goalID)
	}
}

// compare finds what no checksum can: that a stream has less than this machine has seen of it.
func (s *survey) compare(stream blocks.Stream, t *tally) {
	const purposely = "if you did that on purpose, delete %s"
	name := stream.Name()
	reached := s.reached(name)
	deleted, counted := s.before.Entries[seenDeleted]
	_, erasing := s.before.Entries[seenErasing]
	_, err := os.Stat(stream.Dir)
	switch {
	case reached > 0 && errors.Is(err, fs.ErrNotExist):
		s.flaw(stream, stream.Dir, "it is gone, and this machine has seen %d messages in it ("+purposely+")",
			reached, s.seen)
	case name == LogStream && reached > 0 && s.log != logID(s.before.Log):
		s.flaw(stream, stream.Dir, "it is not the log that this machine has last seen here ("+purposely+")", s.seen)
	case t.last < reached:
		s.flaw(stream, stream.Dir, "it ends at sequence %d, and this machine has seen it reach %d: "+
			"it was cut short, or is an older copy", t.last, reached)
	case name == LogStream && t.last < s.stated:
		s.flaw(stream, stream.Dir, "it ends at sequence %d, and its index says %d: it was cut short", t.last, s.stated)
	case name == LogStream && len(s.unseen) > 0:
		s.flaw(stream, stream.Dir, "it lacks an event of goal %s that this machine has seen",
			slices.Min(slices.Collect(maps.Keys(s.unseen))))
	case name == blobStream && counted && !erasing && s.now[seenDeleted].Number > deleted.Number:
		s.flaw(stream, stream.Dir, "%d of its messages are missing", s.now[seenDeleted].Number-deleted.Number)
	}
}

// reached returns the last sequence that this machine has seen in a stream.
func (s *survey) reached(stream string) uint64 {
	reached := s.before.Entries[seenStream+stream].Number
	if stream == LogStream {
		return max(reached, latestEvent(s.before).Number)
	}
	return reached
}

// damage returns an ErrDamaged that names the first flaw, or nil.
func (s *survey) damage() error {
	if len(s.flaws) == 0 {
		return nil
	}
	more := ""
	if len(s.flaws) > 1 {
		more = fmt.Sprintf(", and more (%d flaws)", len(s.flaws))
	}
	err := damaged("in %s, %s%s. Nothing there was changed", s.dir, s.flaws[0], more)
	if s.seen == "" {
		return err
	}
	return fmt.Errorf("%w; `loopx restore` goes back to a backup", err)
}

// remember makes what the store holds all that this machine has seen. No client may be connected.
func (s *survey) remember(id logID) error {
	if s.seen == "" {
		return nil
	}
	var entries []seen.Entry
	for _, entry := range s.now {
		entry.Log = string(id)
		entries = append(entries, entry)
	}
	return s.seen.Replace(entries)
}

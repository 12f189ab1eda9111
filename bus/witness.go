package bus

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"loopx/bus/internal/seen"
	"loopx/events"
)

// The names in the record that are not a goal's. No id has a colon.
const (
	// seenStream, with a stream's name, has its last sequence.
	seenStream = "stream:"
	// seenDeleted counts the messages that had been taken out of the blobs when the embedded server last counted.
	seenDeleted = "count:deleted"
	// seenErasing is there if more may have been taken out since.
	seenErasing = "count:erasing"

	// missingKey, in the log's metadata, counts the lost messages that a salvage has dealt with.
	missingKey = "loopx.missing"
)

// A witness notes on this machine what the bus has acknowledged. It does its best: a note that cannot be
// written leaves the record behind, and is no reason to fail a write.
type witness struct {
	file seen.File
	log  logID
	// allStreams is set for the embedded bus, whose server checks the other streams too.
	allStreams bool
	highest    atomic.Uint64
}

// seenFile tells external buses apart by their address and login, as one server may hold several logs.
func seenFile(options Options) seen.File {
	if options.Home == "" {
		return ""
	}
	name := "embedded"
	if options.Server != "" {
		name = fingerprint([]byte(options.Server + " " + options.Creds))
	}
	return seen.File(filepath.Join(options.Home, "seen", name))
}

func fingerprint(body []byte) string { return string(events.DigestOf(body)[:16]) }

func (w *witness) entry(name string, number uint64) seen.Entry {
	return seen.Entry{Log: string(w.log), Name: name, Number: number}
}

func (w *witness) event(subject string, body []byte, sequence uint64) seen.Entry {
	entry := w.entry(newMessage(subject, nil, nil, 0).GoalID, sequence)
	entry.Digest = fingerprint(body)
	return entry
}

// stored notes messages that were stored together, and so each goal's last among them.
func (w *witness) stored(msgs []*nats.Msg, ack *jetstream.PubAck) {
	if ack.Stream != LogStream {
		if w.allStreams {
			_ = w.file.Add(w.entry(seenStream+ack.Stream, ack.Sequence))
		}
		return
	}
	var entries []seen.Entry
	for i, msg := range msgs {
		goalID := newMessage(msg.Subject, nil, nil, 0).GoalID
		if i+1 == len(msgs) || !strings.HasPrefix(msgs[i+1].Subject, eventPrefix+goalID+".") {
			entries = append(entries, w.event(msg.Subject, msg.Data, ack.Sequence-uint64(len(msgs)-1-i)))
		}
	}
	w.highest.Store(ack.Sequence)
	_ = w.file.Add(entries...)
}

// read notes a message that the leader has shown. The writers of an embedded bus have noted it already.
// A sequence without its message is left out, since no message would match it later.
func (w *witness) read(msg stored) {
	if !w.allStreams && msg.Subject != "" && msg.Sequence > w.highest.Load() {
		w.highest.Store(msg.Sequence)
		_ = w.file.Add(w.event(msg.Subject, msg.Data, msg.Sequence))
	}
}

// erasing comes before a message is taken out of the blobs, so that its absence is not taken for damage.
func (w *witness) erasing() {
	if w.allStreams && w.file.Add(w.entry(seenErasing, 1)) == nil {
		_ = w.file.Sync()
	}
}

// latestEvent returns the record's entry for the event that is furthest along the log.
func latestEvent(record seen.Record) (latest seen.Entry) {
	for _, entry := range record.Entries {
		if entry.Digest != "" && entry.Number > latest.Number {
			latest = entry
		}
	}
	return latest
}

// missing returns how many messages the log lacks, beyond those that a salvage has dealt with.
// Nothing may delete from it, so it has as many as its last sequence says.
func missing(log *jetstream.StreamInfo) uint64 {
	known, _ := strconv.ParseUint(log.Config.Metadata[missingKey], 10, 64)
	lacking := log.State.LastSeq - log.State.Msgs
	return lacking - min(known, lacking)
}

func idOf(log *jetstream.StreamInfo) logID { return logID(log.Config.Metadata[logIDKey]) }

// damaged returns an ErrDamaged.
func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s. `loopx salvage` saves what can be saved, and says what is lost",
		ErrDamaged, fmt.Sprintf(format, args...))
}

// checkNeverSeen comes before an external bus's log is created, which would hide that it had one.
func (w *witness) checkNeverSeen() error {
	if latest := latestEvent(w.file.Recent()); latest.Number > 0 {
		return damaged("the server has no log, and this machine has seen one there with %d events "+
			"(if you emptied it on purpose, delete %s)", latest.Number, w.file)
	}
	return nil
}

// checkSeen refuses an external log that has less than this machine has seen of it. get asks its leader.
func (w *witness) checkSeen(ctx context.Context, id logID, get getter) error {
	record := w.file.Recent()
	latest := latestEvent(record)
	switch seenID := logID(record.Log); {
	case w.log != "" && id != w.log:
		return errReplaced
	case seenID != id && w.log != "":
		return nil // Another process has begun the record anew, so it says nothing of this log.
	case seenID != id && (latest.Number == 0 || id.succeeds(seenID)):
		w.log = id
		if w.file != "" {
			_ = w.file.Replace([]seen.Entry{w.entry(seenStream+LogStream, 0)})
		}
		return nil
	case seenID != id:
		return damaged("the server has another log than the one of which this machine has seen %d events "+
			"(if you replaced it on purpose, delete %s)", latest.Number, w.file)
	case w.log == "":
		w.log = id
	}
	if latest.Number == 0 {
		return nil
	}
	w.highest.Store(latest.Number)
	msg, err := get(ctx, LogStream, query{From: latest.Number})
	if err == nil && (msg.Sequence == 0 || fingerprint(msg.Data) != latest.Digest) {
		return damaged("the server's store is older than one that this machine has seen: "+
			"it lacks an event of goal %s, at sequence %d", latest.Name, latest.Number)
	}
	return err
}

var errReplaced = errors.New("the log was salvaged, restored or made anew under this command: start it again")

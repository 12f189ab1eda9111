package bus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// NATS passes over a stored message that it cannot read, and says nothing. So each page is checked: the log's
// sequences have no gaps, each message of a goal names the one before it, and a replica's index counts what
// it should have sent. What one replica lacks is read from another.

// samples is how often the replicas are asked before none is taken to have a message. The server picks one
// at random each time, so the chance of missing one of three is 1 in 280 million.
const samples = 48

// A span is what remains to be read of a goal, or of the log: the messages after one sequence, up to head.
type span struct {
	goalID      string
	after, head uint64
}

// wholePage returns the span's next messages with none left out. There may be some beyond its head.
// There are none only if a salvage has dealt with the rest.
func (b *Bus) wholePage(ctx context.Context, s span, size int) ([]entry, error) {
	pattern := Filter{GoalID: s.goalID}.pattern()
	var passedOver uint64
	read := func() (page, error) { return b.page(ctx, pattern, s.after, size) }
	p, whole, err := b.sample(ctx, read, func(p page) bool {
		if p.skipped {
			passedOver = max(passedOver, s.firstGap(p.entries))
		}
		return len(p.entries) > 0 && !p.skipped
	})
	if whole && passedOver > 0 {
		b.holes.note("", passedOver)
	}
	if err != nil || b.salvaging {
		return p.entries, err
	}
	entries := p.entries
	if n := len(entries); !whole && (n == 0 || entries[n-1].Sequence < s.head) {
		end, err := b.fetchGap(ctx, s.goalID, entryAt(entries, n-1, s.after), s.head)
		if err != nil {
			return nil, err
		}
		entries = append(entries, end...)
	}
	entries, err = b.mend(ctx, s, entries)
	if err == nil && p.skipped && len(entries) == len(p.entries) {
		return nil, damaged("%s has lost a message after sequence %d", owner(s.goalID), s.after)
	}
	return entries, err
}

// firstGap returns a sequence that the entries leave out, or zero.
func (s span) firstGap(entries []entry) uint64 {
	for i, e := range entries {
		if before := e.before(s.goalID); before > entryAt(entries, i-1, s.after) {
			return before
		}
	}
	return 0
}

// entryAt returns the sequence of the ith entry, or otherwise if there is none.
func entryAt(entries []entry, i int, otherwise uint64) uint64 {
	if i < 0 {
		return otherwise
	}
	return entries[i].Sequence
}

// mend fills the gap before each entry.
func (b *Bus) mend(ctx context.Context, s span, entries []entry) ([]entry, error) {
	for i := 0; i < len(entries); i++ {
		gap, err := b.fetchGap(ctx, s.goalID, entryAt(entries, i-1, s.after), entries[i].before(s.goalID))
		if err != nil {
			return nil, err
		}
		entries = slices.Insert(entries, i, gap...)
		i += len(gap)
	}
	return entries, nil
}

// before returns the sequence that a reader of the goal, or of the whole log, must have met before e.
func (e entry) before(goalID string) uint64 {
	if goalID == "" {
		return e.Sequence - 1
	}
	return e.previous
}

// fetchGap fetches one by one the messages that lead from after to last.
func (b *Bus) fetchGap(ctx context.Context, goalID string, after, last uint64) (gap []entry, err error) {
	for last > after {
		e := entry{Message: Message{Subject: placeholder, Sequence: last}}
		if !b.holes.salvaged(last) {
			e, err = b.locate(ctx, goalID, last)
		}
		if err != nil {
			return nil, err
		}
		if goalID != "" && e.GoalID != goalID {
			break // A salvage has filled the place, or a stray has named another goal's message.
		}
		if e.Subject != placeholder {
			b.holes.note("", last)
		}
		gap = append(gap, e)
		last = e.before(goalID)
	}
	slices.Reverse(gap)
	return gap, nil
}

// sample repeats a read until a replica's answer is good. If none is, it returns the longest.
func (b *Bus) sample(ctx context.Context, read func() (page, error), good func(page) bool) (page, bool, error) {
	// A server that is closing its store also says "no message", but cannot say it twice.
	tries := 2
	if b.clustered.Load() {
		tries = samples
	}
	var longest page
	for try := range tries {
		p, err := read()
		if err != nil || good(p) {
			return p, err == nil, err
		}
		if len(p.entries) > len(longest.entries) {
			longest = p
		}
		// A replica may only be behind.
		if err := Sleep(ctx, min(backOff(try/2), 40*time.Millisecond)); err != nil {
			return page{}, false, err
		}
	}
	return longest, false, nil
}

// find returns the message at a sequence from whichever replica has it, and replaces a leader that has not.
func (b *Bus) find(ctx context.Context, sequence uint64) (entry, bool, error) {
	p, found, err := b.sample(ctx,
		func() (page, error) {
			return retry(ctx, func() (page, error) { return b.direct(ctx, query{From: sequence}) })
		},
		func(p page) bool { return len(p.entries) > 0 })
	if !found {
		return entry{}, false, err
	}
	_, err = b.checkLeader(ctx, sequence)
	return p.entries[0], true, err
}

// locate is find for a message that is known to have been stored.
func (b *Bus) locate(ctx context.Context, goalID string, sequence uint64) (entry, error) {
	e, found, err := b.find(ctx, sequence)
	if err != nil || found {
		return e, err
	}
	// The silence of a minority, or of replicas that have yet to store it, proves nothing.
	log, err := b.majority(ctx, time.Now())
	if err != nil {
		return e, err
	}
	if log.State.LastSeq < sequence && b.clustered.Load() {
		return e, fmt.Errorf("%w: the log's leader has yet to store sequence %d", errNoAnswer, sequence)
	}
	if e, found, err = b.find(ctx, sequence); err != nil || found {
		return e, err
	}
	return e, damaged("%s has lost its message at sequence %d%s", owner(goalID), sequence, b.everywhere())
}

// Confirm fails with ErrDamaged if the log has lost the goal's message at a sequence. If only its leader has,
// another takes the lead.
func (b *Bus) Confirm(ctx context.Context, goalID string, sequence uint64) error {
	_, err := retry(ctx, func() (entry, error) { return b.locate(ctx, goalID, sequence) })
	return err
}

// getSeen is get for the message that the witness has seen. Neither a damaged leader nor a deposed one
// can make it say that there is none.
func (b *Bus) getSeen(ctx context.Context, stream string, q query) (stored, error) {
	msg, err := b.get(ctx, stream, q)
	if err != nil || msg.Sequence != 0 || !b.clustered.Load() {
		return msg, err
	}
	if err := b.awaitMajority(ctx, time.Now()); err != nil {
		return msg, err
	}
	e, _, err := b.find(ctx, q.From)
	return e.stored(), err
}

func (e entry) stored() stored { return stored{Subject: e.wire(), Sequence: e.Sequence, Data: e.Body} }

// searchHead is head where the leader's word will not do. It also says "no message" of one that it cannot read.
func (b *Bus) searchHead(ctx context.Context, pattern string) (stored, error) {
	var counts infoQuery
	if pattern != wholeLog {
		counts.Subjects = pattern
	}
	log, err := call(ctx, b, b.describe(counts))
	if err != nil {
		return stored{}, err
	}
	holed := !b.salvaging && missing(log) > 0
	if log.State.LastSeq == 0 || pattern != wholeLog && len(log.State.Subjects) == 0 && !holed {
		return stored{}, nil
	}
	if pattern == wholeLog || b.salvaging {
		// The read will meet whatever is wrong with that message.
		return stored{Sequence: log.State.LastSeq}, nil
	}
	last, err := b.getOnce(ctx, LogStream, query{LastFor: pattern})
	if err != nil || last.Sequence != 0 && !holed {
		return last, err // It was written meanwhile.
	}
	return b.replicasHead(ctx, pattern, last, log)
}

// replicasHead returns the latest match that any replica has, given the one that a damaged leader shows.
func (b *Bus) replicasHead(
	ctx context.Context, pattern string, last stored, log *jetstream.StreamInfo,
) (stored, error) {
	shown := last.Sequence
	lacking := false
	_, _, err := b.sample(ctx, func() (page, error) {
		p, err := retry(ctx, func() (page, error) { return b.direct(ctx, query{LastFor: pattern}) })
		if err != nil || len(p.entries) == 0 || p.entries[0].Sequence <= last.Sequence {
			return p, err
		}
		last = p.entries[0].stored()
		lacking, err = b.checkLeader(ctx, last.Sequence)
		return p, err
	}, func(page) bool { return lacking })
	if err != nil || lacking || last.Sequence > log.State.LastSeq {
		return last, err
	}
	if shown == 0 && len(log.State.Subjects) > 0 {
		// What the replicas showed may be older than what the leader counts, unless it leads no more.
		if now, err := b.getOnce(ctx, LogStream, query{LastFor: pattern}); err != nil || now.Sequence != 0 {
			return now, err
		}
		goalID := newMessage(pattern, nil, nil, 0).GoalID
		return stored{}, damaged("%s has lost its last message%s", owner(goalID), b.everywhere())
	}
	if !b.clustered.Load() {
		return stored{}, errMissing(log)
	}
	return last, nil
}

func owner(goalID string) string {
	if goalID == "" || goalID == "*" {
		return "the log"
	}
	return "goal " + goalID
}

func (b *Bus) everywhere() string {
	if b.clustered.Load() {
		return " on every replica within reach"
	}
	return ""
}

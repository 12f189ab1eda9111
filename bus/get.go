package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// pageBytes bounds one answer to a batched read, give or take a message.
const pageBytes = 2 << 20

// A query picks stored messages: the last on a subject, or the next ones from a sequence.
type query struct {
	LastFor  string `json:"last_by_subj,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
	From     uint64 `json:"seq,omitempty"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int    `json:"max_bytes,omitempty"`
}

// to addresses the query to an endpoint of the JetStream API.
func (q query) to(endpoint string) *nats.Msg {
	body, _ := json.Marshal(q) // It is a plain struct.
	return &nats.Msg{Subject: apiPrefix + endpoint, Data: body}
}

// stored is a message of any stream. Its Sequence is zero if there was none.
type stored struct {
	Subject  string `json:"subject"`
	Sequence uint64 `json:"seq"`
	Data     []byte `json:"data"`
}

// get asks the stream's leader, so the answer reflects every acknowledged write.
// The library's GetMsg asks any replica of a stream that allows direct reads, as the log and the blobs do.
func (b *Bus) get(ctx context.Context, stream string, q query) (stored, error) {
	msg, err := b.getOnce(ctx, stream, q)
	if err != nil || msg.Sequence != 0 {
		return msg, err
	}
	// A server that is closing its store also says "no message", but cannot say it twice.
	return b.getOnce(ctx, stream, q)
}

func (b *Bus) getOnce(ctx context.Context, stream string, q query) (stored, error) {
	msg, err := call(ctx, b, b.raw(q.to("STREAM.MSG.GET."+stream)))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return stored{}, nil
	}
	return msg, err
}

// head returns the sequence of the last event that matches pattern, or zero.
func (b *Bus) head(ctx context.Context, pattern string) (uint64, error) {
	last, err := b.get(ctx, LogStream, query{LastFor: pattern})
	b.witness.read(last)
	return last.Sequence, err
}

// page reads up to size events after a sequence, from any replica. The caller knows that there is
// at least one, so a replica that has none is behind. The library has no batched read.
func (b *Bus) page(ctx context.Context, pattern string, after uint64, size int) ([]Message, error) {
	in, err := b.openInbox(ctx, size+1)
	if err != nil {
		return nil, err
	}
	defer in.close()
	q := query{NextFor: pattern, From: after + 1, Batch: size, MaxBytes: pageBytes}
	if err := in.send(ctx, q.to("DIRECT.GET."+LogStream)); err != nil {
		return nil, err
	}
	var page []Message
	for previous := "0"; len(page) < size; {
		msg, err := in.next(ctx, answerTimeout)
		if err != nil {
			return nil, err
		}
		// Each message names the one before it, which shows a message lost on the way.
		if msg == nil || status(msg) != "" || lastValue(msg.Header, jetstream.LastSequenceHeader) != previous {
			break
		}
		previous = lastValue(msg.Header, jetstream.SequenceHeader)
		sequence, err := strconv.ParseUint(previous, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errUnreadable, err)
		}
		subject := lastValue(msg.Header, jetstream.SubjectHeader)
		page = append(page, newMessage(subject, msg.Header, msg.Data, sequence))
	}
	if len(page) == 0 {
		return nil, errNoAnswer
	}
	return page, nil
}

// lastValue returns the server's own value of a header, which follows any that the writer forged.
func lastValue(header nats.Header, key string) string {
	if values := header.Values(key); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

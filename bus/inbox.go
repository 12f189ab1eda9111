package bus

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	statusHeader       = "Status"
	statusNoResponders = "503"
)

// An inbox receives the answers to requests that have several.
type inbox struct {
	bus     *Bus
	session context.Context
	sub     *nats.Subscription
	answers chan *nats.Msg
	// resumable is set for a batched read, which a break only cuts short. A server drops a client that takes
	// longer than its write_deadline over a page, so asking for the whole page again would never end.
	resumable bool
}

// openInbox makes an inbox that drops answers when capacity of them wait unread.
func (b *Bus) openInbox(ctx context.Context, capacity int) (*inbox, error) {
	session, err := b.link.await(ctx)
	if err != nil {
		return nil, err
	}
	in := &inbox{bus: b, session: session, answers: make(chan *nats.Msg, capacity)}
	in.sub, err = b.conn.ChanSubscribe(nats.NewInbox(), in.answers)
	if err != nil {
		return nil, b.explain(ctx, err)
	}
	return in, nil
}

func (in *inbox) close() { _ = in.sub.Unsubscribe() }

func (in *inbox) send(ctx context.Context, msg *nats.Msg) error {
	in.resumable = strings.HasPrefix(msg.Subject, apiPrefix+"DIRECT.GET.")
	if err := in.bus.conn.PublishRequest(msg.Subject, in.sub.Subject, msg.Data); err != nil {
		return in.bus.explain(ctx, err)
	}
	return nil
}

// next returns the next answer, or nil after that much silence.
func (in *inbox) next(ctx context.Context, silence time.Duration) (*nats.Msg, error) {
	select {
	case msg := <-in.answers:
		return msg, nil
	default:
	}
	expired := make(chan error, 1)
	defer in.bus.afterSilence(silence, func(err error) { expired <- err })()
	select {
	case msg := <-in.answers:
		return msg, nil
	case err := <-expired:
		return in.last(ctx, err)
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-in.session.Done():
		return in.last(ctx, errNoAnswer)
	}
}

// last ends a wait, with an answer if one came at the last moment.
func (in *inbox) last(ctx context.Context, failure error) (*nats.Msg, error) {
	switch {
	case len(in.answers) > 0:
		return <-in.answers, nil
	case failure == nil, in.resumable:
		return nil, nil
	default:
		return nil, in.bus.explain(ctx, failure)
	}
}

// status returns the code of a notice from the server, or "" for a real message.
func status(msg *nats.Msg) string {
	if len(msg.Data) > 0 {
		return ""
	}
	return msg.Header.Get(statusHeader)
}

package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// answerTimeout bounds one request.
	answerTimeout = 4 * time.Second
	// patience bounds the retries of a request. It outlasts a restart or an election.
	patience = 30 * time.Second

	apiPrefix = "$JS.API."

	statusHeader       = "Status"
	statusNotFound     = "404"
	statusExpired      = "408"
	statusNoResponders = "503"
)

// request asks once.
func (b *Bus) request(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	session, err := b.link.await(ctx)
	if err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(session, answerTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	answer, err := b.conn.RequestMsgWithContext(bounded, msg)
	if err != nil {
		return nil, b.explain(ctx, err)
	}
	return answer, nil
}

// explain turns a failure of the connection into one of this package's errors.
func (b *Bus) explain(ctx context.Context, err error) error {
	switch {
	case b.link.life.Err() != nil:
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrMaxPayload):
		return err
	default:
		return errNoAnswer
	}
}

// ask makes one request of JetStream and decodes the answer, or the refusal.
func ask[Answer any](ctx context.Context, b *Bus, msg *nats.Msg) (answer Answer, err error) {
	reply, err := b.request(ctx, msg)
	if err != nil || len(reply.Data) == 0 {
		return answer, err
	}
	var refusal struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &refusal); err != nil {
		return answer, fmt.Errorf("unreadable answer from the bus: %w", err)
	}
	if refusal.Error != nil {
		return answer, refusal.Error
	}
	return answer, json.Unmarshal(reply.Data, &answer)
}

// call uses the JetStream API, riding out restarts and elections. The request must be safe to repeat.
func call[Answer, Request any](ctx context.Context, b *Bus, endpoint string, request Request) (Answer, error) {
	msg, began := apiRequest(endpoint, request), time.Now()
	return retry(ctx, func() (Answer, error) { return askBriskly[Answer](ctx, b, msg, began) })
}

// askBriskly is ask for a series of attempts that began then. A cluster drops requests in silence while
// it elects a leader, so the first attempts give up early. Later ones allow for a slow answer.
func askBriskly[Answer any](ctx context.Context, b *Bus, msg *nats.Msg, began time.Time) (Answer, error) {
	if !b.clustered {
		return ask[Answer](ctx, b, msg)
	}
	brief, cancel := context.WithTimeout(ctx, time.Second/2+time.Since(began)/4)
	defer cancel()
	answer, err := ask[Answer](brief, b, msg)
	if errors.Is(err, context.DeadlineExceeded) {
		err = b.explain(ctx, err)
	}
	return answer, err
}

// noBody is the request of an endpoint that takes none.
var noBody *struct{}

func apiRequest[Request any](endpoint string, request Request) *nats.Msg {
	body, _ := json.Marshal(request) // Requests are plain structs.
	if string(body) == "null" {
		body = nil
	}
	return &nats.Msg{Subject: apiPrefix + endpoint, Data: body}
}

// retry repeats try while it fails for a passing reason.
func retry[T any](ctx context.Context, try func() (T, error)) (T, error) {
	began := time.Now()
	for attempt := 0; ; attempt++ {
		result, err := try()
		if !Passing(err) {
			return result, err
		}
		if time.Since(began) > patience {
			return result, fmt.Errorf("the bus has been out of service for %s: %w", patience, err)
		}
		if err := Sleep(ctx, backOff(attempt)); err != nil {
			return result, err
		}
	}
}

func backOff(attempt int) time.Duration {
	return min(2*time.Millisecond<<min(attempt, 10), 250*time.Millisecond)
}

// Sleep waits for d. If ctx ends first, it returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// An inbox receives the answers to requests that have several.
type inbox struct {
	bus     *Bus
	session context.Context
	sub     *nats.Subscription
	answers chan *nats.Msg
}

// openInbox makes an inbox that drops answers when capacity of them wait unread.
func (b *Bus) openInbox(ctx context.Context, capacity int) (*inbox, error) {
	session, err := b.link.await(ctx)
	if err != nil {
		return nil, err
	}
	in := &inbox{bus: b, session: session, answers: make(chan *nats.Msg, capacity)}
	if in.sub, err = b.conn.ChanSubscribe(nats.NewInbox(), in.answers); err != nil {
		return nil, b.explain(ctx, err)
	}
	return in, nil
}

func (in *inbox) close() { _ = in.sub.Unsubscribe() }

func (in *inbox) send(ctx context.Context, msg *nats.Msg) error {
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
	select {
	case msg := <-in.answers:
		return msg, nil
	case <-time.After(silence):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-in.session.Done():
		return nil, in.bus.explain(ctx, errNoAnswer)
	}
}

// status returns the code of a notice from the server, or "" for a real message.
func status(msg *nats.Msg) string {
	if len(msg.Data) > 0 {
		return ""
	}
	return msg.Header.Get(statusHeader)
}

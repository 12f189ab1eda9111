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
	// answerTimeout is how long the server may take over a request, and how long the link may stand still.
	answerTimeout = 4 * time.Second

	apiPrefix = jetstream.DefaultAPIPrefix
)

// A request is one use of the connection, which must end when its context does.
type request[T any] func(context.Context) (T, error)

// once makes a request, and gives it up after answerTimeout of silence or as soon as the connection breaks.
func once[T any](ctx context.Context, b *Bus, do request[T]) (T, error) {
	return within(ctx, b, answerTimeout, do)
}

func within[T any](ctx context.Context, b *Bus, silence time.Duration, do request[T]) (answer T, err error) {
	session, err := b.link.await(ctx)
	if err != nil {
		return answer, err
	}
	bounded, cancel := context.WithTimeout(session, never)
	defer cancel()
	defer b.afterSilence(silence, func(error) { cancel() })()
	defer context.AfterFunc(ctx, cancel)()
	answer, err = do(bounded)
	if err != nil && !answered(err) {
		err = b.explain(ctx, err)
	}
	return answer, err
}

// answered reports whether err comes from what the server said, and not from the connection.
func answered(err error) bool {
	_, refused := errors.AsType[*jetstream.APIError](err)
	return refused || errors.Is(err, ErrForbidden) || errors.Is(err, errUnreadable)
}

// explain turns a failure of the connection into one of this package's errors.
func (b *Bus) explain(ctx context.Context, err error) error {
	switch {
	case b.link.ended() != nil:
		return b.link.ended()
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrMaxPayload):
		return err
	default:
		return errNoAnswer
	}
}

// call makes a request that is safe to repeat, riding out restarts and elections.
func call[T any](ctx context.Context, b *Bus, do request[T]) (T, error) {
	began := time.Now()
	return retry(ctx, func() (T, error) { return attemptSince(ctx, b, began, do) })
}

// attemptSince is once for a series of attempts that began then. A cluster drops requests in silence while
// it elects a leader, so the first attempts give up early. Later ones allow for a slow answer.
func attemptSince[T any](ctx context.Context, b *Bus, began time.Time, do request[T]) (T, error) {
	if !b.clustered.Load() {
		return once(ctx, b, do)
	}
	return within(ctx, b, min(time.Second/2+time.Since(began)/4, answerTimeout), do)
}

// A reply is JetStream's answer to a request that the library cannot make.
type reply struct {
	Message stored              `json:"message"`
	Error   *jetstream.APIError `json:"error"`
}

// raw is a request that the library cannot make. It returns the message that the answer holds, if any.
func (b *Bus) raw(msg *nats.Msg) request[stored] {
	return func(ctx context.Context) (stored, error) {
		answer, err := b.conn.RequestMsgWithContext(ctx, msg)
		if err != nil || len(answer.Data) == 0 {
			return stored{}, err
		}
		var r reply
		if err := json.Unmarshal(answer.Data, &r); err != nil {
			return stored{}, fmt.Errorf("%w: %w", errUnreadable, err)
		}
		if r.Error != nil {
			return stored{}, r.Error
		}
		return r.Message, nil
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

package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// link follows the state of the connection. A session is one unbroken stretch of it: whatever waits
// for an answer gives up when its session ends, instead of sitting out a timeout.
type link struct {
	life       context.Context // ends on Close, or when the log can no longer be trusted
	cancelLife context.CancelCauseFunc

	mu          sync.Mutex
	session     context.Context
	endSession  context.CancelFunc
	restored    chan struct{} // closed when the next session begins
	cause       error         // why there is no session
	reconnected time.Time
}

func newLink() *link {
	l := &link{restored: make(chan struct{})}
	l.life, l.cancelLife = context.WithCancelCause(context.Background())
	l.session, l.endSession = context.WithCancel(l.life)
	return l
}

// closedError is ErrClosed, in the words of its cause.
type closedError struct{ error }

func (e closedError) Unwrap() []error { return []error{e.error, ErrClosed} }

// end makes every call fail from now on. cause is nil for Close.
func (l *link) end(cause error) {
	if cause == nil {
		l.cancelLife(ErrClosed)
	} else {
		l.cancelLife(closedError{cause})
	}
}

// ended returns the ErrClosed that calls fail with, or nil while the link lives.
func (l *link) ended() error { return context.Cause(l.life) }

func (l *link) down(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endSession()
	l.cause = cause
}

func (l *link) up() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endSession()
	l.session, l.endSession = context.WithCancel(l.life)
	l.cause = nil
	l.reconnected = time.Now()
	close(l.restored)
	l.restored = make(chan struct{})
}

func (l *link) lastReconnect() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reconnected
}

// fault returns why there is no session, or nil.
func (l *link) fault() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session.Err() == nil {
		return nil
	}
	return errOutOfReach
}

type trialKey struct{}

// onTrial returns a context whose requests use the connection though there is no session: those that
// decide whether there may be one.
func onTrial(ctx context.Context) context.Context { return context.WithValue(ctx, trialKey{}, true) }

// await returns the current session. If there is none, it waits a while for the next.
func (l *link) await(ctx context.Context) (context.Context, error) {
	if ctx.Value(trialKey{}) != nil {
		return ctx, ctx.Err()
	}
	for {
		l.mu.Lock()
		session := l.session
		restored := l.restored
		cause := l.cause
		l.mu.Unlock()
		if session.Err() == nil {
			return session, nil
		}
		select {
		case <-restored:
		case <-l.life.Done():
			return nil, l.ended()
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(answerTimeout):
			if cause == nil {
				cause = errors.New("the server went away")
			}
			return nil, fmt.Errorf("%w: %w", errNoAnswer, cause)
		}
	}
}

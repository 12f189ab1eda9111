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
	life context.Context // ends on Close
	end  context.CancelFunc

	mu          sync.Mutex
	session     context.Context
	endSession  context.CancelFunc
	restored    chan struct{} // closed when the next session begins
	cause       error         // why there is no session
	reconnected time.Time
}

func newLink() *link {
	l := &link{restored: make(chan struct{})}
	l.life, l.end = context.WithCancel(context.Background())
	l.session, l.endSession = context.WithCancel(l.life)
	return l
}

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

// await returns the current session. If there is none, it waits a while for the next.
func (l *link) await(ctx context.Context) (context.Context, error) {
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
			return nil, ErrClosed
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

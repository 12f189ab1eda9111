package bus

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// tailLife is how long a goal's notices are heard after it was last read. A read of a slower goal costs
	// little beside its turns.
	tailLife = 2 * time.Second
	// tailLength holds the events of a few turns.
	tailLength = 64
)

// tails keeps the server's notices of the goals that a role is busy with, which saves it a read at each wake-up.
// Notices may be lost, so they are used only if they link up from the reader's last message to the one it wants.
type tails struct {
	mu     sync.Mutex
	byGoal map[string]*tail
}

type tail struct {
	sub     *nats.Subscription
	notices chan *nats.Msg
	idle    *time.Timer
	// heard has the notices that no read has reached yet.
	heard []entry
}

// take returns the goal's messages after one sequence and up to another, or nil if it has not heard them all.
func (t *tails) take(b *Bus, goalID string, after, last uint64) []entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	tail := t.byGoal[goalID]
	if tail == nil {
		t.open(b, goalID)
		return nil
	}
	tail.idle.Reset(tailLife)
	for range len(tail.notices) {
		notice := <-tail.notices
		subject := lastValue(notice.Header, jetstream.SubjectHeader)
		sequence := number(notice.Header, jetstream.SequenceHeader)
		tail.heard = append(tail.heard, newEntry(subject, notice.Header, notice.Data, sequence))
	}
	var run []entry
	for len(tail.heard) > 0 && tail.heard[0].Sequence <= last {
		if e := tail.heard[0]; e.previous == after && e.Sequence > after && e.GoalID == goalID {
			run = append(run, e)
			after = e.Sequence
		}
		tail.heard = tail.heard[1:]
	}
	if after != last {
		return nil
	}
	return run
}

func (t *tails) open(b *Bus, goalID string) {
	notices := make(chan *nats.Msg, tailLength)
	sub, err := b.conn.ChanSubscribe(b.role.hears()+goalID+".>", notices)
	if err != nil {
		return
	}
	if t.byGoal == nil {
		t.byGoal = map[string]*tail{}
	}
	t.byGoal[goalID] = &tail{sub: sub, notices: notices, idle: time.AfterFunc(tailLife, func() { t.close(goalID) })}
}

func (t *tails) close(goalID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if tail := t.byGoal[goalID]; tail != nil {
		_ = tail.sub.Unsubscribe() // A closed connection has no subscriptions.
		delete(t.byGoal, goalID)
	}
}

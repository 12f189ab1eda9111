// Package store loads goals from the log, and appends what the aggregate decides.
package store

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
)

// goalsInMemory bounds the states that a process keeps. Any other is loaded again.
const goalsInMemory = 4096

// Store is the one way to read and change goals. It is safe for concurrent use.
type Store struct {
	Bus   *bus.Bus
	Cache Cache
	// Now is the clock of decisions.
	Now func() time.Time
	// Vet, if set, may refuse an event before it is appended.
	Vet func(stored []byte) error
	// Appended, if set, is called after each append.
	Appended func()

	goals *lru.Cache[string, *entry]
}

// entry is a goal in memory. Its lock makes this process's decisions on the goal take turns.
type entry struct {
	sync.Mutex
	goalID string
	head   *Head
	// saved is the version of the goal's snapshot on disk.
	saved uint64
}

// New returns a store over b that keeps its caches under home.
func New(b *bus.Bus, home string) *Store {
	goals, _ := lru.New[string, *entry](goalsInMemory) // fails only for a size below 1
	return &Store{Bus: b, Cache: Cache{filepath.Join(CacheRoot(home), b.ID())}, Now: time.Now, goals: goals}
}

// Time returns the store's clock reading.
func (s *Store) Time() events.Time { return events.At(s.Now()) }

// Close saves snapshots, so that the next process has less to read.
func (s *Store) Close() {
	for _, e := range s.goals.Values() {
		e.Lock()
		s.saveSnapshot(e)
		e.Unlock()
	}
}

// Load returns the goal as the log has it now.
func (s *Store) Load(ctx context.Context, goalID string) (*Head, error) {
	return s.LoadSince(ctx, goalID, 0)
}

// LoadSince is Load for a handler: any state that includes the event that woke it will do,
// since every later event brings a wake-up of its own. Sequence 0 asks for the latest.
func (s *Store) LoadSince(ctx context.Context, goalID string, sequence uint64) (*Head, error) {
	head, err := s.Peek(ctx, goalID, sequence)
	if err == nil && (!head.Exists() || head.Importing) {
		return nil, aggregates.NoGoal(goalID)
	}
	return head, err
}

// Peek is LoadSince for a goal that may not exist yet, or may be half imported.
func (s *Store) Peek(ctx context.Context, goalID string, sequence uint64) (*Head, error) {
	e, err := s.lock(goalID)
	if err != nil {
		return nil, err
	}
	defer e.Unlock()
	if e.head == nil || sequence == 0 || e.head.Sequence < sequence {
		if err := s.catchUpTo(ctx, e, sequence); err != nil {
			return nil, err
		}
	}
	return e.head, nil
}

func (s *Store) lock(goalID string) (*entry, error) {
	e, found := s.goals.Get(goalID)
	if !found {
		if err := aggregates.CheckID("goal", goalID); err != nil {
			return nil, err
		}
		e = &entry{goalID: goalID}
		if other, found, _ := s.goals.PeekOrAdd(goalID, e); found {
			e = other
		}
	}
	e.Lock()
	return e, nil
}

// catchUpTo is catchUp for the handler of an event, which needs that event's whole decision. On a
// cluster, the node that woke it may have stored the event before the leader has.
func (s *Store) catchUpTo(ctx context.Context, e *entry, sequence uint64) error {
	if e.head != nil && e.head.Sequence < sequence {
		head, err := e.head.Fold(s.Bus.ReadTo(ctx, e.goalID, e.head.Sequence, sequence), ToEnd, nil)
		if err != nil {
			return err
		}
		e.head = head
		if head.Sequence >= sequence {
			return nil
		}
	}
	// The rest of a decision is never far behind, unless it was forged and has none.
	const longestWait, longestDecision = 8 * time.Second, time.Second / 4
	for wait := time.Millisecond; wait < longestWait; wait *= 2 {
		if err := s.catchUp(ctx, e); err != nil {
			return err
		}
		if e.head.Guard >= sequence && (!e.head.Pending(sequence) || wait > longestDecision) {
			return nil
		}
		if err := bus.Sleep(ctx, wait); err != nil {
			return err
		}
	}
	return fmt.Errorf("the log's leader has yet to store sequence %d of goal %s", sequence, e.goalID)
}

// catchUp brings an entry to the end of the log.
func (s *Store) catchUp(ctx context.Context, e *entry) error {
	from := e.head
	cold := from == nil
	if cold {
		snapshot, err := s.loadSnapshot(ctx, e.goalID)
		if err != nil {
			return err
		}
		from = snapshot
		e.saved = snapshot.Version
	}
	head, err := from.Fold(s.Bus.Read(ctx, e.goalID, from.Sequence), ToEnd, nil)
	if err != nil {
		return err
	}
	e.head = head
	if cold {
		s.saveSnapshot(e)
	}
	return nil
}

// Absorb spares the store a read. A follower hands over the messages that come next after a sequence,
// with none of the goal's left out, and a head in memory that has reached that sequence takes them in.
func (s *Store) Absorb(goalID string, after uint64, messages []bus.Message) {
	e, found := s.goals.Get(goalID)
	if !found {
		return
	}
	e.Lock()
	defer e.Unlock()
	known := e.head
	if known == nil || known.Sequence < after || known.Guard != known.Sequence {
		return
	}
	news := func(yield func(bus.Message, error) bool) {
		for _, message := range messages {
			if message.GoalID == goalID && message.Sequence > known.Sequence && !yield(message, nil) {
				return
			}
		}
	}
	head, err := known.Fold(news, ToEnd, nil)
	if err == nil { // Otherwise the next read meets the same error.
		e.head = head
	}
}

// Events yields the events that made head, from a mark on. It leaves out what was not applied.
func (s *Store) Events(ctx context.Context, head *Head, after Mark) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		err := head.Revisit(ctx, s.Bus, after, func(step Step) error {
			for e := range step.Applied() {
				if !yield(e, nil) {
					return ErrStop
				}
			}
			return nil
		})
		if err != nil {
			yield(events.Event{}, err)
		}
	}
}

// Package feed hands the log's events to subscribers: checked, in order and with no gap.
package feed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

const (
	// A follower rests between hearing of an event and reading, and longer while the log stays busy.
	// It shares the bus with the turns, and one read of many events costs little more than a read of one.
	shortestRest, longestRest = 200 * time.Millisecond, time.Second
	// batchBytes is how much is read before any of it is delivered.
	batchBytes = 256 << 10
	// retryAfter is the pause after the bus failed a read.
	retryAfter = time.Second

	// A checkpoint is due after this many events or this long, which bounds what a crash repeats.
	checkpointEvents = 256
	checkpointPeriod = time.Second
	// lastCheckpointTimeout bounds the checkpoint of a feed that was told to stop.
	lastCheckpointTimeout = 3 * time.Second
)

// Position is how far a feed has come.
type Position struct {
	// After is the sequence of the last message that was dealt with.
	After uint64 `json:"after"`
	// Restored is set part-way through the history that comes with the GoalImported at After+1.
	// It is the sequence of the last event that was delivered of it.
	Restored uint64 `json:"restored,omitempty"`
}

// Feed reads the events of a selection from a position on. It is for one goroutine.
type Feed struct {
	Store *store.Store
	Selection
	Position
	// NewsOnly leaves out the history that an import restored.
	NewsOnly bool

	// Deliver takes each event. After an error the feed ends, with its position before that event.
	Deliver func(context.Context, events.Event) error
	// Report is told of each message that is withheld, and of trouble that the feed outlasts.
	Report func(error)
	// Checkpoint, if set, keeps the position. It never runs ahead of Deliver.
	Checkpoint func(context.Context, Position) error

	// waitedFor is the last head whose open decision was not finished in time.
	waitedFor *store.Head
	rest      time.Duration
	saved     Position
	unsaved   int
	dueAt     time.Time
	abandoned bool
}

// subscriberError marks a failure of Deliver or Checkpoint, which reading again would not mend.
type subscriberError struct{ error }

func (e subscriberError) Unwrap() error { return e.error }

// Read delivers what the log holds now.
func (f *Feed) Read(ctx context.Context) error {
	f.saved = f.Position
	return f.finish(ctx, f.catchUp(ctx))
}

// Follow is Read, and then delivers each new event. It outlasts any outage, and returns nil when ctx ends.
func (f *Feed) Follow(ctx context.Context) error {
	f.saved = f.Position
	f.abandoned = false
	for troubled := false; ; {
		err := f.step(ctx)
		switch {
		case ctx.Err() != nil:
			return f.finish(ctx, nil)
		case lasting(err):
			return f.finish(ctx, err)
		case err != nil:
			if !troubled {
				f.Report(err)
			}
			Pause(ctx, retryAfter)
		}
		troubled = err != nil
	}
}

func lasting(err error) bool {
	_, fromSubscriber := errors.AsType[subscriberError](err)
	return fromSubscriber || errors.Is(err, events.ErrNewer) || errors.Is(err, bus.ErrClosed) ||
		errors.Is(err, bus.ErrForbidden) || errors.Is(err, bus.ErrDamaged)
}

// step catches up, and then waits until it is worth doing so again.
func (f *Feed) step(ctx context.Context) error {
	if err := f.catchUp(ctx); err != nil {
		return err
	}
	caughtUp := time.Now()
	if err := f.Store.Bus.Await(ctx, f.messages(), f.After); err != nil {
		return err
	}
	f.rest = min(2*f.rest, longestRest)
	if f.rest == 0 || time.Since(caughtUp) > shortestRest {
		f.rest = shortestRest
	}
	Pause(ctx, f.rest-rand.N(f.rest/2))
	return nil
}

// messages selects every type, since a GoalImported may bring events of any other.
func (f *Feed) messages() bus.Filter { return bus.Filter{GoalID: f.GoalID} }

func (f *Feed) catchUp(ctx context.Context) error {
	var batch []bus.Message
	size := 0
	for message, err := range f.Store.Bus.Scan(ctx, f.messages(), f.After) {
		if err != nil {
			return err
		}
		batch = append(batch, message)
		size += len(message.Body) + 1
		if size < batchBytes {
			continue
		}
		if err := f.takeAll(ctx, batch); err != nil {
			return err
		}
		batch, size = batch[:0], 0
	}
	if err := f.takeAll(ctx, batch); err != nil {
		return err
	}
	// What was only passed over is not worth a write to disk until there is much of it.
	if f.unsaved > 0 || f.After >= f.saved.After+checkpointEvents {
		return f.checkpoint(ctx)
	}
	return nil
}

func (f *Feed) takeAll(ctx context.Context, batch []bus.Message) error {
	if len(batch) > 0 && len(f.Types) == 0 { // With types, the store is seldom asked.
		f.Store.Absorb(batch[0].GoalID, f.After, batch)
	}
	for _, message := range batch {
		if !message.Staged {
			if err := f.take(ctx, message); err != nil {
				return err
			}
		}
		f.Position = Position{After: message.Sequence}
		if err := f.checkpointIfDue(ctx); err != nil {
			return err
		}
	}
	return nil
}

// take delivers a message if it is wanted and is an event, after any history that it brings.
func (f *Feed) take(ctx context.Context, message bus.Message) error {
	restores := !f.NewsOnly && endsImport(message)
	wanted := f.Wants(typeOf(message))
	if !restores && !wanted {
		return nil
	}
	e, fault, err := f.judge(ctx, message)
	if err != nil {
		return err
	}
	if fault != nil {
		f.Report(fault)
		f.dealtWith()
		return nil
	}
	if restores {
		if err := f.restore(ctx, message); err != nil || !wanted {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := f.Deliver(ctx, e); errors.Is(err, errNoJSON) {
		f.Report(fmt.Errorf("withheld from goal %s: the event at sequence %d %w", e.GoalID, e.Sequence, err))
	} else if err != nil {
		return subscriberError{err}
	}
	f.dealtWith()
	return nil
}

func (f *Feed) dealtWith() {
	f.unsaved++
	if f.unsaved == 1 {
		f.dueAt = time.Now().Add(checkpointPeriod)
	}
}

var errNoJSON = errors.New("has no JSON form")

// JSON returns an event, or what wraps one, as a line. If Deliver passes its error on, the feed
// withholds that event and goes on: a value such as NaN must not stop every subscriber for good.
func JSON[T any](value T) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoJSON, err)
	}
	return line.Bytes(), nil
}

func (f *Feed) checkpointIfDue(ctx context.Context) error {
	if f.unsaved >= checkpointEvents || f.unsaved > 0 && time.Now().After(f.dueAt) {
		return f.checkpoint(ctx)
	}
	return nil
}

func (f *Feed) checkpoint(ctx context.Context) error {
	if f.Checkpoint != nil && f.Position != f.saved {
		if err := f.Checkpoint(ctx, f.Position); err != nil {
			f.abandoned = ctx.Err() == nil
			return subscriberError{err}
		}
	}
	f.saved = f.Position
	f.unsaved = 0
	return nil
}

// finish keeps the position however the feed ended, so that an orderly stop repeats nothing.
func (f *Feed) finish(ctx context.Context, cause error) error {
	if f.abandoned {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCheckpointTimeout)
	defer cancel()
	if err := f.checkpoint(ctx); cause == nil {
		return err
	}
	return cause
}

// Pause is bus.Sleep for a loop that looks at ctx itself.
func Pause(ctx context.Context, d time.Duration) { _ = bus.Sleep(ctx, d) }

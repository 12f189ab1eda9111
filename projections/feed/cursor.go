package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// Cursor is what the bus keeps under a durable name.
type Cursor struct {
	Selection
	Position
	// Reader tells apart the processes that use the name.
	Reader string      `json:"reader"`
	Moved  events.Time `json:"moved"`
}

// Resume makes the feed start where the name's last user stopped, and keep its position under that name.
// A new name starts at the feed's own position.
//
// A name has one user, the latest: one that was killed need not be waited for, and one that still
// runs ends with an error at its next checkpoint.
func (f *Feed) Resume(ctx context.Context, name string) (resumed bool, err error) {
	record, err := ReadRecord[Cursor](ctx, f.Store.Bus, bus.Cursors, name)
	resumed = err == nil
	switch {
	case errors.Is(err, bus.ErrNoRecord):
		record = NewRecord(f.Store.Bus, bus.Cursors, name, Cursor{Selection: f.Selection, Position: f.Position})
	case err != nil:
		return false, err
	case record.Value.GoalID != f.GoalID || !slices.Equal(record.Value.lifted(), f.Types):
		return false, fmt.Errorf("the durable name %s stands for %s, not %s: give the same --goal-id and --type, "+
			"choose another name, or run `loopx events durable remove %[1]s`",
			name, record.Value.Selection, f.Selection)
	}
	record.Value.Reader = store.NewID()
	record.Value.Moved = f.Store.Time()
	if err := record.Write(ctx); errors.Is(err, bus.ErrConflict) {
		return f.Resume(ctx, name)
	} else if err != nil {
		return false, err
	}
	f.Position = record.Value.Position
	f.Checkpoint = func(ctx context.Context, position Position) error {
		record.Value.Position = position
		record.Value.Moved = f.Store.Time()
		err := record.Write(ctx)
		if errors.Is(err, bus.ErrConflict) {
			return fmt.Errorf("another process has taken over the durable name %s, or removed it: "+
				"give each subscriber a name of its own", name)
		}
		return err
	}
	return resumed, nil
}

// MaxBacklog is where Backlog stops counting.
const MaxBacklog = 10_000

// Backlog counts the messages that a feed at a position has yet to deal with, less any imported history.
func Backlog(ctx context.Context, b *bus.Bus, selection Selection, position Position) (count int, err error) {
	filter := bus.Filter{GoalID: selection.GoalID, Types: events.StoredAs(selection.lifted())}
	for message, err := range b.Scan(ctx, filter, position.After) {
		if err != nil || count == MaxBacklog {
			return count, err
		}
		if !message.Staged {
			count++
		}
	}
	return count, nil
}

package feed

import (
	"context"
	"fmt"

	"loopx/bus"
	"loopx/events"
)

// An import stages a goal's history piece by piece, and may never finish. So the feed passes over
// staged messages, and delivers them when it comes to the GoalImported that makes them count.

var goalImported = events.TypeOf(&events.GoalImported{})

func endsImport(message bus.Message) bool { return message.Type == goalImported && !message.Staged }

// restore delivers the history that was staged for the import that end finishes.
func (f *Feed) restore(ctx context.Context, end bus.Message) error {
	previous, _, err := importsAround(ctx, f.Store.Bus, end.GoalID, end.Sequence)
	if err != nil {
		return err
	}
	for message, err := range f.Store.Bus.Read(ctx, end.GoalID, max(previous, f.Restored)) {
		if err != nil || message.Sequence >= end.Sequence {
			return err
		}
		if !message.Staged {
			continue
		}
		if err := f.take(ctx, message); err != nil {
			return err
		}
		f.Position = Position{After: end.Sequence - 1, Restored: message.Sequence}
		if err := f.checkpointIfDue(ctx); err != nil {
			return err
		}
	}
	return nil
}

// importsAround returns where the goal's last import before a sequence ended, and where its next one did.
// Zero means that there is none.
func importsAround(ctx context.Context, b *bus.Bus, goalID string, sequence uint64) (previous, next uint64, err error) {
	for message, err := range b.Scan(ctx, bus.Filter{GoalID: goalID, Types: []events.Type{goalImported}}, 0) {
		switch {
		case err != nil:
			return 0, 0, err
		case message.Staged:
		case message.Sequence >= sequence:
			return previous, message.Sequence, nil
		default:
			previous = message.Sequence
		}
	}
	return previous, 0, nil
}

// PositionAfter returns the position of a subscriber whose last event had this sequence.
func PositionAfter(ctx context.Context, b *bus.Bus, sequence uint64) (Position, error) {
	if sequence == 0 {
		return Position{}, nil
	}
	for message, err := range b.Scan(ctx, bus.Filter{}, sequence-1) {
		if err != nil || !message.Staged {
			return Position{After: sequence}, err
		}
		_, end, err := importsAround(ctx, b, message.GoalID, sequence)
		if end == 0 {
			return Position{After: sequence}, err
		}
		return Position{After: end - 1, Restored: sequence}, nil
	}
	return Position{}, fmt.Errorf("this log has not reached sequence %d: "+
		"a sequence holds only on the bus that gave it, so check --server and LOOPX_HOME", sequence)
}

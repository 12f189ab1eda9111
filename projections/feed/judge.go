package feed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

const (
	// A reader can come upon a decision while the server is still storing it.
	// One that stays unfinished for decisionPatience was not appended as a whole.
	decisionPatience = 2 * time.Second
	decisionPoll     = 10 * time.Millisecond
)

// judge returns the event that a message holds, or else the fault for which it is withheld.
// The store has checked every link and rule on its way to the goal's head, which remembers what it skipped.
func (f *Feed) judge(ctx context.Context, message bus.Message) (e events.Event, fault, err error) {
	if fault := aggregates.CheckID("goal", message.GoalID); fault != nil {
		return e, fmt.Errorf("withheld the message at sequence %d: %w", message.Sequence, fault), nil
	}
	head, err := f.settledHead(ctx, message)
	if err != nil {
		return e, nil, err
	}
	if skipped, found := head.FaultAt(message.Sequence); found {
		return e, fmt.Errorf("withheld from goal %s: at sequence %d, %s", head.ID, skipped.Sequence, skipped), nil
	}
	e, err = events.Decode(message.Body)
	e.Sequence = message.Sequence
	return e, nil, err
}

// settledHead returns a head that has judged a message, once its decision is whole or has had its time.
func (f *Feed) settledHead(ctx context.Context, message bus.Message) (*store.Head, error) {
	if last := f.waitedFor; last != nil && last.ID == message.GoalID && message.Sequence <= last.Guard {
		return last, nil
	}
	deadline := time.Now().Add(decisionPatience)
	for {
		head, err := f.Store.Peek(ctx, message.GoalID, message.Sequence)
		if err != nil || !head.Pending(message.Sequence) {
			return head, err
		}
		if time.Now().After(deadline) {
			f.waitedFor = head
			return head, nil
		}
		Pause(ctx, decisionPoll)
	}
}

// typeOf returns the type that a message is delivered as. Only a type that is no longer written needs decoding.
func typeOf(message bus.Message) events.Type {
	if slices.Contains(eventTypes, message.Type.Lifted()) {
		return message.Type
	}
	e, _ := events.Decode(message.Body) // a stray has no type
	return e.Type
}

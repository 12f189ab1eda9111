package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	// privateLinger is how long the private consumer of a killed process stays.
	privateLinger = 5 * time.Second
	privateBatch  = 64
)

// ConsumeGoal calls wake, in order, for each of the goal's messages after a sequence that wakes the role.
// It uses a consumer of its own, which takes nothing from the fleet, and returns nil when ctx ends.
func (b *Bus) ConsumeGoal(ctx context.Context, role Role, goalID string, after uint64, wake func(Message)) error {
	if err := errors.Join(b.require("run a goal by itself"), checkTokens(goalID)); err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		err := b.consumePrivately(ctx, role, goalID, after, func(msg Message) {
			after, attempt = msg.Sequence, 0
			if role.WokenBy(msg.Type) {
				wake(msg)
			}
		})
		if Sleep(ctx, backOff(attempt)) != nil {
			return nil //nolint:nilerr // The end of ctx is the normal end.
		}
		if !Passing(err) {
			return fmt.Errorf("watch goal %s: %w", goalID, err)
		}
	}
}

// consumePrivately runs one consumer until it breaks.
func (b *Bus) consumePrivately(ctx context.Context, role Role, goalID string, after uint64, deliver func(Message)) error {
	in, err := b.openInbox(ctx, privateBatch+1)
	if err != nil {
		return err
	}
	defer in.close()
	name := "run-" + string(role) + "-" + nuid.Next()
	defer b.conn.Publish(apiPrefix+"CONSUMER.DELETE."+LogStream+"."+name, nil) //nolint:errcheck // It expires anyway.
	_, err = ask[struct{}](ctx, b, createConsumerRequest(jetstream.ConsumerConfig{
		Name:              name,
		FilterSubject:     Filter{GoalID: goalID, Types: wakes[role]}.pattern(),
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: privateLinger,
	}))
	if err != nil {
		return err
	}
	for delivered, asked := uint64(0), 0; ; {
		if asked == 0 {
			if err := in.send(ctx, pullRequest(name, privateBatch, true)); err != nil {
				return err
			}
			asked = privateBatch
		}
		msg, err := in.next(ctx, pullLife+time.Second)
		switch {
		case err != nil:
			return err
		case msg == nil:
			return errNoAnswer
		case status(msg) == statusExpired:
			asked = 0
			continue
		}
		// Any other notice, or a gap in the deliveries, calls for a new consumer.
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != delivered+1 {
			return errNoAnswer
		}
		delivered, asked = delivered+1, asked-1
		deliver(newMessage(msg.Subject, msg.Header, msg.Data, meta.Sequence.Stream))
	}
}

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
		err := b.consumeInOrder(ctx, privateConfig(role, goalID, after), func(msg Message) {
			after = msg.Sequence
			attempt = 0
			if role.WokenBy(msg.Type) && ctx.Err() == nil {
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

func privateConfig(role Role, goalID string, after uint64) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Name:              "run-" + string(role) + "-" + nuid.Next(),
		FilterSubjects:    []string{Filter{GoalID: goalID, Types: wakes[role]}.pattern()},
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: privateLinger,
	}
}

// consumeInOrder runs one consumer until it breaks or skips a message.
// The library's OrderedConsumer would replace it in a wait of up to 10 s that no context can end.
func (b *Bus) consumeInOrder(ctx context.Context, config jetstream.ConsumerConfig, deliver func(Message)) error {
	// DeleteConsumer would wait for the answer. The consumer expires anyway.
	defer b.conn.Publish(apiPrefix+"CONSUMER.DELETE."+LogStream+"."+config.Name, nil) //nolint:errcheck // See above.
	consumer, err := place(ctx, b, func(ctx context.Context) (jetstream.Consumer, error) {
		return b.js.CreateOrUpdateConsumer(ctx, LogStream, config)
	})
	if err != nil {
		return err
	}
	var delivered uint64
	take := func(msg jetstream.Msg) error {
		delivered++
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != delivered {
			return errNoAnswer
		}
		deliver(newMessage(msg.Subject(), msg.Headers(), msg.Data(), meta.Sequence.Stream))
		return nil
	}
	for ctx.Err() == nil {
		if err := b.pull(ctx, consumer, privateBatch, take); err != nil {
			return err
		}
	}
	return ctx.Err()
}

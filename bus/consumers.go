package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// QueueBacklog is the state of one shared consumer.
type QueueBacklog struct {
	Role Role `json:"role"`
	// Queue is empty for the scheduler, which serves all queues.
	Queue string `json:"queue"`
	// Waiting counts the wake-ups that nobody has taken yet.
	Waiting int `json:"waiting"`
	// InProgress counts those being handled, and those put off until later.
	InProgress int `json:"in_progress"`
}

// consumerName names the durable consumer that all processes of a role share for a queue.
func consumerName(role Role, queue string) string {
	if role == Scheduler {
		return string(role)
	}
	return string(role) + "_" + queue
}

func (b *Bus) sharedConfig(role Role, queue string) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Name:          consumerName(role, queue),
		Durable:       consumerName(role, queue),
		DeliverPolicy: jetstream.DeliverAllPolicy,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       b.lease,
		MaxAckPending: -1, // Wake-ups that are put off count as pending, and must not hold up fresh ones.
		MaxWaiting:    1 << 16,
	}
	for _, eventType := range wakes[role] {
		config.FilterSubjects = append(config.FilterSubjects, Subject{Type: eventType, Queue: queue}.wire())
	}
	return config
}

// createConsumer makes a consumer, or brings it in line with config.
func (b *Bus) createConsumer(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := retry(ctx, func() (jetstream.Consumer, error) {
		return place(ctx, b, func(ctx context.Context) (jetstream.Consumer, error) {
			return b.js.CreateOrUpdateConsumer(ctx, LogStream, config)
		})
	})
	if err != nil {
		return nil, fmt.Errorf("create consumer %s: %w", config.Name, err)
	}
	return consumer, nil
}

// queueRecheck is how long EnsureQueue trusts that the consumers exist. Workers may not create them,
// so this is what brings back one that was deleted.
const queueRecheck = time.Minute

// EnsureQueue creates the consumers from which a queue's workers and validators take their work.
func (b *Bus) EnsureQueue(ctx context.Context, queue string) error {
	if checked, ok := b.queues.Load(queue); ok && time.Since(checked.(time.Time)) < queueRecheck {
		return nil
	}
	if err := errors.Join(b.require("create queues", Scheduler), checkTokens(queue)); err != nil {
		return err
	}
	for _, role := range []Role{Worker, Validator} {
		if err := b.ensureConsumer(ctx, b.sharedConfig(role, queue)); err != nil {
			return err
		}
	}
	b.queues.Store(queue, time.Now())
	return nil
}

// ensureConsumer also mends one that an earlier release made for other events.
func (b *Bus) ensureConsumer(ctx context.Context, config jetstream.ConsumerConfig) error {
	existing, err := call(ctx, b, func(ctx context.Context) (jetstream.Consumer, error) {
		return b.js.Consumer(ctx, LogStream, config.Name)
	})
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	// Takers with credentials of their own cannot set the lease, so there the scheduler does.
	// Otherwise one that exists keeps the lease that its takers gave it.
	if err == nil && b.role != Scheduler {
		current := existing.CachedInfo().Config
		if slices.Equal(current.FilterSubjects, config.FilterSubjects) {
			return nil
		}
		config.AckWait = current.AckWait
	}
	_, err = b.createConsumer(ctx, config)
	return err
}

// Backlog returns the state of every shared consumer, by role and queue.
func (b *Bus) Backlog(ctx context.Context) ([]QueueBacklog, error) {
	backlog, err := call(ctx, b, b.listBacklog)
	if err != nil {
		return nil, fmt.Errorf("list the queues: %w", err)
	}
	slices.SortFunc(backlog, func(a, b QueueBacklog) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Queue, b.Queue))
	})
	return backlog, nil
}

func (b *Bus) listBacklog(ctx context.Context) ([]QueueBacklog, error) {
	log, err := b.findLog(ctx)
	if err != nil {
		return nil, err
	}
	var backlog []QueueBacklog
	consumers := log.ListConsumers(ctx)
	for info := range consumers.Info() {
		role, queue, _ := strings.Cut(info.Config.Durable, "_")
		if wakes[Role(role)] != nil {
			backlog = append(backlog, QueueBacklog{Role(role), queue, int(info.NumPending), info.NumAckPending})
		}
	}
	return backlog, consumers.Err()
}

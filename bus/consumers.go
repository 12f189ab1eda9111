package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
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

func createConsumerRequest(config jetstream.ConsumerConfig) *nats.Msg {
	return apiRequest("CONSUMER.CREATE."+LogStream+"."+config.Name, struct {
		Stream string                   `json:"stream_name"`
		Config jetstream.ConsumerConfig `json:"config"`
	}{LogStream, config})
}

// createConsumer makes a consumer, or brings it in line with config.
func (b *Bus) createConsumer(ctx context.Context, config jetstream.ConsumerConfig) error {
	_, err := retry(ctx, func() (struct{}, error) { return ask[struct{}](ctx, b, createConsumerRequest(config)) })
	if err != nil {
		return fmt.Errorf("create consumer %s: %w", config.Name, err)
	}
	return nil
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
		// Takers with credentials of their own cannot set the lease, so there the scheduler does.
		// Otherwise one that exists keeps the lease that its takers gave it.
		_, err := call[struct{}](ctx, b, "CONSUMER.INFO."+LogStream+"."+consumerName(role, queue), noBody)
		if hasCode(err, codeNoConsumer) || err == nil && b.role == Scheduler {
			err = b.createConsumer(ctx, b.sharedConfig(role, queue))
		}
		if err != nil {
			return err
		}
	}
	b.queues.Store(queue, time.Now())
	return nil
}

// Backlog returns the state of every shared consumer, by role and queue.
func (b *Bus) Backlog(ctx context.Context) ([]QueueBacklog, error) {
	var backlog []QueueBacklog
	for offset := 0; ; {
		list, err := call[struct {
			Total     int                      `json:"total"`
			Consumers []jetstream.ConsumerInfo `json:"consumers"`
		}](ctx, b, "CONSUMER.LIST."+LogStream, struct {
			Offset int `json:"offset"`
		}{offset})
		if err != nil {
			return nil, fmt.Errorf("list the queues: %w", err)
		}
		for _, info := range list.Consumers {
			if role, queue, _ := strings.Cut(info.Config.Durable, "_"); wakes[Role(role)] != nil {
				backlog = append(backlog, QueueBacklog{Role(role), queue, int(info.NumPending), info.NumAckPending})
			}
		}
		if offset += len(list.Consumers); offset >= list.Total || len(list.Consumers) == 0 {
			break
		}
	}
	slices.SortFunc(backlog, func(a, b QueueBacklog) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Queue, b.Queue))
	})
	return backlog, nil
}

// pullLife is how long a request for wake-ups stands. A lost one delays work by about this much.
const pullLife = 3 * time.Second

// pullRequest asks a consumer for up to count messages. Without wait, it takes only what is there now.
func pullRequest(consumer string, count int, wait bool) *nats.Msg {
	request := struct {
		Batch   int           `json:"batch"`
		Expires time.Duration `json:"expires,omitempty"`
		NoWait  bool          `json:"no_wait,omitempty"`
	}{Batch: count, NoWait: !wait}
	if wait {
		request.Expires = pullLife
	}
	return apiRequest("CONSUMER.MSG.NEXT."+LogStream+"."+consumer, request)
}

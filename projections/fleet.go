package projections

import (
	"context"
	"fmt"
	"slices"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
)

// Fleet is who is alive on the bus, and what waits for them.
type Fleet struct {
	Members []bus.Member `json:"members"`
	// Queued counts, by queue, the turns that wait for a worker or a validator.
	Queued map[string]int `json:"queued"`
	// Warnings says what nobody can move on, and how to mend that.
	Warnings []string `json:"warnings"`
}

// FleetFor asks who is alive, and compares that with what the goals need.
func FleetFor(ctx context.Context, b *bus.Bus, goals []Summary) (Fleet, error) {
	members, err := b.Members(ctx)
	fleet := Fleet{Members: append([]bus.Member{}, members...), Queued: map[string]int{}, Warnings: []string{}}
	for _, goal := range goals {
		if goal.Started && goal.State != events.Done && goal.State != events.Cancelled {
			fleet.add(goal)
		}
	}
	return fleet, err
}

func (f *Fleet) add(goal Summary) {
	for _, role := range []bus.Role{bus.Scheduler, bus.Worker, bus.Validator} {
		if warning := missing(role, goal.Queue); !f.plays(role, goal.Queue) && !slices.Contains(f.Warnings, warning) {
			f.Warnings = append(f.Warnings, warning)
		}
	}
	for _, turn := range goal.Running {
		if turn.Owner != "" {
			continue
		}
		if turn.Unclaimed || turn.Phase == aggregates.Running && !f.has(turn.Worker) {
			f.Queued[turn.Queue]++
		}
		// A turn stays on its queue when the goal moves to another.
		if role := awaited(turn.Phase); turn.Queue != goal.Queue && role != bus.Scheduler && !f.plays(role, turn.Queue) {
			f.Warnings = append(f.Warnings, fmt.Sprintf("%s, or `loopx turn cancel %s`", missing(role, turn.Queue), turn.TurnID))
		}
	}
}

// Serves reports whether any member could take a turn that is in this phase, on this queue.
func (f Fleet) Serves(phase aggregates.Phase, queue string) bool {
	return f.plays(awaited(phase), queue)
}

func awaited(phase aggregates.Phase) bus.Role {
	switch phase {
	case aggregates.Queued, aggregates.Running:
		return bus.Worker
	case aggregates.Validating:
		return bus.Validator
	default:
		return bus.Scheduler
	}
}

func (f Fleet) has(id string) bool {
	return slices.ContainsFunc(f.Members, func(member bus.Member) bool { return member.ID == id })
}

func (f Fleet) plays(role bus.Role, queue string) bool {
	return slices.ContainsFunc(f.Members, func(member bus.Member) bool {
		return member.Role == role && (role == bus.Scheduler || slices.Contains(member.Queues, queue))
	})
}

// missing says that nobody plays a role for a queue, and how to mend that.
func missing(role bus.Role, queue string) string {
	if role == bus.Scheduler {
		return "no scheduler is alive, so no turn starts or ends: run `loopx scheduler`"
	}
	host, name := events.SplitFleetQueue(queue)
	return fmt.Sprintf("nobody can take a turn on queue %s: no %s is alive for it; run `loopx %[2]s --host %s --queue %s`", queue, role, host, name)
}

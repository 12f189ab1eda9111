package projections

import (
	"context"
	"fmt"
	"slices"

	"loopx/bus"
	"loopx/events"
)

// Fleet is who is alive on the bus, and what waits for them.
type Fleet struct {
	Members []bus.Member `json:"members"`
	// Queued counts, by queue, the turns that wait for a worker or a validator.
	Queued map[string]int `json:"queued"`
	// Warnings names each goal that nobody can move on.
	Warnings []string `json:"warnings"`
}

// FleetFor asks who is alive, and compares that with what the goals need.
func FleetFor(ctx context.Context, b *bus.Bus, goals []Summary) (Fleet, error) {
	members, err := b.Members(ctx)
	fleet := Fleet{Members: append([]bus.Member{}, members...), Queued: map[string]int{}, Warnings: []string{}}
	for _, goal := range goals {
		if !goal.Started || goal.State == events.Done || goal.State == events.Cancelled {
			continue
		}
		for _, turn := range goal.Running {
			if turn.Unclaimed {
				fleet.Queued[goal.Queue]++
			}
		}
		for _, role := range []bus.Role{bus.Scheduler, bus.Worker, bus.Validator} {
			if warning := fleet.missing(role, goal.Queue); warning != "" && !slices.Contains(fleet.Warnings, warning) {
				fleet.Warnings = append(fleet.Warnings, warning)
			}
		}
	}
	return fleet, err
}

// missing says that nobody plays a role for a queue, and how to mend that, or returns "".
func (f Fleet) missing(role bus.Role, queue string) string {
	if slices.ContainsFunc(f.Members, func(member bus.Member) bool {
		return member.Role == role && (role == bus.Scheduler || slices.Contains(member.Queues, queue))
	}) {
		return ""
	}
	if role == bus.Scheduler {
		return "no scheduler is alive, so no turn starts or ends: run `loopx scheduler`"
	}
	host, name := events.SplitFleetQueue(queue)
	return fmt.Sprintf("nobody can take a turn on queue %s: no %s is alive for it; run `loopx %[2]s --host %s --queue %s`", queue, role, host, name)
}

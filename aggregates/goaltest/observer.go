package goaltest

import (
	"context"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
)

// Observer returns one for a machine whose directories no other goal holds.
func Observer(s *store.Store) *projections.Observer {
	return &projections.Observer{
		Store:    s,
		Provider: func(host events.Host) string { return string(host.Kind) },
		Occupant: func(context.Context, string, events.Runner) (*aggregates.Assessment, error) { return nil, nil },
	}
}

package workers

import (
	"sync"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/projections"
)

// adoptOrphans takes over the open turns that nobody else will finish, and returns the first's id.
func (s *Session) adoptOrphans(g *aggregates.Goal) (first string, err error) {
	orphans, err := s.abandoned(g)
	for _, turn := range orphans {
		if err = s.adopt(g, turn); err != nil {
			break
		}
	}
	if len(orphans) > 0 {
		first = orphans[0].ID
	}
	return first, s.explain(err)
}

// abandoned returns, in place, any open turn of another process, since this one holds the lock.
// Of an isolated goal it returns those whose process is dead, and the fleet's that it cannot serve.
func (s *Session) abandoned(g *aggregates.Goal) (turns []*aggregates.Turn, err error) {
	if g.Settings.Isolated {
		if turns, err = s.orphans(s.ctx, g); err != nil {
			return nil, err
		}
	}
	members := sync.OnceValues(func() ([]bus.Member, error) { return s.Store.Bus.Members(s.ctx) })
	for i := range g.Turns {
		turn := &g.Turns[i]
		if s.owns(turn) || g.Settings.Isolated && turn.Owner != "" {
			continue
		}
		if g.Settings.Isolated {
			alive, err := members()
			if err != nil {
				return nil, err
			}
			if (projections.Fleet{Members: alive}).Serves(turn.Phase, turn.Queue) {
				continue
			}
		}
		turns = append(turns, turn)
	}
	return turns, nil
}

// adopt takes over a turn whose process is gone, at whatever point it had reached.
func (s *Session) adopt(g *aggregates.Goal, turn *aggregates.Turn) error {
	if s.owns(turn) {
		return nil
	}
	if needsHost := turn.Phase == aggregates.Queued || turn.Phase == aggregates.Running; needsHost && !turn.Cancelled {
		if err := s.preflight(s.ctx, g, turn.Runner, turn.Purpose); err != nil {
			return err
		}
	}
	s.adopted.Store(turn.ID, true)
	for _, handle := range s.roles() {
		s.dispatch(handle, wake{goalID: g.ID, turnID: turn.ID})
	}
	return nil
}

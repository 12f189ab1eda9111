package workers

import (
	"cmp"
	"errors"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// Once is what RunOnce did.
type Once struct {
	// TurnID is the turn that ended. It is empty if Refusal says why none could start.
	TurnID  string
	Refusal aggregates.Assessment
	// Replayed is set when the key's turn had been seen to by another call.
	Replayed bool
	// From precedes the turn, and Head is the goal afterwards.
	From store.Mark
	Head *store.Head
}

// RunOnce runs one turn to its end. A turn that was interrupted comes first, and without a key it
// is the one turn.
func (s *Session) RunOnce(request TurnRequest) (Once, error) {
	finished := ""
	for {
		head, err := s.occupy(request)
		if err != nil {
			return Once{}, err
		}
		orphan, err := s.adoptOrphans(head.Goal)
		if err != nil {
			return Once{}, err
		}
		once := Once{TurnID: orphan, Head: head}
		if request.InstanceID != "" {
			once.TurnID = head.TurnByKey(request.InstanceID)
			once.Replayed = once.TurnID != "" && once.TurnID != orphan
		}
		if once.TurnID == "" && orphan != "" {
			if _, err := s.await(orphan); err != nil {
				return Once{}, err
			}
			finished = orphan
			continue
		}
		if once.TurnID == "" {
			once.From = head.End()
			once.TurnID, once.Refusal, err = s.start(head.Goal, request)
		}
		if errors.Is(err, aggregates.ErrFenced) {
			continue
		}
		if once.TurnID == "" {
			once.TurnID, once.From = finished, store.Mark{} // the call was not without effect
		}
		if err != nil || once.TurnID == "" {
			return once, err
		}
		if once.Head, err = s.await(once.TurnID); err == nil && !once.Replayed {
			once.Head, err = s.checkDone(once.Head, request)
		}
		return once, err
	}
}

// checkDone runs the --done-when check if the last turn made it due.
func (s *Session) checkDone(head *store.Head, request TurnRequest) (*store.Head, error) {
	if head.Assess(s.Store.Time()).Purpose != events.CheckDoneWhen {
		return head, nil
	}
	checkID, _, err := s.start(head.Goal, request)
	if errors.Is(err, aggregates.ErrFenced) {
		return head, nil // the goal has changed, and the check is for whoever runs it next
	}
	if err != nil {
		return nil, err
	}
	return s.await(checkID)
}

// Run drives the goal until it is done or cannot go on by itself, and returns where it stands.
func (s *Session) Run(request TurnRequest) (aggregates.Assessment, error) {
	for {
		next, moving, err := s.advance(request)
		if errors.Is(err, aggregates.ErrFenced) {
			continue
		}
		if err != nil || !moving {
			return next, err
		}
	}
}

// advance starts one turn, or waits for one thing. It reports whether there is any point in going on.
func (s *Session) advance(request TurnRequest) (next aggregates.Assessment, moving bool, err error) {
	head, err := s.occupy(request)
	if err == nil {
		_, err = s.adoptOrphans(head.Goal)
	}
	if err != nil {
		return next, false, err
	}
	next = head.Assess(s.Store.Time())
	if len(head.Turns) > 0 && !next.ShouldRun {
		return next, true, s.pause(next.Until)
	}
	if head.Done {
		return next, false, nil
	}

	started, next, err := s.start(head.Goal, request)
	switch {
	case err != nil:
		return next, false, err
	case started != "" && s.held != nil:
		if head, err = s.await(started); err == nil {
			s.letOthersIn(head)
		}
		return next, true, err
	case next.BacksOff():
		s.letOthersIn(head)
		return next, true, s.pause(next.Until)
	default:
		return next, started != "", nil
	}
}

// letOthersIn releases the directory unless the goal has a turn or unvalidated edits there.
func (s *Session) letOthersIn(head *store.Head) {
	if len(head.Turns) == 0 && head.Holder() == nil {
		s.release()
	}
}

// start starts the goal's next turn or check and returns its id, or else why it may not run.
// It returns ErrFenced if the goal is no longer as g has it, and the caller must look again.
func (s *Session) start(g *aggregates.Goal, request TurnRequest) (turnID string, next aggregates.Assessment, err error) {
	next = g.Assess(s.Store.Time())
	if next.ShouldRun {
		var occupied *aggregates.Assessment
		if g, occupied, err = s.prepare(g, request.runner(g), next.Purpose); err != nil || occupied != nil {
			return "", *cmp.Or(occupied, &next), s.explain(err)
		}
	}
	change, err := s.decide(s.ctx, bus.Scheduler, wake{goalID: g.ID}, func(d *aggregates.Decision) error {
		if d.Goal.Version != g.Version || d.Goal.Assess(d.Now).ShouldRun != next.ShouldRun {
			return aggregates.ErrFenced
		}
		return s.startTurn(s.ctx, d, s.ID, request)
	})
	if err != nil || !next.ShouldRun {
		return "", next, s.explain(err)
	}
	return change.Events[0].TurnID, next, nil
}

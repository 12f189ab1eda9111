package workers

import (
	"context"
	"errors"

	"loopx/aggregates"
	"loopx/events"
)

// RunCheck has the validator judge a person's claim or commits, and returns the check's id once it has ended.
func (s *Session) RunCheck(actor string, check events.CheckStarted) (string, error) {
	head, err := s.occupy(TurnRequest{})
	if err != nil {
		return "", err
	}
	g := head.Goal
	g, occupied, err := s.prepare(g, g.Settings.Runner, check.Purpose)
	if err := occupiedError(occupied, err); err != nil {
		return "", err
	}
	check.Owner, check.Protected = s.ID, Protected(g, TurnRequest{})
	change, err := s.Store.Do(s.ctx, g.ID, actor, aggregates.StartCheck(check))
	if err != nil {
		return "", s.explain(err)
	}
	checkID := change.Events[0].TurnID
	if head, err = s.await(checkID); err != nil {
		return "", err
	}
	_, err = s.checkDone(head, TurnRequest{})
	return checkID, err
}

// AwaitCancelled returns once the goal's cancelled turns have ended. It ends those whose process is dead.
func (s *Session) AwaitCancelled() error {
	for {
		head, err := s.load()
		if err != nil || !head.HasCancelledTurn() {
			return err
		}
		if _, err := s.settle(s.ctx, wake{goalID: s.goalID}); err != nil {
			return s.explain(err)
		}
		if err := s.adoptCancelled(head.Goal); err != nil {
			return err
		}
		if err := s.pause(s.Store.Time().Add(busyCheck)); err != nil {
			return err
		}
	}
}

func (s *Session) adoptCancelled(g *aggregates.Goal) error {
	if !g.Settings.Isolated {
		if orphans, err := s.orphans(s.ctx, g); err != nil || len(orphans) == 0 {
			return err
		}
		head, err := s.occupy(TurnRequest{})
		if err != nil {
			return err
		}
		g = head.Goal
	}
	turns, err := s.abandoned(g)
	for _, turn := range turns {
		if turn.Cancelled && err == nil {
			err = s.adopt(g, turn)
		}
	}
	return err
}

// Baseline runs the validator on the project as it stands, and records nothing.
func (s *Session) Baseline(request TurnRequest) (CheckResult, error) {
	head, err := s.occupy(request)
	if err != nil {
		return CheckResult{}, err
	}
	g, turn := head.Goal, &aggregates.Turn{Runner: request.runner(head.Goal)}
	if err := s.preflight(s.ctx, g, turn.Runner, events.Work); err != nil {
		return CheckResult{}, err
	}
	place, err := s.Workspaces(g, turn.Runner)
	if err != nil {
		return CheckResult{}, err
	}
	files, err := place.Open(s.ctx, g.Head)
	if err != nil {
		return CheckResult{}, err
	}
	defer files.Close()
	redactor := s.Machine.redactor(g, turn.Runner, files.Path(), s.Machine.knownSecrets(turn.Runner))
	if problem := s.setUp(s.ctx, g, turn, files, redactor); problem != "" {
		return CheckResult{}, s.explain(errors.New(problem))
	}
	return s.check(s.ctx, g, turn, files, turn.Runner.Validator.Command, redactor), context.Cause(s.ctx)
}

package workers

import (
	"context"
	"fmt"

	"loopx/aggregates"
	"loopx/events"
	"loopx/workers/host"
)

// prepare makes sure that a turn can run here, before anything is reserved. It returns the goal as
// that leaves it, or what another goal has left in the directory.
func (s *Session) prepare(g *aggregates.Goal, runner events.Runner, purpose events.Purpose) (_ *aggregates.Goal, occupied *aggregates.Assessment, err error) {
	if err := s.preflight(s.ctx, g, runner, purpose); err != nil || s.held == nil {
		return g, nil, err
	}
	if occupied, err := s.moveIn(s.ctx, s.held, g); err != nil || occupied != nil || purpose == events.CheckTodo {
		return g, occupied, err
	}
	g, err = s.shelve(s.ctx, s.held, g)
	return g, nil, err
}

// hostConfig is for checking a host outside any turn.
func (n *Node) hostConfig(g *aggregates.Goal, runner events.Runner) host.Config {
	config := n.Machine.HostConfig(g.ID, runner, g.Settings.Env)
	config.Progress = func(step host.Step) { n.OnStep("", step) }
	return config
}

// preflight refuses a missing validator, key or host program.
func (n *Node) preflight(ctx context.Context, g *aggregates.Goal, runner events.Runner, purpose events.Purpose) error {
	if err := g.CheckRunnable(runner, purpose); err != nil {
		return err
	}
	config := n.hostConfig(g, runner)
	// --setup may install the programs, and only a checkout would show that.
	canTell := g.Settings.Setup == "" && config.Dir != ""
	if err := findPrograms(runner.Validator.Command, config.Dir, config.Env); canTell && err != nil {
		return fmt.Errorf("the validator `%s` is missing (%w); to choose another: %s --validate CMD", runner.Validator.Command, err, g.Command("goal set"))
	}
	if purpose.IsCheck() || !canTell && runner.Host.Kind == events.HostGeneric {
		return nil
	}
	_, err := n.readyAdapter(ctx, config)
	return err
}

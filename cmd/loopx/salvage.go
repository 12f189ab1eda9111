package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"loopx/bus"
	"loopx/cmd/loopx/operator"
	"loopx/replay"
	"loopx/workers"
	"loopx/workers/workspace"
)

type salvageCommand struct {
	services
	config string
}

func newSalvage(s services) *cobra.Command {
	c := &salvageCommand{services: s}
	cmd := &cobra.Command{
		Use:   "salvage",
		Short: "Save what can be saved of a damaged store, and say what is lost",
		Long: `Read every record of the bus's store, mend what can be mended, and say what each goal has lost.
The damaged files are kept as they were. Whole goals go on, and a goal that has lost events is cancelled.
It changes nothing in a store that is whole, and is safe to repeat.`,
		Example: "  loopx salvage\n  loopx salvage --config fleet/only-node.conf",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.config, "config", "", "the `file` of a fleet's node, which must be stopped")
	return cmd
}

func newSalvager(home string) *replay.Salvager {
	return &replay.Salvager{
		Verification: replay.Verification{ParentOf: workspace.PackParent}, Home: home, Actor: person(),
		Rescue: operator.Rescuer{Home: home}.Patch, Goals: []replay.Remains{},
	}
}

func (c *salvageCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	machine, err := newMachine(c.conn.creds)
	if err != nil {
		return err
	}
	salvager := newSalvager(machine.Home)
	loss, err := c.salvage(ctx, c.conn.options(machine), salvager.Settle)
	if err != nil {
		return err
	}
	result := replay.Salvaged{Loss: loss, Goals: salvager.Goals}
	if c.config == "" { // A node is not running yet, and its fleet will see to them.
		if err := endCancelled(ctx, c.conn, result.Goals); err != nil {
			return err
		}
	}
	return c.out.print(result, func() { c.out.Salvaged(result) })
}

func (c *salvageCommand) salvage(ctx context.Context, options bus.Options, settle bus.Settler) (bus.Loss, error) {
	switch {
	case c.config != "":
		return bus.SalvageNode(ctx, c.config, options.Home, settle)
	case options.Server != "":
		return bus.SalvageExternal(ctx, options, settle)
	default:
		return bus.SalvageHome(ctx, options.Home, settle)
	}
}

// endCancelled ends the turns that a loss has left open.
func endCancelled(ctx context.Context, conn *connection, goals []replay.Remains) error {
	for _, goal := range goals {
		if goal.State == "" {
			continue
		}
		if err := conn.open(ctx); err != nil {
			return err
		}
		if err := endTurns(ctx, conn.node, goal.GoalID); err != nil {
			conn.out.warn("goal " + goal.GoalID + " still has a cancelled turn: " + err.Error())
		}
	}
	return nil
}

func endTurns(ctx context.Context, node *workers.Node, goalID string) error {
	head, err := node.Store.Load(ctx, goalID)
	if err != nil || len(head.Turns) == 0 {
		return err
	}
	session, err := workers.Open(ctx, node, head)
	if err != nil {
		return err
	}
	_, err = session.AwaitCancelled()
	return errors.Join(err, session.Close())
}

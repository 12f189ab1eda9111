package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"loopx/bus"
	"loopx/events"
)

func checkRecordName(kind, name string) error {
	if !events.ValidID(name) {
		return usagef("%.80q cannot be a %s name: use up to 64 letters, digits, - and _", name, kind)
	}
	return nil
}

// recordRemove is the `remove NAME` of a group of commands that keeps its names in a bucket.
type recordRemove struct {
	services
	bucket      bus.Bucket
	kind, group string
}

func (c recordRemove) command(short, exampleName string) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             short,
		Example:           "  " + c.group + " remove " + exampleName,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: c.complete.fromBucket(c.bucket),
		RunE:              c.run,
	}
}

func (c recordRemove) run(cmd *cobra.Command, args []string) error {
	name := args[0]
	if err := checkRecordName(c.kind, name); err != nil {
		return err
	}
	if err := c.conn.open(cmd.Context()); err != nil {
		return err
	}
	err := c.conn.bus.DeleteRecord(cmd.Context(), c.bucket, name, 0)
	if errors.Is(err, bus.ErrNoRecord) {
		return fmt.Errorf("no %s is named %s: `%s list` shows them", c.kind, name, c.group)
	}
	if err != nil {
		return err
	}
	result := struct {
		Removed string `json:"removed"`
	}{name}
	return c.out.print(result, func() { c.out.Linef("Removed %s.", name) })
}

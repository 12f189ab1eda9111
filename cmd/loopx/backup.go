package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"loopx/cmd/loopx/backup"
	"loopx/replay"
)

// ownHome returns the home, unless the command line names another bus than the one in it.
func ownHome(conn *connection) (string, error) {
	if conn.address() != "" {
		return "", usagef("this covers the bus in LOOPX_HOME, so leave out --server and LOOPX_SERVER; " +
			"`loopx audit export` and `import` work with any bus")
	}
	return homeDir()
}

type backupCommand struct {
	services
	file string
}

func newBackup(s services) *cobra.Command {
	c := &backupCommand{services: s}
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Write the whole home to one file, while it runs",
		Long: `Write every goal, with its trees, transcripts, webhooks and cursors, to one file that only you can read.
Runs and roles go on meanwhile. Your projects' own directories are not in it.`,
		Example: "  loopx backup --output ~/loopx.tar.gz",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().StringVarP(&c.file, "output", "o", "", "the `file` to write")
	required(cmd, "output")
	return cmd
}

func (c *backupCommand) run(cmd *cobra.Command, _ []string) error {
	home, err := ownHome(c.conn)
	if err != nil {
		return err
	}
	written, err := backup.Write(cmd.Context(), home, c.file)
	if err != nil {
		return err
	}
	return c.out.print(written, func() {
		c.out.Linef("Wrote %s to %s (%s), with the log up to sequence %d.",
			home, written.File, humanize.Bytes(uint64(written.Bytes)), written.Sequence)
		c.out.Linef("It holds your projects' files and your webhooks' secrets, so keep it private.")
	})
}

type restoreCommand struct {
	services
	file    string
	replace bool
}

func newRestore(s services) *cobra.Command {
	c := &restoreCommand{services: s}
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Make the home what a backup says",
		Long: `Put a backup's goals in LOOPX_HOME. What they replace is kept, and nothing changes unless the file is whole.
A goal that this machine has seen get further than the backup is named, and paused.`,
		Example: "  loopx restore --file ~/loopx.tar.gz\n  loopx restore --file ~/loopx.tar.gz --replace",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.file, "file", "", "the backup")
	cmd.Flags().BoolVar(&c.replace, "replace", false, "set aside the store and the trees that the home has")
	required(cmd, "file")
	return cmd
}

func (c *restoreCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	home, err := ownHome(c.conn)
	if err != nil {
		return err
	}
	if backup.Occupied(home) && !c.replace {
		return fmt.Errorf("%s already has a store or trees: give --replace to set them aside, or name a new LOOPX_HOME", home)
	}
	salvager := newSalvager(home)
	salvager.Restoring = true
	manifest, loss, err := backup.Restore(ctx, home, c.file, salvager.Settle)
	if err != nil {
		return err
	}
	result := struct {
		backup.Manifest
		replay.Salvaged
	}{manifest, replay.Salvaged{Loss: loss, Goals: salvager.Goals}}
	if err := endCancelled(ctx, c.conn, result.Goals); err != nil {
		return err
	}
	return c.out.print(result, func() { c.out.Restored(manifest.Made, result.Salvaged) })
}

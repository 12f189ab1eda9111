package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/replay"
	"loopx/workers/workspace"
)

func (a *app) auditExport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", Short: "Write a goal's events and evidence to one file",
		Long: `Write a goal's events, envelopes, diffs and outputs to one tar file that only you can read. An isolated goal's
file also holds the trees that it needs to go on. Anyone can check it with verify --file, and import restores it.`,
		Example: "  loopx audit export --output goal.tar\n  loopx audit export --goal-id g --output goal.tar --with-trees",
	}
	output := cmd.Flags().StringP("output", "o", "", "the `file` to write")
	withTrees := cmd.Flags().Bool("with-trees", false, "add the project's files as each verdict saw them, so that recheck works elsewhere")
	required(cmd, "output")
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		exported, err := replay.Export(ctx, a.Store.Bus, head, *output, replay.ExportOptions{
			WithTrees: *withTrees, ParentOf: workspace.PackParent, Progress: a.err.Counter("writing events"),
			Copy: func(ctx context.Context, snapshots []replay.Snapshot, blobs replay.Blobs) (replay.Copies, error) {
				return a.CopySnapshots(ctx, head.Goal, snapshots, blobs)
			},
		})
		if err != nil {
			return err
		}
		return a.print(exported, func() {
			a.out.Linef("%s: wrote version %d to %s (%s)", a.out.In(render.Strong, head.ID), exported.Version, exported.File, humanize.Bytes(uint64(exported.Bytes)))
			a.out.Linef("%s %s", a.out.In(render.Faint, "head:"), exported.Head)
			a.out.Linef("Keep that hash apart from the file: with it, `verify --head` shows a cut tail.")
			if a.out.Warnings(exported.Warnings); !exported.Sound() {
				a.out.Warnings([]string{"the goal does not verify, so importing this file takes --keep-faults"})
				a.out.Faults(exported.Report)
			}
		})
	})
}

func (a *app) auditImport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import", Short: "Verify an export and restore it, whole, to this bus", Args: cobra.NoArgs,
		Long: `Verify an export and restore it to this bus. It starts no work, and is safe to repeat: an import that was
interrupted shows no goal, and goes on where it stopped.`,
		Example: "  loopx audit import --file goal.tar\n  loopx audit import --file goal.tar --server tls://bus:4222 --creds operator.creds",
	}
	file, verification := cmd.Flags().String("file", "", "the export"), headFlag(cmd)
	keepFaults := cmd.Flags().Bool("keep-faults", false, "restore a goal whose chain is whole, although it broke rules or lost blobs")
	required(cmd, "file")
	cmd.RunE = a.connected(func(cmd *cobra.Command, _ []string) (err error) {
		options := replay.ImportOptions{Actor: a.Actor, KeepFaults: *keepFaults, Progress: a.err.Counter("restoring events")}
		if options.Verification, err = verification(); err != nil {
			return err
		}
		return withArchive(*file, func(archive *replay.Archive) error {
			imported, err := replay.Import(cmd.Context(), a.Store, archive, options)
			if err != nil {
				return err
			}
			head, err := a.Store.Load(cmd.Context(), imported.GoalID)
			if err != nil {
				return err
			}
			return a.print(imported, func() { a.showImported(imported, head) })
		})
	})
	return cmd
}

func (a *app) showImported(imported replay.Imported, head *store.Head) {
	goal := a.out.In(render.Strong, head.ID)
	switch {
	case !imported.Changed:
		a.out.Linef("%s: this bus has all %d events of the file already, so nothing was changed", goal, imported.Version)
		return
	case imported.Added == 0:
		a.out.Linef("%s: this bus had the file's events, and now has the rest of it", goal)
	default:
		a.out.Linef("%s: restored up to version %d, and started nothing", goal, imported.Version)
	}
	a.out.Faults(imported.Report)
	if head.Finished() {
		return
	}
	a.out.Linef("Running it runs the commands that it came with: `%s` shows them under settings.", head.Command("status --format json"))
	switch runner := head.Settings.Runner; {
	case head.Settings.Isolated:
		a.out.Next(head.Command("run") + "  # or, for a fleet: " + head.Command("goal start"))
	case runner.Place != a.Machine.Place(runner.Project):
		a.out.Next(head.Command("goal set") + " --project DIR  # it works in place, so bring its directory here first")
	default:
		a.out.Next(head.Command("run"))
	}
}

package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/cmd/loopx/operator"
	"loopx/cmd/loopx/render"
	"loopx/projections/words"
	"loopx/replay"
	"loopx/workers/workspace"
)

type auditExport struct {
	services
	file      string
	withTrees bool
}

func newAuditExport(s services) *cobra.Command {
	c := &auditExport{services: s}
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write a goal's events and evidence to one file",
		Long: "Write a goal's events, envelopes, diffs and outputs to one tar file that only you can read. " +
			`An isolated goal's
file also holds the trees that it needs to go on. Anyone can check it with verify --file, and import restores it.`,
		Example: `  loopx audit export --output goal.tar
  loopx audit export --goal-id g --output goal.tar --with-trees`,
	}
	cmd.Flags().StringVarP(&c.file, "output", "o", "", "the `file` to write")
	cmd.Flags().BoolVar(&c.withTrees, "with-trees", false,
		"add the project's files as each verdict saw them, so that recheck works elsewhere")
	required(cmd, "output")
	return s.selector.onGoal(cmd, c.run)
}

func (c *auditExport) run(ctx context.Context, head *store.Head) error {
	var warnings []string
	warn := func(text string) { warnings = append(warnings, text) }
	machine := c.conn.machine
	exporter := operator.Exporter{
		Home: machine.Home, GoalID: head.ID, Secrets: machine.KnownSecrets(head.Settings.Runner), Warn: warn,
	}
	options := replay.ExportOptions{
		Copy:      exporter.Copy,
		WithTrees: c.withTrees,
		ParentOf:  workspace.PackParent,
		Progress:  c.out.stderr.Counter("writing events"),
	}
	exported, err := replay.Export(ctx, c.conn.bus, head, c.file, options)
	if err != nil {
		return err
	}
	exported.Warnings = append(exported.Warnings, warnings...)
	return c.out.print(exported, func() {
		c.out.Linef("%s: wrote version %d to %s (%s)",
			c.out.In(render.Strong, head.ID), exported.Version, exported.File, humanize.Bytes(uint64(exported.Bytes)))
		c.out.Linef("%s %s", c.out.In(render.Faint, "head:"), exported.Head)
		c.out.Linef("Keep that hash apart from the file: with it, `verify --head` shows a cut tail.")
		c.out.Warnings(exported.Warnings)
		if !exported.Sound() {
			c.out.Warnings([]string{"the goal does not verify, so importing this file takes --keep-faults"})
			c.out.Faults(exported.Report)
		}
	})
}

type auditImport struct {
	services
	file       string
	keepFaults bool
}

func newAuditImport(s services) *cobra.Command {
	c := &auditImport{services: s}
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Verify an export and restore it, whole, to this bus",
		Long: `Verify an export and restore it to this bus. It starts no work, and is safe to repeat: an import that was
interrupted shows no goal, and goes on where it stopped.`,
		Example: `  loopx audit import --file goal.tar
  loopx audit import --file goal.tar --server tls://bus:4222 --creds operator.creds`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	cmd.Flags().StringVar(&c.file, "file", "", "the export")
	headFlag(cmd)
	cmd.Flags().BoolVar(&c.keepFaults, "keep-faults", false,
		"restore a goal whose chain is whole, although it broke rules or lost blobs")
	required(cmd, "file")
	return cmd
}

func (c *auditImport) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	if err := c.conn.open(ctx); err != nil {
		return err
	}
	verification, err := readVerification(cmd)
	if err != nil {
		return err
	}
	archive, file, err := replay.Open(c.file)
	if err != nil {
		return err
	}
	defer file.Close()
	imported, err := replay.Import(ctx, c.conn.store, archive, replay.ImportOptions{
		Verification: verification,
		Actor:        c.conn.goals.Actor,
		KeepFaults:   c.keepFaults,
		Progress:     c.out.stderr.Counter("restoring events"),
	})
	if err != nil {
		return err
	}
	head, err := c.conn.store.Load(ctx, imported.GoalID)
	if err != nil {
		return err
	}
	return c.out.print(imported, func() { c.show(imported, head) })
}

func (c *auditImport) show(imported replay.Imported, head *store.Head) {
	goal := c.out.In(render.Strong, head.ID)
	switch {
	case !imported.Changed:
		c.out.Linef("%s: this bus has all %d events of the file already, so nothing was changed",
			goal, imported.Version)
		return
	case imported.Added == 0:
		c.out.Linef("%s: this bus had the file's events, and now has the rest of it", goal)
	default:
		c.out.Linef("%s: restored up to version %d, and started nothing", goal, imported.Version)
	}
	c.out.Faults(imported.Report)
	if head.Finished() {
		return
	}
	c.out.Linef("Running it runs the commands that it came with: `%s` shows them under settings.",
		words.Command(head.ID, "status --format json"))
	runner := head.Settings.Runner
	switch {
	case head.Settings.Isolated:
		c.out.Next(words.Command(head.ID, "run") + "  # or, for a fleet: " + words.Command(head.ID, "goal start"))
	case !c.conn.machine.Owns(runner):
		c.out.Next(words.Command(head.ID, "goal set") +
			" --project DIR  # it works on a directory, so bring that here first")
	default:
		c.out.Next(words.Command(head.ID, "run"))
	}
}

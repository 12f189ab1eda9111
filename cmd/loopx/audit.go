package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loopx/aggregates/store"
	"loopx/projections"
	"loopx/replay"
	"loopx/workers/workspace"
)

func newAudit(s services) *cobra.Command {
	return group("audit", "Verify, export, import and recheck a goal's record",
		newAuditVerify(s), newAuditExport(s), newAuditImport(s), newAuditRecheck(s), newAuditPurge(s),
		newAuditRebuild(s))
}

// digestStart reads a SHA-256 in hex, or at least so many of its first digits.
func digestStart(what, text string, atLeast int) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if len(text) < atLeast || len(text) > 64 || strings.Trim(text, "0123456789abcdef") != "" {
		return "", usagef("%s must be %d to 64 hex digits, not %.80q", what, atLeast, text)
	}
	return text, nil
}

// headFlag adds --head, which readVerification reads.
func headFlag(cmd *cobra.Command) {
	cmd.Flags().String("head", "", "a `HASH` that the log must reach, such as a commit's Loopx-Log-Hash")
	completeWith(cmd, "head", cobra.NoFileCompletions)
}

func readVerification(cmd *cobra.Command) (options replay.Verification, err error) {
	options.ParentOf = workspace.PackParent
	if cmd.Flags().Changed("head") {
		options.Head, err = digestStart("--head", flagText(cmd, "head"), 12)
	}
	return options, err
}

type auditVerify struct {
	services
	file string
}

func newAuditVerify(s services) *cobra.Command {
	c := &auditVerify{services: s}
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check a goal's hash chain, rules and blobs, on the bus or in an export",
		Long: "Check a goal's hash chain and blobs, and that each event keeps the invariants. " +
			"It names the first bad event.\n" +
			"Events cut off the end leave a whole chain: only --head, with a hash that was kept elsewhere, shows that.",
		Example: `  loopx audit verify
  loopx audit verify --file goal.tar --head "$(git log -1 --format='%(trailers:key=Loopx-Log-Hash,valueonly)' ` +
			`loopx/g)"`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	s.selector.goalFlag(cmd, "the goal (default: this directory's)")
	cmd.Flags().StringVar(&c.file, "file", "", "an export to check instead, which needs no bus")
	headFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("goal-id", "file")
	return cmd
}

func (c *auditVerify) run(cmd *cobra.Command, _ []string) error {
	options, err := readVerification(cmd)
	if err != nil {
		return err
	}
	verify := c.onBus
	if cmd.Flags().Changed("file") {
		verify = c.inFile
	}
	report, err := verify(cmd, options)
	if err != nil {
		return err
	}
	return c.out.conclude(report.Sound(), exitFailed, report, func() { c.out.Report(report) })
}

func (c *auditVerify) inFile(cmd *cobra.Command, options replay.Verification) (replay.Report, error) {
	archive, file, err := replay.Open(c.file)
	if err != nil {
		return replay.Report{}, err
	}
	defer file.Close()
	return archive.Verify(cmd.Context(), options)
}

func (c *auditVerify) onBus(cmd *cobra.Command, options replay.Verification) (replay.Report, error) {
	goalID, err := c.selector.connect(cmd)
	if err != nil {
		return replay.Report{}, err
	}
	// A goal that is named is not loaded, since that may read the whole log a second time.
	if goalID == "" {
		head, err := c.selector.goal(cmd, nil)
		if err != nil {
			return replay.Report{}, err
		}
		goalID = head.ID
	}
	return replay.Verify(cmd.Context(), c.conn.bus, goalID, options)
}

type auditPurge struct {
	services
	reason string
	force  bool
}

func newAuditPurge(s services) *cobra.Command {
	c := &auditPurge{services: s}
	cmd := &cobra.Command{
		Use:   "purge DIGEST",
		Short: "Erase a blob that holds a secret, and record that in the log",
		Long: "Erase an envelope, a diff, an output or a tree from the bus. " +
			"Every goal that names it gets a BlobPurged event\n" +
			"first, so that verify reports it as purged. The start of the digest will do, if no other blob shares it.",
		Example:           `  loopx audit purge 3f9a1c07be52 --reason "the test printed a token"`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	cmd.Flags().StringVar(&c.reason, "reason", "", "why, for the log (do not quote the secret)")
	cmd.Flags().BoolVar(&c.force, "force", false, "erase it although an unfinished goal cannot go on without it")
	s.selector.goalFlag(cmd, "ignored: a blob belongs to every goal that names it")
	cobra.CheckErr(cmd.Flags().MarkHidden("goal-id"))
	return cmd
}

func (c *auditPurge) run(cmd *cobra.Command, args []string) error {
	if _, err := c.selector.connect(cmd); err != nil {
		return err
	}
	prefix, err := digestStart("the digest", args[0], 6)
	if err != nil {
		return err
	}
	options := replay.PurgeOptions{
		Actor: c.conn.goals.Actor, Reason: c.reason, Force: c.force, ParentOf: workspace.PackParent,
	}
	purged, err := replay.Purge(cmd.Context(), c.conn.store, prefix, options)
	if err != nil {
		return err
	}
	return c.out.print(purged, func() { c.out.Purged(purged) })
}

type auditRebuild struct{ services }

func newAuditRebuild(s services) *cobra.Command {
	return &cobra.Command{
		Use:   "rebuild",
		Short: "Delete the cached states and projections, and rebuild them from the log",
		Long: "Delete this machine's cached goal states and projections, and rebuild them from the log. " +
			"No answer changes.",
		Example: "  loopx audit rebuild",
		Args:    cobra.NoArgs,
		RunE:    auditRebuild{s}.run,
	}
}

func (c auditRebuild) run(cmd *cobra.Command, _ []string) error {
	if err := c.conn.open(cmd.Context()); err != nil {
		return err
	}
	if err := os.RemoveAll(store.CacheRoot(c.conn.machine.Home)); err != nil {
		return fmt.Errorf("delete the caches: %w", err)
	}
	c.out.stderr.Linef("Deleted the caches. Reading the log.")
	board := projections.NewBoard(c.conn.node.Observer)
	goals, err := board.Goals(cmd.Context(), c.out.stderr.Counter("rebuilding goals"))
	if err != nil {
		return err
	}
	board.Save()
	result := struct {
		Goals  int `json:"goals"`
		Events int `json:"events"`
	}{Goals: len(goals)}
	for _, goal := range goals {
		result.Events += int(goal.Version)
	}
	return c.out.print(result, func() {
		c.out.Linef("Rebuilt %s from %s.",
			english.Plural(result.Goals, "goal", ""), english.Plural(result.Events, "event", ""))
	})
}

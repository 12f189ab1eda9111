package main

import (
	"context"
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

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Verify, export, import and recheck a goal's record",
		a.auditVerify(), a.auditExport(), a.auditImport(), a.auditRecheck(), a.auditPurge(), a.auditRebuild())
}

// digestStart reads a SHA-256 in hex, or at least so many of its first digits.
func digestStart(what, text string, atLeast int) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if len(text) < atLeast || len(text) > 64 || strings.Trim(text, "0123456789abcdef") != "" {
		return "", usagef("%s must be %d to 64 hex digits, not %.80q", what, atLeast, text)
	}
	return text, nil
}

// headFlag adds --head, and returns what reads it.
func headFlag(cmd *cobra.Command) func() (replay.Verification, error) {
	head := cmd.Flags().String("head", "", "a `HASH` that the log must reach, such as a commit's Loopx-Log-Hash")
	completeWith(cmd, "head", cobra.NoFileCompletions)
	return func() (options replay.Verification, err error) {
		options.ParentOf = workspace.PackParent
		if cmd.Flags().Changed("head") {
			options.Head, err = digestStart("--head", *head, 12)
		}
		return options, err
	}
}

// withArchive opens an export for as long as use runs.
func withArchive(name string, use func(*replay.Archive) error) error {
	archive, file, err := replay.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(archive)
}

func (a *app) auditVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify", Short: "Check a goal's hash chain, rules and blobs, on the bus or in an export", Args: cobra.NoArgs,
		Long: `Check a goal's hash chain and blobs, and run each event past the rules again. It names the first bad event.
Events cut off the end leave a whole chain: only --head, with a hash that was kept elsewhere, shows that.`,
		Example: "  loopx audit verify\n  loopx audit verify --file goal.tar --head \"$(git log -1 --format='%(trailers:key=Loopx-Log-Hash,valueonly)' loopx/g)\"",
	}
	a.goalFlag(cmd, "the goal (default: this directory's)")
	file, verification := cmd.Flags().String("file", "", "an export to check instead, which needs no bus"), headFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("goal-id", "file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := verification()
		if err != nil {
			return err
		}
		conclude := func(report replay.Report, err error) error {
			if err != nil {
				return err
			}
			return a.conclude(report.Sound(), exitFailed, report, func() { a.out.Report(report) })
		}
		if cmd.Flags().Changed("file") {
			return withArchive(*file, func(archive *replay.Archive) error { return conclude(archive.Verify(cmd.Context(), options)) })
		}
		return a.connected(func(cmd *cobra.Command, _ []string) error {
			// A goal that is named is not loaded, since that may read the whole log a second time.
			if a.goalID == "" {
				head, err := a.goal(cmd, nil)
				if err != nil {
					return err
				}
				a.goalID = head.ID
			}
			return conclude(replay.Verify(cmd.Context(), a.Store.Bus, a.goalID, options))
		})(cmd, args)
	}
	return cmd
}

func (a *app) auditPurge() *cobra.Command {
	cmd := &cobra.Command{
		Use: "purge DIGEST", Short: "Erase a blob that holds a secret, and record that in the log", Args: cobra.ExactArgs(1),
		Long: `Erase an envelope, a diff, an output or a tree from the bus. Every goal that names it gets a BlobPurged event
first, so that verify reports it as purged. The start of the digest will do, if no other blob shares it.`,
		Example: `  loopx audit purge 3f9a1c07be52 --reason "the test printed a token"`, ValidArgsFunction: cobra.NoFileCompletions,
	}
	options := replay.PurgeOptions{ParentOf: workspace.PackParent}
	cmd.Flags().StringVar(&options.Reason, "reason", "", "why, for the log (do not quote the secret)")
	cmd.Flags().BoolVar(&options.Force, "force", false, "erase it although an unfinished goal cannot go on without it")
	a.goalFlag(cmd, "ignored: a blob belongs to every goal that names it")
	cobra.CheckErr(cmd.Flags().MarkHidden("goal-id"))
	cmd.RunE = a.connected(func(cmd *cobra.Command, args []string) error {
		prefix, err := digestStart("the digest", args[0], 6)
		if err != nil {
			return err
		}
		options.Actor = a.Actor
		purged, err := replay.Purge(cmd.Context(), a.Store, prefix, options)
		if err != nil {
			return err
		}
		return a.print(purged, func() { a.out.Purged(purged) })
	})
	return cmd
}

func (a *app) auditRebuild() *cobra.Command {
	return &cobra.Command{
		Use: "rebuild", Short: "Delete the cached states and projections, and rebuild them from the log", Args: cobra.NoArgs,
		Long:    "Delete this machine's cached goal states and projections, and rebuild them from the log. No answer changes.",
		Example: "  loopx audit rebuild",
		RunE:    a.connected(func(cmd *cobra.Command, _ []string) error { return a.rebuild(cmd.Context()) }),
	}
}

func (a *app) rebuild(ctx context.Context) error {
	if err := os.RemoveAll(store.CacheRoot(a.Machine.Home)); err != nil {
		return fmt.Errorf("delete the caches: %w", err)
	}
	a.err.Linef("Deleted the caches. Reading the log.")
	board := projections.NewBoard(a.Store)
	goals, err := board.Goals(ctx, a.err.Counter("rebuilding goals"))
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
	return a.print(result, func() {
		a.out.Linef("Rebuilt %s from %s.", english.Plural(result.Goals, "goal", ""), english.Plural(result.Events, "event", ""))
	})
}

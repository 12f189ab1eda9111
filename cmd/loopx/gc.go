package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"loopx/aggregates"
	"loopx/projections"
	"loopx/workers"
)

func (a *app) gcCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "gc", Short: "Free the snapshots and transcripts of finished goals", Args: cobra.NoArgs,
		Long: `Say what the finished goals on this machine still hold, and free it if you agree.
Their logs, turn diffs and verdicts stay. Undo, goal diff, goal pull and recheck need the snapshots.`,
		Example: "  loopx gc\n  loopx gc --yes",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "free it without asking")
	cmd.RunE = a.connected(func(cmd *cobra.Command, _ []string) error {
		board := projections.NewBoard(a.Store)
		garbage, err := a.Collect(cmd.Context(), board, false)
		if err != nil {
			return err
		}
		if !a.json() {
			a.showGarbage(garbage)
		}
		free := len(garbage) > 0 && (*yes || a.confirm(cmd.Context(), "Free these?"))
		if free {
			if garbage, err = a.Collect(cmd.Context(), board, true); err != nil {
				return err
			}
		}
		result := struct {
			Freed   bool              `json:"freed"`
			Garbage []workers.Garbage `json:"projects"`
		}{free, garbage}
		return a.print(result, func() {
			switch {
			case free:
				a.out.Linef("Freed.")
			case len(garbage) == 0:
				a.out.Linef("There is nothing to free.")
			default:
				a.out.Linef("Nothing was removed: `loopx gc --yes` frees these.")
			}
		})
	})
	return cmd
}

func (a *app) showGarbage(garbage []workers.Garbage) {
	for _, project := range garbage {
		a.out.Linef("%s (%s)", project.Project, aggregates.ListSome(project.Goals))
		a.out.Linef("  %s of snapshots, and %s in %s", humanize.Bytes(uint64(project.SnapshotBytes)),
			humanize.Bytes(uint64(project.TranscriptBytes)), english.Plural(len(project.Transcripts), "transcript", ""))
	}
	if len(garbage) > 0 {
		a.out.Linef("Without snapshots, these goals can no longer be undone, diffed as a whole, pulled or rechecked.")
	}
}

// confirm asks a person at a terminal. Anywhere else the answer is no.
func (a *app) confirm(ctx context.Context, question string) bool {
	if a.json() || !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	fmt.Fprintf(a.err, "%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		return false
	}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/forge"
	"loopx/cmd/loopx/pullrequest"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
	"loopx/projections/words"
)

type prCommand struct {
	services
	pulls                      pullFlags
	remote, base, title        string
	dryRun                     bool
	draft, watch, otherCommits bool
	interval, patience         time.Duration
	// until is when --for is up, if it was given.
	until time.Time
	// run drives the goal, and notifies.
	run runCommand
}

func newPR(s services) *cobra.Command {
	c := &prCommand{services: s, run: runCommand{services: s}}
	cmd := &cobra.Command{
		Use:   "pr",
		Short: "Push a goal's branch, and open or update its pull request",
		Long: `Push a goal's branch to GitHub or Gitea, and open or update its pull request. It is safe to repeat.
With --watch, failed CI runs, conflicts with the base and comments from people with write access become
todos. It drives them, pushes the mends and replies, until the pull request is merged (exit 0), or is closed
or needs a person or more budget (exit 3). It never merges or force-pushes.`,
		Example: "  loopx pr\n  loopx pr --watch --for 2h",
		Args:    cobra.NoArgs,
		RunE:    c.execute,
	}
	s.selector.goalFlag(cmd, usualGoal)
	c.pulls.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.remote, "remote", "", "the git remote's `name` (default: origin, or the only one)")
	flags.StringVar(&c.base, "base", "", "the `branch` to merge into (default: the one that the goal started from)")
	flags.StringVar(&c.title, "title", "", "the `text` of a new pull request's title (default: the objective)")
	flags.BoolVar(&c.dryRun, "dry-run", false, "show the title and the description, and push nothing")
	flags.BoolVar(&c.draft, "draft", false, "open it as a draft, as that of an unfinished goal is")
	flags.BoolVar(&c.otherCommits, "with-my-commits", false, "push your own commits too, if the base lacks them")
	flags.BoolVar(&c.watch, "watch", false, "mend what CI and reviewers find, until it is merged")
	flags.DurationVar(&c.interval, "interval", 30*time.Second,
		"with --watch, the `time` between two looks; it grows tenfold while nothing happens")
	flags.DurationVar(&c.patience, "for", 0, "with --watch, stop waiting for news after this `time` (default: never)")
	flags.StringVar(&c.run.request.Notify, "notify", "",
		"with --watch, a shell `line` to run when it stops, with the summary as JSON on stdin")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "watch")
	return cmd
}

func (c *prCommand) checkFlags(cmd *cobra.Command) error {
	for _, name := range []string{"interval", "for", "notify"} {
		if cmd.Flags().Changed(name) && !c.watch {
			return usagef("--%s is for --watch", name)
		}
	}
	if c.interval <= 0 || c.patience < 0 {
		return usagef("--interval and --for take a time above zero, such as 30s or 2h")
	}
	return aggregates.CheckShellLine("notify", c.run.request.Notify)
}

func (c *prCommand) execute(cmd *cobra.Command, args []string) error {
	ctx := forge.WithNotice(cmd.Context(), c.Note)
	started := time.Now()
	if c.patience > 0 {
		c.until = started.Add(c.patience)
	}
	if err := c.checkFlags(cmd); err != nil {
		return err
	}
	head, err := c.selector.goal(cmd, args)
	if err != nil {
		return err
	}
	publisher, err := c.publisher(ctx, head)
	if err != nil {
		return err
	}
	if c.dryRun {
		return c.preview(ctx, publisher)
	}
	lock, err := c.lock(head.ID)
	if err != nil {
		return err
	}
	defer lock.Close()

	if !c.watch {
		return c.report(ctx, head, started, publisher, publisher.Publish(ctx))
	}
	watcher := pullrequest.Watcher{Publisher: publisher, Interval: c.interval, Until: c.until}
	return c.report(ctx, head, started, publisher, watcher.Watch(ctx))
}

// publisher fills in what the flags leave out: as it was last time, or else as is usual.
func (c *prCommand) publisher(ctx context.Context, head *store.Head) (*pullrequest.Publisher, error) {
	machine := c.conn.machine
	runner, err := c.pulls.repository.runner(machine, head)
	if err != nil {
		return nil, err
	}
	if err := machine.CheckHere(head.ID, runner); err != nil {
		return nil, err
	}
	remote, err := pullrequest.FindRemote(ctx, runner.Project, cmp.Or(c.remote, head.Offer.Remote))
	if err != nil {
		return nil, err
	}
	branch := cmp.Or(c.pulls.options.Branch, head.Offer.Branch, "loopx/"+head.ID)
	c.pulls.options.Branch = branch
	for _, name := range []string{branch, cmp.Or(c.base, branch)} {
		if err := remote.CheckBranch(ctx, name); err != nil {
			return nil, usageError{err}
		}
	}
	client, err := c.reach(ctx, remote)
	if err != nil {
		return nil, err
	}
	remote.Env = client.GitEnv()
	return &pullrequest.Publisher{
		GoalID: head.ID, Runner: runner, Remote: remote, Forge: client, Branch: branch, Base: c.base, Draft: c.draft,
		Title: c.title, Goals: c.conn.goals, Command: c, Redact: machine.Redactor(head.ID, runner).Text,
	}, nil
}

func (c *prCommand) preview(ctx context.Context, publisher *pullrequest.Publisher) error {
	proposal, err := publisher.Preview(ctx)
	if err != nil {
		return err
	}
	result := struct {
		Title  string `json:"title"`
		Body   string `json:"body"`
		Branch string `json:"branch"`
	}{proposal.Title, proposal.Body, proposal.Branch}
	return c.out.print(result, func() {
		c.out.Linef("%s, from the branch %s", c.out.In(render.Strong, result.Title), result.Branch)
		c.out.Block("", result.Body)
	})
}

// reach returns the remote's forge. A watch waits for one that is down.
func (c *prCommand) reach(ctx context.Context, remote pullrequest.Remote) (forge.Forge, error) {
	for {
		client, err := forge.ForRemote(ctx, remote.URL, c.conn.machine.Getenv)
		if !c.watch || !forge.Temporary(err) || c.overdue() {
			return client, err
		}
		c.Note(fmt.Sprintf("Trying again in %s: %v", c.interval, err))
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(c.interval):
		}
	}
}

func (c *prCommand) overdue() bool { return !c.until.IsZero() && time.Now().After(c.until) }

// lock keeps two processes from posting the same reply.
func (c *prCommand) lock(goalID string) (*flock.Flock, error) {
	dir := filepath.Join(c.conn.machine.Home, "pr")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, goalID+".lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another `loopx pr` has goal %s, and pushes its work: stop that one first", goalID)
	}
	return lock, err
}

// prResult is the summary of a run, with the pull request. That is absent if none was opened.
type prResult struct {
	PullRequest pullrequest.Status `json:"pull_request,omitzero"`
	projections.RunSummary
}

const mergedEarly = "the pull request was merged without the goal's latest work: give --branch a new name to offer that"

// report says and notifies where the pull request stands, however the command stopped.
func (c *prCommand) report(
	ctx context.Context, before *store.Head, started time.Time, publisher *pullrequest.Publisher, failure error,
) error {
	status := publisher.Status
	stopped := ""
	switch {
	case failure != nil && ctx.Err() != nil && c.watch:
		stopped = "the watch was interrupted"
		failure = nil
	case errors.Is(failure, pullrequest.ErrMerging):
		stopped = failure.Error()
		failure = nil
	case failure != nil:
		stopped = publisher.Redact(words.ProblemOf(failure).Error)
	case status.State == forge.Closed:
		stopped = "the pull request was closed: reopen it on the forge, or give --branch a new name for a new one"
	case status.Unpushed && c.watch:
		c.out.warn(mergedEarly)
	case status.Unpushed:
		stopped = mergedEarly
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	summary, err := c.run.summarize(ctx, before)
	summary.Stopped = stopped
	if c.watch && summary.NextCommand == words.Command(before.ID, "run") {
		summary.NextCommand = watchCommand(before.ID) // a run would neither push nor reply
	}
	summary.Seconds = events.Seconds(time.Since(started).Round(time.Millisecond).Seconds())
	defer c.run.notify(ctx, summary)
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	needsPerson := c.watch && status.State != forge.Merged && summary.State != events.Done
	ok := stopped == "" && !needsPerson
	show := func() { c.show(status, summary, ok, before.Directory.Project != "") }
	return c.out.conclude(ok, exitStopped, prResult{status, summary}, show)
}

func watchCommand(goalID string) string { return words.Command(goalID, "pr --watch") }

func (c *prCommand) show(status pullrequest.Status, summary projections.RunSummary, ok, inDirectory bool) {
	if !ok && summary.State != events.Done {
		c.out.RunSummary(summary)
	} else if !ok {
		c.out.Block("", "Stopped: "+summary.Stopped)
	}
	switch {
	case status.Number == 0:
		c.out.Linef("No pull request was opened.")
	case status.State != forge.Open:
		c.out.Linef("%s is %s.", status.URL, status.State)
	case summary.State != events.Done:
		c.out.Linef("%s is open at %.12s. The goal is not finished.", status.URL, status.Commit)
	case status.Draft:
		c.out.Linef("%s is a draft at %.12s. The goal is done: mark it as ready there.", status.URL, status.Commit)
	default:
		c.out.Linef("%s is open at %.12s.", status.URL, status.Commit)
	}
	if status.State == forge.Merged && inDirectory {
		c.out.Linef("If its work lies uncommitted in your directory, `%s` makes way for `git pull`.",
			words.Command(summary.GoalID, "goal withdraw"))
	}
	again := watchCommand(summary.GoalID)
	if c.watch && !ok && status.State == forge.Open && summary.NextCommand != again {
		c.out.Linef("`%s` watches it again.", again)
	}
}

// Package pullrequest offers a goal's branch on a forge, and brings back what comes of it.
//
// Every write to the forge comes before its event, and can be found there again. So a process that
// dies between the two repeats nothing.
package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/forge"
	"loopx/cmd/loopx/operator"
	"loopx/events"
	"loopx/projections"
	"loopx/workers/workspace"
)

// Command is what the command line does for a Publisher.
type Command interface {
	// Pull writes the goal's branch.
	Pull(ctx context.Context, head *store.Head) (workspace.Pulled, error)
	// Drive returns once the goal is done, or cannot go on by itself.
	Drive(ctx context.Context, head *store.Head) error
	// Check runs a turn with no work step to its end.
	Check(ctx context.Context, head *store.Head, check aggregates.StartCheck) (*projections.Turn, error)
	// AllowCommits returns an error unless these commits, which the goal did not make, may be pushed.
	AllowCommits(ctx context.Context, commits []string) error
	// Note tells the person what is happening.
	Note(text string)
}

// Publisher keeps one goal's pull request in step with it.
type Publisher struct {
	GoalID string
	// Runner names the person's repository.
	Runner events.Runner
	Remote Remote
	Forge  forge.Forge
	Branch string
	// Base is chosen if it is empty. Once there is a pull request, it is that one's.
	Base  string
	Draft bool
	// Title is the objective if it is empty.
	Title string

	Goals   operator.Goals
	Command Command
	// Redact takes secrets out of a text.
	Redact func(string) string

	Status Status
	// tips holds the remote's commits of Base and Branch, as last seen.
	tips map[string]string
	// published is the goal as the forge last had it.
	published *state.Goal
}

// Status is where the pull request stands, and what this process has done to it.
type Status struct {
	events.PullRequestUpdated
	State forge.PullState `json:"state"`
	Draft bool            `json:"draft"`
	// Opened and Pushed say whether this process did so.
	Opened  bool `json:"opened"`
	Pushed  bool `json:"pushed"`
	Replies int  `json:"replies"`
	// Unpushed is set if it was merged or closed without the goal's latest work.
	Unpushed bool `json:"unpushed,omitempty"`
}

// ErrMerging says that nothing can be pushed until the goal has finished a merge.
var ErrMerging = errors.New("somebody else has pushed to the branch, and a todo has yet to merge their commits")

// Publish pushes the goal's work, opens or updates its pull request, and posts the replies that are due.
// It does nothing to a pull request that is merged or closed.
func (p *Publisher) Publish(ctx context.Context) error {
	head, pull, err := p.look(ctx)
	if err != nil || p.ended() {
		return err
	}
	return p.publish(ctx, head, pull)
}

func (p *Publisher) ended() bool {
	return p.Status.State == forge.Merged || p.Status.State == forge.Closed
}

func (p *Publisher) load(ctx context.Context) (*store.Head, error) {
	return p.Goals.Node.Store.Load(ctx, p.GoalID)
}

// look returns the goal and its pull request, which is nil if it has none.
func (p *Publisher) look(ctx context.Context) (*store.Head, *forge.Pull, error) {
	head, err := p.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	pull, err := p.find(ctx, head.Goal)
	if err != nil || pull == nil {
		return head, nil, err
	}
	if p.Base != "" && p.Base != pull.Base {
		p.Command.Note(fmt.Sprintf("%s has the base %s, not %s. The forge can change that.", pull.URL, pull.Base, p.Base))
	}
	p.see(*pull)
	return head, pull, p.noteUnpushed(ctx, head)
}

func (p *Publisher) see(pull forge.Pull) {
	p.Base = pull.Base
	p.Status.PullRequest = events.PullRequest{
		URL: pull.URL, Number: pull.Number, Remote: p.Remote.Name, Branch: p.Branch, Base: pull.Base,
	}
	p.Status.Commit = pull.Commit
	p.Status.State = pull.State
	p.Status.Draft = pull.Draft
}

func (p *Publisher) find(ctx context.Context, g *state.Goal) (*forge.Pull, error) {
	known, err := p.recorded(ctx, g)
	if err != nil || known != nil && known.State != forge.Closed {
		return known, err
	}
	newest, err := p.Forge.FindPull(ctx, p.Branch)
	switch {
	case err != nil:
		return nil, err
	case newest == nil:
		return known, nil
	case newest.State == forge.Open || known != nil || describes(newest.Body, g):
		return newest, nil
	default:
		const used = "the branch %s has had the pull request %s, which is %s: give --branch another name"
		return nil, fmt.Errorf(used, p.Branch, newest.URL, newest.State)
	}
}

// recorded returns the pull request that the log has for this branch, or nil.
func (p *Publisher) recorded(ctx context.Context, g *state.Goal) (*forge.Pull, error) {
	offer := g.Offer
	if !offer.Exists() || offer.Remote != p.Remote.Name {
		return nil, nil
	}
	pull, err := p.Forge.Pull(ctx, offer.Number)
	switch {
	case err != nil:
		return nil, err
	case pull.URL != offer.URL && !describes(pull.Body, g):
		return nil, nil // the remote now leads to another repository
	case offer.Branch == p.Branch:
		return &pull, nil
	case pull.State == forge.Open:
		const open = "goal %s has the open pull request %s from the branch %s: close it first, or leave out --branch"
		return nil, fmt.Errorf(open, g.ID, pull.URL, offer.Branch)
	default:
		return nil, nil
	}
}

func (p *Publisher) publish(ctx context.Context, head *store.Head, pull *forge.Pull) error {
	if err := p.fetch(ctx, head.Goal); err != nil {
		return err
	}
	if p.published != nil && head.Version == p.published.Version && p.tips[p.Branch] == head.Offer.Commit {
		return nil
	}
	head, tip, err := p.commit(ctx, head, pull)
	if err != nil {
		return err
	}
	if err := p.push(ctx, tip); err != nil {
		return err
	}
	text, err := p.writerOf(ctx, head)
	if err != nil {
		return err
	}
	if err := p.describe(ctx, pull, text); err != nil {
		return err
	}
	p.Status.Commit = tip
	if _, err := p.Goals.Do(ctx, p.GoalID, aggregates.RecordPush(p.Status.PullRequestUpdated)); err != nil {
		return err
	}
	if err := p.answer(ctx, text, tip); err != nil {
		return err
	}
	// Later events, even this function's own, are looked at next time: a fleet may have landed a turn among them.
	p.published = head.Goal
	return nil
}

// fetch finds where the base and the branch are on the remote.
func (p *Publisher) fetch(ctx context.Context, g *state.Goal) (err error) {
	if p.Base == "" {
		p.Base, err = p.usualBase(ctx, g)
		if err != nil {
			return err
		}
	}
	if p.Base == p.Branch {
		return fmt.Errorf("the branch %s is the base too, and loopx never pushes to a base: give another --branch", p.Base)
	}
	p.tips, err = p.Remote.fetch(ctx, p.Base, p.Branch)
	if err == nil && p.tips[p.Base] == "" {
		return fmt.Errorf("%s has no branch %s: push it first, or give another --base", p.Remote.Name, p.Base)
	}
	return err
}

// usualBase is the forge's default branch, unless only the person's own branch there has the goal's starting point.
func (p *Publisher) usualBase(ctx context.Context, g *state.Goal) (string, error) {
	usual, err := p.Forge.DefaultBranch(ctx)
	if err != nil {
		return "", err
	}
	current, err := p.Remote.git(ctx, "branch", "--show-current")
	if err != nil || current == "" || current == usual || current == p.Branch {
		return usual, err
	}
	tips, err := p.Remote.fetch(ctx, usual, current)
	if err != nil {
		return "", err
	}
	for _, branch := range []string{usual, current} {
		if tips[branch] == "" {
			continue
		}
		if started, err := p.Remote.includes(ctx, tips[branch], g.Commit); err != nil || started {
			return branch, err
		}
	}
	return usual, nil
}

// commit writes the branch, with what others have pushed to it, and returns its tip and the goal that it holds.
func (p *Publisher) commit(ctx context.Context, head *store.Head, pull *forge.Pull) (*store.Head, string, error) {
	if head.Offer.Branch == p.Branch {
		if err := p.resume(ctx, head.Offer.Commit); err != nil {
			return nil, "", err
		}
	}
	theirs := p.tips[p.Branch]
	tip, whole, err := p.pullOver(ctx, head, theirs)
	if err != nil || whole {
		return head, tip, err
	}
	if ours := head.Offer.Branch == p.Branch || pull != nil && describes(pull.Body, head.Goal); !ours {
		const foreign = "%s has a branch %s already, with commits that are not this goal's: give --branch another name"
		return nil, "", fmt.Errorf(foreign, p.Remote.Name, p.Branch)
	}
	head, err = p.join(ctx, head, theirs, "what was pushed to "+p.Branch)
	if err != nil {
		return nil, "", err
	}
	if aggregates.Merging(head.Goal) {
		return nil, "", ErrMerging
	}
	tip, whole, err = p.pullOver(ctx, head, theirs)
	if err == nil && !whole {
		err = fmt.Errorf("the branch %s still lacks %.12s from %s: merge that by hand", p.Branch, theirs, p.Remote.Name)
	}
	return head, tip, err
}

// resume makes sure that the branch goes on from the commit that was last pushed, here and on the remote.
// To merge a branch that was rewritten would bring back what somebody has taken out of it.
func (p *Publisher) resume(ctx context.Context, pushed string) error {
	theirs := p.tips[p.Branch]
	if theirs == "" {
		return nil
	}
	kept, err := p.Remote.includes(ctx, theirs, pushed)
	if err != nil {
		return err
	}
	if !kept {
		return fmt.Errorf("somebody has rewritten %s on %s, which no longer has %.12s, so loopx leaves it alone: "+
			"finish it by hand, or close the pull request and give --branch a new name", p.Branch, p.Remote.Name, pushed)
	}
	return p.Remote.restore(ctx, p.Branch, pushed)
}

// pullOver writes the branch, and reports whether its tip includes a commit.
func (p *Publisher) pullOver(ctx context.Context, head *store.Head, commit string) (tip string, whole bool, err error) {
	pulled, err := p.Command.Pull(ctx, head)
	if err != nil {
		return "", false, err
	}
	whole, err = p.Remote.includes(ctx, pulled.Head, commit)
	return pulled.Head, whole, err
}

// join merges a commit into the goal, or leaves it a todo to do so. One merge is under way at a time.
func (p *Publisher) join(ctx context.Context, head *store.Head, commit, what string) (*store.Head, error) {
	if aggregates.Merging(head.Goal) {
		return head, nil
	}
	p.Command.Note("Merging " + what + ".")
	if err := p.Remote.moveLarge(ctx, "fetch", commit); err != nil {
		return nil, err
	}
	sync, err := operator.Delivery{Node: p.Goals.Node}.Join(ctx, head, p.Runner, commit)
	if err != nil {
		return nil, fmt.Errorf("merge %s: %w", what, err)
	}
	head, err = p.load(ctx)
	if err != nil {
		return nil, err
	}
	turn, err := p.Command.Check(ctx, head, aggregates.StartCheck{Purpose: events.CheckSync, Sync: sync})
	if err != nil {
		return nil, err
	}
	if turn.Outcome != events.Accepted && turn.Outcome != events.Refused {
		return nil, fmt.Errorf("merge %s: %s ended as %s: %s", what, turn.TurnID, turn.Outcome, turn.Reason)
	}
	return p.load(ctx)
}

func (p *Publisher) push(ctx context.Context, tip string) error {
	if tip == p.tips[p.Branch] {
		return nil
	}
	landed, err := p.Remote.includes(ctx, p.tips[p.Base], tip)
	if err != nil {
		return err
	}
	if landed {
		return fmt.Errorf("%s has all of the goal's work already, so there is nothing to offer", p.Base)
	}
	others, err := p.Remote.others(ctx, p.GoalID, tip, p.tips[p.Base], p.tips[p.Branch])
	if err != nil {
		return err
	}
	if len(others) > 0 {
		if err := p.Command.AllowCommits(ctx, others); err != nil {
			return err
		}
	}
	if err := p.Remote.push(ctx, tip, p.Branch); err != nil {
		return err
	}
	p.tips[p.Branch] = tip
	p.Status.Pushed = true
	p.Command.Note(fmt.Sprintf("Pushed %.12s to %s.", tip, p.Branch))
	return nil
}

// reference returns an issue's number if it is this repository's, since Gitea does not close one by every address.
func (p *Publisher) reference(ctx context.Context, page string) (string, error) {
	number, _ := strconv.ParseInt(path.Base(page), 10, 64)
	if number <= 0 {
		return address(page), nil
	}
	issue, err := p.Forge.Issue(ctx, number)
	switch {
	case forge.Temporary(err):
		return "", err
	case strings.EqualFold(issue.URL, page):
		return fmt.Sprint("#", number), nil
	default:
		return address(page), nil
	}
}

// describe opens the pull request, or brings loopx's part of its description up to date.
func (p *Publisher) describe(ctx context.Context, pull *forge.Pull, text writer) error {
	if pull == nil {
		opened, err := p.Forge.OpenPull(ctx, p.proposal(text))
		if err != nil {
			return err
		}
		p.see(opened)
		p.Status.Opened = true
		p.Command.Note("Opened " + opened.URL)
		return nil
	}
	if sameDescription(pull.Body, text.description(pull.Body)) {
		return nil
	}
	// A person may have edited it during the check and the push.
	fresh, err := p.Forge.Pull(ctx, pull.Number)
	if err != nil {
		return err
	}
	return p.Forge.EditPull(ctx, pull.Number, text.description(fresh.Body))
}

// answer replies to the feedback whose todos are closed, unless the forge has that reply.
func (p *Publisher) answer(ctx context.Context, text writer, tip string) error {
	due := aggregates.Unanswered(text.goal)
	if len(due) == 0 || text.goal.Offer.Number != p.Status.Number {
		return nil
	}
	comments, err := p.Forge.Comments(ctx, p.Status.Number)
	if err != nil {
		return err
	}
	for _, feedback := range due {
		to := state.Find(comments, func(c *forge.Comment) bool { return c.ID == feedback.Key })
		if err := p.sayOnce(ctx, comments, to, replyMark(feedback), text.reply(feedback, to, tip)); err != nil {
			return err
		}
		if _, err := p.Goals.Do(ctx, p.GoalID, aggregates.RecordAnswer{Key: feedback.Key}); err != nil {
			return err
		}
	}
	return nil
}

// sayOnce posts a text under a mark, unless one of the comments has that mark.
func (p *Publisher) sayOnce(ctx context.Context, comments []forge.Comment, to *forge.Comment, mark, text string) error {
	if state.Find(comments, func(c *forge.Comment) bool { return strings.HasPrefix(c.Body, mark) }) != nil {
		return nil
	}
	if err := p.Forge.Reply(ctx, p.Status.Number, to, mark+"\n\n"+text); err != nil {
		return err
	}
	p.Status.Replies++
	p.Command.Note("Replied on " + cmp.Or(to, &forge.Comment{URL: p.Status.URL}).URL)
	return nil
}

// noteUnpushed finds out whether the goal's files have changed since the last push to a pull request that has ended.
func (p *Publisher) noteUnpushed(ctx context.Context, head *store.Head) error {
	if !p.ended() || !head.Offer.Exists() {
		return nil
	}
	for e, err := range p.Goals.Node.Store.Events(ctx, head, store.Mark{}) {
		if err != nil {
			return err
		}
		switch e.Data.(type) {
		case *events.HeadMoved, *events.TurnUndone:
			p.Status.Unpushed = true
		case *events.PullRequestUpdated:
			p.Status.Unpushed = false
		}
	}
	return nil
}

package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

const startMessage = "Record the uncommitted work that the goal started from"

// Pull writes the goal's branch in the project's repository. It builds the commits in the private store,
// copies them over and moves one ref.
func (r *Trees) Pull(ctx context.Context, branch Branch) (Pulled, error) {
	user, prefix, ok := repoAround(r.Project)
	if !ok {
		return Pulled{}, fmt.Errorf(
			"%s is not in a git repository: run `git init` there and pull again, or use `loopx goal diff`", r.Project)
	}
	format, err := user.git().Line(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return Pulled{}, err
	}
	if format != "sha1" {
		return Pulled{}, fmt.Errorf("pulling into a %s repository is not supported: use `loopx goal diff`", format)
	}
	lock, _, err := r.use(ctx)
	if err != nil {
		return Pulled{}, err
	}
	defer lock.Close()
	trees, err := r.branchTrees(ctx, branch)
	if err != nil {
		return Pulled{}, err
	}
	h := &history{committer: committer{store: r.store, user: user, prefix: prefix}, theirs: gitstore.Set{}}
	if err := h.build(ctx, branch, trees); err != nil {
		return Pulled{}, err
	}
	if h.head.IsZero() {
		return Pulled{}, errors.New("there is nothing to pull yet: the goal has no accepted turn")
	}
	return h.deliver(ctx, branch.Name)
}

// branchTrees returns the start's tree, then each commit's.
func (r *Trees) branchTrees(ctx context.Context, branch Branch) ([]gitstore.ID, error) {
	// A file that a snapshot could not store must not be committed as deleted.
	whole := &snapshots{store: r.store, keepOpaque: true}
	var last gitstore.ID
	load := func(tree events.Tree) (gitstore.ID, error) {
		if !tree.Snapshot {
			return r.load(ctx, tree)
		}
		id, err := gitstore.ParseID(tree.ID)
		if err != nil {
			return id, err
		}
		return whole.plain(id)
	}
	var trees []gitstore.ID
	for _, commit := range branch.all() {
		id, err := load(commit.Tree)
		if err != nil {
			return nil, err
		}
		if !commit.Undone.IsZero() {
			before, err := load(commit.Undone)
			if err != nil {
				return nil, err
			}
			undo, err := r.store.Diff(before, id)
			if err != nil {
				return nil, err
			}
			id, err = r.store.Apply(last, undo)
			if err != nil {
				return nil, err
			}
		}
		trees = append(trees, id)
		last = id
	}
	return trees, nil
}

// all returns the start as a commit, then the others.
func (b Branch) all() []Commit {
	start := Commit{Tree: b.Start, Theirs: true, Message: startMessage, Time: b.StartTime}
	return append([]Commit{start}, b.Commits...)
}

// history is a branch's commits as they are built.
type history struct {
	committer

	// theirs holds the objects that the user's repository has, or will be sent.
	theirs  gitstore.Set
	objects []gitstore.ID
	commits []gitstore.ID
	head    gitstore.ID
	// latest is the last of the user's commits that the goal has taken in. Its tree top supplies what lies outside
	// the project.
	latest string
	top    gitstore.ID
}

func (h *history) build(ctx context.Context, branch Branch, trees []gitstore.ID) error {
	parent, original, err := h.takeIn(ctx, branch.Parent)
	if err != nil {
		return err
	}
	h.head = parent
	if err := h.begin(ctx, original); err != nil {
		return err
	}
	for i, commit := range branch.all() {
		if err := h.add(ctx, commit, trees[i]); err != nil {
			return err
		}
	}
	return nil
}

// takeIn reads one of the user's commits, unless it is "".
func (h *history) takeIn(ctx context.Context, commit string) (id, project gitstore.ID, err error) {
	if commit == "" {
		return id, project, nil
	}
	if err := h.user.require(ctx, commit); err != nil {
		return id, project, err
	}
	h.latest = commit
	h.top, project, err = copyTrees(ctx, h.user.git(), h.store, commit, h.prefix)
	if err != nil {
		return id, project, err
	}
	// The trees are sent again if they are used: git may have stored them with older modes, under other ids.
	err = h.store.Walk(h.top, func(_ string, node gitstore.Node) (bool, error) {
		h.theirs[node.ID] = h.theirs[node.ID] || node.Mode != gitstore.Dir
		return true, nil
	})
	if err != nil {
		return id, project, err
	}
	id, err = gitstore.ParseID(commit)
	return id, project, err
}

// mergedChanges returns what the user changed from where a commit parted from since.
func (h *history) mergedChanges(ctx context.Context, since, commit string) ([]gitstore.Edit, error) {
	if commit == "" {
		return nil, nil
	}
	base, _, err := h.user.newCommits(ctx, since, commit)
	if errors.Is(err, ErrUpToDate) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return changesBetween(ctx, h.user.git(), h.store, base, commit, h.prefix)
}

func (h *history) add(ctx context.Context, commit Commit, raw gitstore.ID) error {
	since := h.latest
	merged, _, err := h.takeIn(ctx, commit.Merged)
	if err != nil {
		return err
	}
	changes, err := h.mergedChanges(ctx, since, commit.Merged)
	if err != nil {
		return err
	}
	before := h.committed
	if err := h.advance(ctx, commit, raw, changes); err != nil {
		return err
	}
	if h.committed == before && !commit.keptIfEmpty() {
		return nil
	}
	tree, err := h.within(h.top)
	if err != nil {
		return err
	}
	h.head, err = h.store.WriteCommit(tree, []gitstore.ID{h.head, merged}, commit.Time.Std(), commit.Message)
	if err != nil {
		return err
	}
	fresh, err := h.store.Reach(tree, h.theirs)
	h.commits = append(h.commits, h.head)
	h.objects = append(h.objects, h.head)
	h.objects = append(h.objects, fresh...)
	return err
}

// keptIfEmpty holds for a merge, and for any turn that a log of schema 1 can name: its branch may have been pulled.
func (c Commit) keptIfEmpty() bool {
	return c.Merged != "" || !c.Theirs && (c.Tree.Snapshot || c.Tree.Pack != "")
}

func (h *history) deliver(ctx context.Context, name string) (Pulled, error) {
	git := h.user.git()
	ref := "refs/heads/" + name
	pulled := Pulled{Branch: name, Head: h.head.String()}
	old, err := h.user.commit(ctx, ref)
	if err != nil || old == pulled.Head {
		return pulled, err
	}
	if err := h.store.Git().Send(ctx, git, h.objects); err != nil {
		return Pulled{}, err
	}
	if old != "" {
		base, err := git.Line(ctx, "merge-base", old, pulled.Head)
		switch {
		case err != nil && !gitstore.Refused(err):
			return Pulled{}, err
		case base == pulled.Head: // the user has built on it
			return Pulled{Branch: name, Head: old}, nil
		case base != old:
			return Pulled{}, fmt.Errorf("branch %[1]s has commits that the goal does not: "+
				"keep them with `git branch -m %[1]s NEW-NAME`, and pull again", name)
		}
	}
	where, err := git.Line(ctx, "for-each-ref", "--format=%(worktreepath)", ref)
	if err != nil {
		return Pulled{}, err
	}
	if where := strings.TrimSpace(where); where != "" {
		return Pulled{}, fmt.Errorf(
			"branch %s is checked out in %s: switch to another branch there, and pull again", name, where)
	}
	if _, err := git.Run(ctx, nil, "update-ref", "-m", "loopx goal pull", ref, pulled.Head, old); err != nil {
		return Pulled{}, err
	}
	had := slices.IndexFunc(h.commits, func(id gitstore.ID) bool { return id.String() == old })
	pulled.Added = len(h.commits) - 1 - had
	return pulled, nil
}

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
	h := &history{store: r.store, user: user, prefix: prefix, theirs: gitstore.Set{}}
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
	return append([]Commit{{Tree: b.Start, Message: startMessage, Time: b.StartTime}}, b.Commits...)
}

// history is a branch's commits as they are built.
type history struct {
	store  gitstore.Store
	user   userRepo
	prefix string

	// theirs holds the objects that the user's repository has, or will be sent.
	theirs  gitstore.Set
	objects []gitstore.ID
	commits []gitstore.ID
	head    gitstore.ID
	// top supplies what lies outside the project: the latest of the user's commits that the goal has taken in.
	top gitstore.ID
}

func (h *history) build(ctx context.Context, branch Branch, trees []gitstore.ID) error {
	parent, original, err := h.takeIn(ctx, branch.Parent)
	if err != nil {
		return err
	}
	h.head = parent
	c, err := newCommitter(ctx, h.store, h.user, h.prefix, original)
	if err != nil {
		return err
	}
	for i, commit := range branch.all() {
		if err := c.advance(ctx, trees[i], i == 0); err != nil {
			return err
		}
		if i > 0 || c.committed != original {
			if err := h.add(ctx, c, commit); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeIn reads one of the user's commits, unless it is "".
func (h *history) takeIn(ctx context.Context, commit string) (id, project gitstore.ID, err error) {
	if commit == "" {
		return id, project, nil
	}
	if h.top, project, err = h.user.copyTrees(ctx, h.store, commit, h.prefix); err != nil {
		return id, project, err
	}
	// The trees are sent again if they are used: git may have stored them with older modes, under other ids.
	err = h.store.Walk(h.top, func(_ string, node gitstore.Node) (bool, error) {
		h.theirs[node.ID] = h.theirs[node.ID] || node.Mode != gitstore.Dir
		return true, nil
	})
	if err == nil {
		id, err = gitstore.ParseID(commit)
	}
	return id, project, err
}

func (h *history) add(ctx context.Context, c *committer, commit Commit) error {
	merged, _, err := h.takeIn(ctx, commit.Merged)
	if err != nil {
		return err
	}
	tree, err := c.within(h.top)
	if err == nil {
		tree, err = h.store.Root(tree)
	}
	if err != nil {
		return err
	}
	if h.head, err = h.store.WriteCommit(tree, []gitstore.ID{h.head, merged}, commit.Time.Std(), commit.Message); err != nil {
		return err
	}
	fresh, err := h.store.Reach(tree, h.theirs)
	h.commits, h.objects = append(h.commits, h.head), append(append(h.objects, fresh...), h.head)
	return err
}

func (h *history) deliver(ctx context.Context, name string) (Pulled, error) {
	git, ref := h.user.git(), "refs/heads/"+name
	pulled := Pulled{Branch: name, Head: h.head.String()}
	old, err := h.user.commit(ctx, ref)
	if err != nil || old == pulled.Head {
		return pulled, err
	}
	if err := h.store.Git().Send(ctx, git, h.objects); err != nil {
		return Pulled{}, err
	}
	if old != "" {
		switch base, err := git.Line(ctx, "merge-base", old, pulled.Head); {
		case err != nil && !gitstore.Refused(err):
			return Pulled{}, err
		case base == pulled.Head: // the user has built on it
			return Pulled{Branch: name, Head: old}, nil
		case base != old:
			return Pulled{}, fmt.Errorf("branch %s has commits that the goal does not: keep them with `git branch -m %s NEW-NAME`, and pull again", name, name)
		}
	}
	if where, err := git.Line(ctx, "for-each-ref", "--format=%(worktreepath)", ref); err != nil {
		return Pulled{}, err
	} else if where = strings.TrimSpace(where); where != "" {
		return Pulled{}, fmt.Errorf("branch %s is checked out in %s: switch to another branch there, and pull again", name, where)
	}
	if _, err := git.Run(ctx, nil, "update-ref", "-m", "loopx goal pull", ref, pulled.Head, old); err != nil {
		return Pulled{}, err
	}
	pulled.Added = len(h.commits) - 1 - slices.IndexFunc(h.commits, func(id gitstore.ID) bool { return id.String() == old })
	return pulled, nil
}

package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"loopx/workers/workspace/gitstore"
)

var errNoIdentity = errors.New("git does not know who you are, and the commits are yours: " +
	"set user.name and user.email with `git config`, and try again")

// checkIdentity comes before the check, which may take long.
func (r userRepo) checkIdentity(ctx context.Context) error {
	for _, who := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		known, err := r.own().Holds(ctx, "var", who)
		if err != nil {
			return err
		}
		if !known {
			return errNoIdentity
		}
	}
	return nil
}

// findIdentity is checkIdentity for a branch of the goal's own, which a container or a CI job may write as loopx.
func (d *delivery) findIdentity(ctx context.Context) error {
	if err := d.user.checkIdentity(ctx); !errors.Is(err, errNoIdentity) {
		return err
	}
	strict, err := d.user.enabled(ctx, "user.useConfigOnly", false)
	if err != nil {
		return err
	}
	if strict {
		return errNoIdentity
	}
	// An earlier loopx is known by loopx@localhost.
	d.identity = []string{
		"GIT_AUTHOR_NAME=loopx", "GIT_AUTHOR_EMAIL=loopx@loopx.invalid",
		"GIT_COMMITTER_NAME=loopx", "GIT_COMMITTER_EMAIL=loopx@loopx.invalid",
	}
	d.trees.tell("git does not know who you are, so the commits are by loopx: set user.name and user.email for your own.")
	return nil
}

// write has the user's git make the commits. It moves no ref.
func (p *replay) write(ctx context.Context) (Pulled, error) {
	drafts := p.commits()
	pulled := Pulled{Branch: p.Name, Head: p.onto, Added: len(drafts)}
	if len(drafts) == 0 {
		return pulled, nil
	}
	for _, file := range slices.Sorted(maps.Keys(p.taken)) {
		pulled.Uncommitted = append(pulled.Uncommitted, strings.TrimPrefix(file, p.prefix))
	}
	trees, err := p.sendTrees(ctx, drafts)
	if err != nil {
		return Pulled{}, err
	}
	// Unlike `git commit`, commit-tree does not read this setting.
	signed, err := p.user.enabled(ctx, "commit.gpgSign", false)
	if err != nil {
		return Pulled{}, err
	}
	for i, draft := range drafts {
		git := p.user.own()
		git.Config = []string{"i18n.commitEncoding=UTF-8"}
		git.Env = append(git.Env, p.identity...)
		if len(draft.steps) > 0 {
			when := draft.steps[len(draft.steps)-1].Time.Std().Local()
			git.Env = append(git.Env, fmt.Sprintf("GIT_AUTHOR_DATE=@%d %s", max(when.Unix(), 0), when.Format("-0700")))
		}
		args := []string{"commit-tree", trees[i].String()}
		if signed {
			args = append(args, "--gpg-sign")
		}
		for _, parent := range append([]string{pulled.Head}, draft.merges...) {
			if parent != "" {
				args = append(args, "-p", parent)
			}
		}
		out, err := git.Run(ctx, []byte(message(p.trees.GoalID, draft.text, draft.steps)), args...)
		if err != nil {
			return Pulled{}, fmt.Errorf("your git could not make or sign a commit, so no branch has moved: %w", err)
		}
		pulled.Head = strings.TrimSpace(string(out))
	}
	return pulled, nil
}

// sendTrees gives the user's repository each draft's tree.
func (p *replay) sendTrees(ctx context.Context, drafts []draft) (trees []gitstore.ID, err error) {
	tree, err := p.store.Apply(gitstore.ID{}, p.base.edits(""))
	if err != nil {
		return nil, err
	}
	// Folders are sent even if the base has them: git may have stored them with older modes, under other ids.
	sent := gitstore.Set{}
	for _, node := range p.base {
		sent[node.ID] = true
	}
	var objects []gitstore.ID
	for _, draft := range drafts {
		tree, err = p.store.Apply(tree, draft.changed.edits(""))
		if err != nil {
			return nil, err
		}
		root, err := p.store.Root(tree)
		if err != nil {
			return nil, err
		}
		fresh, err := p.store.Reach(root, sent)
		if err != nil {
			return nil, err
		}
		trees = append(trees, root)
		objects = append(objects, fresh...)
	}
	return trees, p.send(ctx, objects)
}

// send makes sure that the user's repository has the objects. Those that the store lacks came from there.
func (d *delivery) send(ctx context.Context, objects []gitstore.ID) error {
	var ours, theirs []gitstore.ID
	for _, id := range objects {
		if d.store.Has(id) {
			ours = append(ours, id)
		} else {
			theirs = append(theirs, id)
		}
	}
	if len(theirs) > 0 && !d.sparse { // a partial clone need not have what is outside its checkout
		out, err := d.user.own().Run(ctx, gitstore.Lines(theirs), "cat-file", "--batch-check")
		if err != nil {
			return err
		}
		if strings.Contains(string(out), " missing\n") {
			return ErrNoSnapshot
		}
	}
	return d.store.Git().Send(ctx, d.user.git(), ours)
}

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

// ErrUncommitted means that no branch or tag has all of the goal's work.
var ErrUncommitted = errors.New("some of the goal's work is on no branch")

// Withdrawn says what was taken out of the directory.
type Withdrawn struct {
	// Files are those that the work was taken out of. Edited holds those of them that keep edits of the user's.
	Files, Edited []string
}

// Withdraw takes the uncommitted work out of the directory, all of it or none. written is the last tree that the
// directory was known to have. leave is called before any file changes. The caller holds the lock.
func (r *Trees) Withdraw(
	ctx context.Context, branch Branch, written events.Tree, leave func() error,
) (Withdrawn, error) {
	look, err := r.Look(ctx, written, nil)
	if err != nil {
		return Withdrawn{}, err
	}
	w := &withdrawal{}
	head := branch.Head
	branch.Head = look.Tree
	w.delivery, err = r.deliver(ctx, branch)
	if err != nil {
		return Withdrawn{}, err
	}
	defer w.close()
	if err := w.read(ctx, head, written); err != nil {
		return Withdrawn{}, err
	}
	wanted, err := w.plan(ctx)
	if err != nil || len(wanted) == 0 {
		return Withdrawn{}, err
	}
	if err := w.checkUnstaged(ctx, wanted); err != nil {
		return Withdrawn{}, err
	}
	if err := leave(); err != nil {
		return Withdrawn{}, err
	}
	return w.write(context.WithoutCancel(ctx), wanted)
}

// withdrawal is a delivery whose head is the directory as it stands.
type withdrawal struct {
	*delivery
	// goal holds the goal's files, written the directory's at the last write-back, and committed those of git's HEAD.
	goal, written, committed files
	// work holds each file's edits that HEAD is not known to have, oldest first.
	work map[string][]gitstore.Edit
}

func (w *withdrawal) read(ctx context.Context, head, written events.Tree) error {
	commit, err := w.headIfFree(ctx)
	if err != nil {
		return err
	}
	commits, err := w.since(ctx, commit)
	if err != nil {
		return err
	}
	w.work = map[string][]gitstore.Edit{}
	for _, step := range w.lacking(commits) {
		edits, err := w.editsOf(ctx, step)
		if err != nil {
			return err
		}
		for _, edit := range edits {
			w.work[edit.Path] = append(w.work[edit.Path], edit)
		}
	}
	if len(w.work) == 0 {
		return nil
	}
	w.goal, err = w.filesKept(ctx, head)
	if err != nil {
		return err
	}
	w.written, err = w.filesKept(ctx, written)
	if err != nil {
		return err
	}
	w.Steps = nil
	if err := w.buildOn(ctx, commit); err != nil {
		return err
	}
	tree, err := w.checkOut(ctx, w.base)
	if err != nil {
		return err
	}
	w.committed, err = w.filesIn(tree)
	return err
}

func (w *withdrawal) filesKept(ctx context.Context, tree events.Tree) (files, error) {
	id, err := w.trees.load(ctx, tree)
	if err != nil {
		return nil, err
	}
	return w.filesIn(id)
}

// plan returns the files that change, as they are without the work.
func (w *withdrawal) plan(ctx context.Context) (files, error) {
	wanted, conflicts := files{}, files{}
	for file := range w.work {
		if w.head[file] == w.committed[file] {
			continue
		}
		node, ok, err := w.withoutWork(ctx, file)
		switch {
		case err != nil:
			return nil, err
		case !ok:
			conflicts[file] = node
		case node != w.head[file]:
			wanted[file] = node
		}
	}
	if len(conflicts) > 0 {
		return nil, w.entangled(w.fromProject(conflicts))
	}
	return wanted, nil
}

// withoutWork merges the work out of a file in the directory, back to where HEAD has it, and reports whether it could.
// Commits that were made by hand, or squashed by a forge, have no trailers, so this goes by content.
func (w *withdrawal) withoutWork(ctx context.Context, file string) (gitstore.Node, bool, error) {
	versions := []gitstore.Node{w.goal[file]} // the newest first
	for _, edit := range slices.Backward(w.work[file]) {
		back := gitstore.Edit{Path: file, From: edit.To, To: edit.From}
		earlier, ok, err := w.merge(ctx, versions[len(versions)-1], back)
		if err != nil || !ok {
			return earlier, false, err
		}
		versions = append(versions, earlier)
	}
	start, committed := versions[len(versions)-1], w.committed[file]
	reached := start
	for _, version := range versions {
		merged, ok, err := w.merge(ctx, committed, gitstore.Edit{Path: file, From: start, To: version})
		if err != nil {
			return merged, false, err
		}
		if ok && merged == committed {
			reached = version
			break
		}
	}
	node, ok, err := w.merge(ctx, w.head[file], gitstore.Edit{Path: file, From: w.written[file], To: reached})
	if err != nil || !ok {
		return node, false, err
	}
	// The person may have committed only a part of a turn, which must not be taken out either.
	since := gitstore.Edit{Path: file, From: w.origin[file], To: w.base[file]}
	before, had, err := w.merge(ctx, w.head[file], since)
	if err != nil || !had || before != w.head[file] {
		return node, true, err
	}
	after, has, err := w.merge(ctx, node, since)
	return node, has && after == node, err
}

func (w *withdrawal) entangled(paths []string) error {
	return fmt.Errorf("your edits to %s cannot be told from the goal's work, so nothing was taken out: "+
		"set those files aside with `git stash push -u -- FILE`, and try again", listed(paths))
}

// checkUnstaged refuses work that may be in the index, where it would stay and look like the user's.
func (w *withdrawal) checkUnstaged(ctx context.Context, wanted files) error {
	index, err := readIndex(ctx, w.user.own(), wanted)
	if err != nil {
		return err
	}
	staged := files{}
	for file := range wanted {
		if index[file].Node != w.base[file] {
			staged[file] = index[file].Node
		}
	}
	if len(staged) == 0 {
		return nil
	}
	return fmt.Errorf("you have staged changes to %s, so nothing was taken out: "+
		"unstage them with `git reset -- FILE`, and try again", listed(w.fromProject(staged)))
}

func (w *withdrawal) write(ctx context.Context, wanted files) (Withdrawn, error) {
	to, err := w.store.Apply(w.headID, wanted.edits(w.prefix))
	if err != nil {
		return Withdrawn{}, err
	}
	written, err := w.trees.writeBack(ctx, w.headID, to)
	w.trees.Forget()
	if err != nil {
		return Withdrawn{}, err
	}
	if len(written.Conflicts) > 0 {
		const inTheWay = "something of yours is in the way at %s, or has it open, so nothing was taken out: try again"
		return Withdrawn{}, fmt.Errorf(inTheWay, listed(written.Conflicts))
	}
	edited := files{}
	for file, node := range wanted {
		if node != w.committed[file] {
			edited[file] = node
		}
	}
	return Withdrawn{Files: w.fromProject(wanted), Edited: w.fromProject(edited)}, nil
}

func (w *withdrawal) fromProject(some files) (paths []string) {
	for _, file := range some.paths() {
		paths = append(paths, strings.TrimPrefix(file, w.prefix))
	}
	return paths
}

// Holder returns the commit that ends the goal's work: on the branch if it is there, or else on any branch or tag.
func (r *Trees) Holder(ctx context.Context, branch Branch) (string, error) {
	user, _, ok := repoAround(r.Project)
	last := len(branch.Steps) - 1
	for last > 0 && branch.Steps[last].Work.From.ID == branch.Steps[last].Work.To.ID { // it needs no commit
		last--
	}
	if !ok || last < 0 {
		return "", ErrUncommitted
	}
	for _, refs := range [][]string{{"refs/heads/" + branch.Name}, {"HEAD", "--branches", "--tags", "--remotes"}} {
		commits, err := user.marks(ctx, append(refs, "--grep="+hashTrailer)...)
		if err != nil {
			return "", err
		}
		for _, commit := range commits {
			if covered(branch.Steps, []marked{commit})[last] {
				return commit.id, nil
			}
		}
	}
	return "", ErrUncommitted
}

package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"loopx/workers/workspace/gitstore"
)

// Commit adds the goal's work to the branch that the directory is on. With bring, the files are written too.
// The files come first, then the index, and the branch last. Each of those may be done twice, so a crash loses nothing.
func (r *Trees) Commit(ctx context.Context, branch Branch, bring bool) (Pulled, error) {
	branch.Name = r.Branch()
	d, err := r.deliver(ctx, branch)
	if err != nil {
		return Pulled{}, err
	}
	defer d.close()
	old, err := d.headIfFree(ctx)
	if err != nil {
		return Pulled{}, err
	}
	if err := d.user.checkIdentity(ctx); err != nil {
		return Pulled{}, err
	}
	for _, step := range d.Steps {
		has, err := d.user.contains(ctx, old, step.Merged)
		if err != nil {
			return Pulled{}, err
		}
		if !has {
			const lacks = "the goal has merged commit %.12s, which %s lacks: merge that first, or use `loopx goal pull`"
			return Pulled{}, fmt.Errorf(lacks, step.Merged, d.Name)
		}
	}
	p, err := d.settleOn(ctx, old)
	if errors.Is(err, errConflict) {
		err = fmt.Errorf("%w: `loopx goal sync` takes those in, and `loopx goal pull` writes a branch to merge", err)
	}
	if err != nil {
		return Pulled{}, err
	}
	pulled, err := p.write(ctx)
	if err != nil || pulled.Added == 0 {
		return pulled, err
	}
	return pulled, p.land(ctx, pulled.Head, bring)
}

// headIfFree returns the commit that the directory is on, unless git is in the middle of something.
func (d *delivery) headIfFree(ctx context.Context) (string, error) {
	busy, err := d.trees.Busy(ctx)
	if err != nil {
		return "", err
	}
	if busy != "" {
		return "", fmt.Errorf("git is in the middle of a %s in %s: finish or abort that first", busy, d.user.Top)
	}
	if _, err := readIndex(ctx, d.user.own(), nil); err != nil {
		return "", err
	}
	return d.user.commit(ctx, "HEAD")
}

func (p *replay) land(ctx context.Context, commit string, bring bool) error {
	lock, err := p.trees.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	now, err := p.headIfFree(ctx)
	if err != nil {
		return err
	}
	if now != p.onto || p.trees.Branch() != p.Name {
		return errors.New("your branch moved while the work was checked, so nothing was committed: try again")
	}
	ctx = context.WithoutCancel(ctx)
	if bring {
		if err := p.bringFiles(ctx); err != nil {
			return err
		}
	}
	if err := p.stage(ctx); err != nil {
		return err
	}
	_, err = p.user.own().Run(ctx, nil, "update-ref", "-m", "loopx goal commit", "HEAD", commit, p.onto)
	return err
}

// bringFiles merges the work into the directory, which has the user's part of it already.
func (p *replay) bringFiles(ctx context.Context) error {
	start := maps.Clone(p.base)
	maps.Copy(start, p.prelude)
	from, err := p.asOnDisk(ctx, start)
	if err != nil {
		return err
	}
	to, err := p.checkOut(ctx, p.tip)
	if err != nil {
		return err
	}
	written, err := p.trees.writeBack(ctx, from, to)
	p.trees.Forget()
	if err == nil && len(written.Conflicts) > 0 {
		const inTheWay = "your uncommitted changes to %s are in the way, so nothing was committed: commit or stash them"
		return fmt.Errorf(inTheWay, listed(written.Conflicts))
	}
	return err
}

// asOnDisk is checkOut, with the bytes that the files had before the work.
func (p *replay) asOnDisk(ctx context.Context, committed files) (_ gitstore.ID, err error) {
	before := *p.delivery
	before.headID, err = p.trees.load(ctx, p.changes[0].Work.From)
	if err != nil {
		return gitstore.ID{}, err
	}
	before.head, err = p.filesIn(before.headID)
	if err != nil {
		return gitstore.ID{}, err
	}
	return before.checkOut(ctx, committed)
}

// stage merges the work into the user's index, so that what they have staged stays staged, and nothing else is.
func (p *replay) stage(ctx context.Context) error {
	edits := differences(p.base, p.tip)
	git := p.user.own()
	git.Config = p.converter.filters.off // the directory has the work by now, and git reads files that changed just now
	index, err := readIndex(ctx, git, p.tip.at(pathsOf(edits)))
	if err != nil {
		return err
	}
	changed := files{}
	var blobs []gitstore.ID
	for _, edit := range edits {
		staged := index[edit.Path].Node
		intended := !edit.From.Exists() && staged.ID == gitstore.Hash(gitstore.Blob, nil) // by `git add -N`
		node, merged := edit.To, true
		if !p.taken[edit.Path] && !intended {
			node, merged, err = p.merge(ctx, staged, edit)
		}
		if err != nil {
			return err
		}
		if !merged || node == staged && !intended { // a version that conflicts is the user's own
			continue
		}
		changed[edit.Path] = node
		if node != edit.To {
			blobs = append(blobs, node.ID)
		}
	}
	if err := p.send(ctx, blobs); err != nil {
		return err
	}
	return writeIndex(ctx, git, changed, index)
}

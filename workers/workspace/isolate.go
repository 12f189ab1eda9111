package workspace

import (
	"context"
	"slices"

	"loopx/events"
)

// Reached returns the newest of the goal's own commits up to tip, and whether that has the commit other.
func (r *Trees) Reached(ctx context.Context, branch Branch, tip, other string) (own string, has bool, err error) {
	d, err := r.deliver(ctx, branch)
	if err != nil {
		return "", false, err
	}
	defer d.close()
	commits, err := d.since(ctx, tip)
	if err != nil {
		return "", false, err
	}
	own = tip
	if at := slices.IndexFunc(commits, d.isOurs); at >= 0 {
		own = commits[at].id
	} else if d.Follows == "" {
		own = d.Parent
	}
	has, err = d.user.contains(ctx, own, other)
	return own, has, err
}

// Isolate keeps the project as it is in tip, a commit of the goal's branch, and as it was before the goal's commits.
// Neither tree holds a file that is not committed.
func (r *Trees) Isolate(ctx context.Context, branch Branch, tip string) (work events.Span, err error) {
	d, err := r.deliver(ctx, branch)
	if err != nil {
		return work, err
	}
	defer d.close()
	commits, err := d.since(ctx, tip)
	if err != nil {
		return work, err
	}
	start := tip
	for _, commit := range commits {
		if d.isOurs(commit) {
			start = commit.parent
		}
	}
	d.Steps = nil
	d.exact = true
	if err := d.buildOn(ctx, tip); err != nil {
		return work, err
	}
	work.From, err = d.keepCommit(ctx, start, events.Tree{})
	if err != nil {
		return work, err
	}
	work.To, err = d.keepCommit(ctx, tip, work.From)
	return work, err
}

func (d *delivery) keepCommit(ctx context.Context, commit string, parent events.Tree) (events.Tree, error) {
	committed, err := d.filesOf(ctx, commit)
	if err != nil {
		return events.Tree{}, err
	}
	tree, err := d.checkOut(ctx, committed)
	if err != nil {
		return events.Tree{}, err
	}
	return d.trees.keep(ctx, tree, parent)
}

package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Pull adds the goal's work that a branch lacks to it, and touches nothing else of the user's.
func (r *Trees) Pull(ctx context.Context, branch Branch) (Pulled, error) {
	d, err := r.deliver(ctx, branch)
	if err != nil {
		return Pulled{}, err
	}
	defer d.close()
	ref := "refs/heads/" + d.Name
	valid, err := d.user.git().Holds(ctx, "check-ref-format", ref)
	if err != nil {
		return Pulled{}, err
	}
	if !valid || d.Name == "HEAD" || strings.HasPrefix(d.Name, "-") {
		return Pulled{}, fmt.Errorf("%q cannot name a branch: see `git help check-ref-format`", d.Name)
	}
	old, err := d.user.commit(ctx, ref)
	if err != nil {
		return Pulled{}, err
	}
	commits, err := d.since(ctx, old)
	if err != nil {
		return Pulled{}, err
	}
	if err := d.checkNotPrivate(commits); err != nil {
		return Pulled{}, err
	}
	if old != "" && len(d.lacking(commits)) == 0 {
		return Pulled{Branch: d.Name, Head: old}, nil
	}
	if err := d.findIdentity(ctx); err != nil {
		return Pulled{}, err
	}
	if err := d.checkNotInUse(ctx, ref); err != nil {
		return Pulled{}, err
	}
	p, err := d.extend(ctx, old, commits)
	if err != nil {
		return Pulled{}, err
	}
	pulled, err := p.write(ctx)
	if err != nil || pulled.Head == old {
		return pulled, err
	}
	// The check may have taken long.
	if err := d.checkNotInUse(ctx, ref); err != nil {
		return Pulled{}, err
	}
	_, err = d.user.git().Run(ctx, nil, "update-ref", "-m", "loopx goal pull", ref, pulled.Head, old)
	return pulled, err
}

// extend returns the commits for a branch that is at old, with these commits since the goal began.
func (d *delivery) extend(ctx context.Context, old string, commits []marked) (*replay, error) {
	start, err := d.start(ctx)
	if err != nil {
		return nil, err
	}
	behind, err := d.user.contains(ctx, start, old)
	if err != nil {
		return nil, err
	}
	if !behind {
		if err := d.checkOurs(ctx, old, commits); err != nil {
			return nil, err
		}
		if err := d.buildOn(ctx, old); err != nil {
			return nil, err
		}
		return d.settle(ctx, nil)
	}
	if d.Follows == "" && start == d.Parent {
		d.Seen = start // what was synced comes with the steps
	}
	p, err := d.settleOn(ctx, start)
	if !errors.Is(err, errConflict) || old != "" {
		return p, err
	}
	d.trees.tell(fmt.Sprintf("%v, so the branch starts at %.12s, before them.", err, d.Seen))
	return d.settleOn(ctx, d.Seen)
}

// settleOn is settle, on a commit of the user's.
func (d *delivery) settleOn(ctx context.Context, commit string) (*replay, error) {
	if err := d.buildOn(ctx, commit); err != nil {
		return nil, err
	}
	newer, err := d.newerThanSeen(ctx)
	if err != nil {
		return nil, err
	}
	return d.settle(ctx, newer)
}

// start returns the user's commit on which a new branch begins.
func (d *delivery) start(ctx context.Context) (string, error) {
	if d.Follows == "" {
		return d.Parent, nil
	}
	tip, err := d.user.commit(ctx, "refs/heads/"+d.Follows)
	if tip == "" {
		return d.Seen, err
	}
	return tip, err
}

func (d *delivery) isOurs(commit marked) bool {
	return slices.ContainsFunc(d.Steps, func(step Step) bool { return step.Hash == commit.last })
}

// checkOurs refuses a branch that ends in somebody else's commits, unless the goal has merged those.
func (d *delivery) checkOurs(ctx context.Context, tip string, commits []marked) error {
	if slices.ContainsFunc(commits, func(commit marked) bool { return commit.id == tip && d.isOurs(commit) }) {
		return nil
	}
	for _, step := range d.Steps {
		if merged, err := d.user.contains(ctx, step.Merged, tip); err != nil || merged {
			return err
		}
	}
	return fmt.Errorf("branch %[1]s has commits that the goal does not: "+
		"keep them with `git branch -m %[1]s NEW-NAME` and pull again, or name another with --branch", d.Name)
}

// checkNotPrivate refuses a branch on which an earlier loopx, under its own name, committed the whole directory.
func (d *delivery) checkNotPrivate(commits []marked) error {
	for _, commit := range commits {
		workAlone := func(step Step) bool { return step.Hash == commit.last && !step.Work.To.Snapshot }
		if commit.author == "loopx@localhost" && !slices.ContainsFunc(d.Steps, workAlone) {
			return fmt.Errorf("an earlier loopx wrote branch %[1]s, so it may hold your uncommitted and untracked files: "+
				"set it aside with `git branch -m %[1]s NEW-NAME` and pull again, or name another with --branch", d.Name)
		}
	}
	return nil
}

func (d *delivery) checkNotInUse(ctx context.Context, ref string) error {
	where, err := d.user.git().Line(ctx, "for-each-ref", "--format=%(worktreepath)", ref)
	if err != nil {
		return err
	}
	if d.trees.Branch() == d.Name { // it may have no commit yet
		where = d.user.Top
	}
	if where := strings.TrimSpace(where); where != "" {
		return fmt.Errorf("branch %s is checked out in %s: switch to another branch there and pull again, "+
			"or use `loopx goal commit`", d.Name, where)
	}
	return nil
}

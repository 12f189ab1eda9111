package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"loopx/events"
	"loopx/workers/privacy"
	"loopx/workers/workspace/gitstore"
)

// errConflict means that the work does not apply because of commits that the goal has not taken in.
var errConflict = errors.New("the goal's work conflicts with your newer commits")

// ErrCheckFails means that no uncommitted file makes the work pass.
var ErrCheckFails = errors.New("the check fails on the goal's work as it would be committed")

// settle returns the commits to add to the base. Their tip has passed the check, and the user has consented to the
// uncommitted files in them. newer holds the paths that commits unknown to the goal have changed.
func (d *delivery) settle(ctx context.Context, newer pathSet) (*replay, error) {
	p, err := d.replay(ctx, nil)
	if err != nil {
		return nil, err
	}
	needed := slices.Sorted(maps.Keys(p.held))
	clashing := slices.DeleteFunc(slices.Clone(needed), func(file string) bool { return !newer[file] })
	if len(clashing) > 0 {
		return nil, fmt.Errorf("%w, in %s", errConflict, listed(clashing))
	}
	t := &trial{delivery: d, needed: needed, newer: newer}
	p, checked, err := t.try(ctx, nil)
	if err != nil {
		return nil, err
	}
	if !checked.Passed {
		p, err = t.narrow(ctx, p, checked)
	}
	if err != nil || len(p.taken) == 0 {
		return p, err
	}
	need, err := d.needOf(slices.Sorted(maps.Keys(p.taken)))
	if err != nil {
		return nil, err
	}
	need.Output = checked.Output
	if d.Consent == nil || !d.Consent(need) {
		return nil, need
	}
	return p, nil
}

func (d *delivery) needOf(paths []string) (*Need, error) {
	// Earlier versions of the files are committed too.
	edits := d.head.at(paths).edits("")
	for _, change := range d.changes {
		for _, edit := range change.edits {
			if _, wanted := slices.BinarySearch(paths, edit.Path); wanted && d.store.Has(edit.From.ID) {
				edits = append(edits, gitstore.Edit{Path: edit.Path, To: edit.From})
			}
		}
	}
	hits, err := secretsIn(d.store, edits, d.Secrets)
	holding := slices.Concat(slices.Collect(maps.Values(hits))...)
	need := &Need{}
	for _, file := range paths {
		name := strings.TrimPrefix(file, d.prefix)
		need.Files = append(need.Files, name)
		if privacy.SecretFile(name) || slices.Contains(holding, file) {
			need.Secret = append(need.Secret, name)
		}
	}
	return need, err
}

// trial looks for the uncommitted files without which the check fails.
type trial struct {
	*delivery
	// needed holds those without which the work does not apply.
	needed []string
	newer  pathSet
	runs   int
}

// try checks the work with the needed files and some more.
func (t *trial) try(ctx context.Context, more []string) (*replay, Checked, error) {
	p, err := t.replay(ctx, slices.Concat(t.needed, more))
	if err != nil {
		return nil, Checked{}, err
	}
	if len(p.held) > 0 {
		return nil, Checked{}, fmt.Errorf("%w, in %s", errConflict, listed(slices.Sorted(maps.Keys(p.held))))
	}
	if t.Check == nil || len(p.commits()) == 0 {
		return p, Checked{Passed: true}, nil
	}
	id, err := t.checkOut(ctx, p.tip)
	if err != nil {
		return nil, Checked{}, err
	}
	tree, err := t.trees.keepHere(id, t.Head)
	if err != nil || t.hasPassed(ctx, tree) {
		return p, Checked{Passed: true}, err
	}
	t.runs++
	checked, err := t.Check(ctx, tree)
	return p, checked, err
}

func (d *delivery) hasPassed(ctx context.Context, tree events.Tree) bool {
	return slices.ContainsFunc(d.Passed, func(passed events.Tree) bool {
		if !passed.Snapshot {
			return passed.ID == tree.ID
		}
		id, err := d.trees.load(ctx, passed)
		return err == nil && id.String() == tree.ID
	})
}

// narrow returns the work with as few more files as a few runs can find.
func (t *trial) narrow(ctx context.Context, failed *replay, failure Checked) (*replay, error) {
	fails := fmt.Errorf("%w:\n%s", ErrCheckFails, failure.Output)
	all, err := t.uncommitted(ctx, failed.tip)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fails
	}
	best, checked, err := t.try(ctx, all)
	if err != nil {
		return nil, err
	}
	if !checked.Passed {
		return nil, fails
	}
	// Only a quick check is run many times.
	const quick, manyRuns, fewRuns = 10 * time.Second, 16, 2
	budget := t.runs + manyRuns
	if failure.Took > quick {
		budget = t.runs + fewRuns
	}
	keepOnly := func(some []string) (bool, error) {
		if len(some) == 0 || len(some) == len(all) || t.runs >= budget {
			return false, nil
		}
		p, checked, err := t.try(ctx, some)
		if checked.Passed {
			best = p
			all = some
		}
		return checked.Passed, err
	}
	unnamed := func(file string) bool {
		stem := strings.TrimSuffix(path.Base(file), path.Ext(file))
		return !strings.Contains(failure.Output, cmp.Or(stem, path.Base(file)))
	}
	if _, err := keepOnly(slices.DeleteFunc(slices.Clone(all), unnamed)); err != nil {
		return nil, err
	}
	// It leaves out each half, then each quarter, and so on.
	for size := len(all); size > 1; {
		size = (min(size, len(all)) + 1) / 2
		for at := 0; at < len(all) && t.runs < budget; {
			dropped, err := keepOnly(slices.Concat(all[:at], all[min(at+size, len(all)):]))
			if err != nil {
				return nil, err
			}
			if !dropped {
				at += size
			}
		}
	}
	return best, nil
}

// uncommitted returns the paths at which the goal's head differs from these committed files by the user's edits.
func (t *trial) uncommitted(ctx context.Context, committed files) (paths []string, err error) {
	tree, err := t.checkOut(ctx, committed)
	if err != nil {
		return nil, err
	}
	edits, err := t.store.Diff(tree, t.headID)
	for _, edit := range edits {
		file := t.prefix + edit.Path
		if !t.newer[file] && !t.submodules.covers(file) && !slices.Contains(t.needed, file) {
			paths = append(paths, file)
		}
	}
	return paths, err
}

// newerThanSeen returns the paths at which the base differs from the last commit that the goal has taken in.
func (d *delivery) newerThanSeen(ctx context.Context) (pathSet, error) {
	newer := pathSet{}
	if d.onto == d.Seen {
		return newer, nil
	}
	seen, err := d.filesIfKnown(ctx, d.Seen)
	for _, edit := range differences(seen, d.base) {
		newer[edit.Path] = true
	}
	return newer, err
}

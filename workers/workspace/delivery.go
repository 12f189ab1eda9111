package workspace

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// delivery is one attempt to commit a goal's work in the user's repository.
type delivery struct {
	Branch
	trees  *Trees
	store  gitstore.Store
	user   userRepo
	prefix string

	lock             *flock.Flock
	scratch          string
	fileMode, sparse bool
	// identity holds the variables that stand in for the user's, if git knows none.
	identity []string
	// exact keeps the goal's bytes out of a checkout. They may hold what a filter leaves out of a commit.
	exact bool
	// head holds the goal's files as they are on disk, and headID is their tree.
	head   files
	headID gitstore.ID
	// origin holds the files of Parent, if the repository has that.
	origin files

	// onto is the commit to build on, or "". base holds its files.
	onto       string
	base       files
	submodules pathSet
	converter  *converter
	// changes are the steps that it lacks.
	changes []change
}

// deliver opens the project's repository. The caller closes the result.
func (r *Trees) deliver(ctx context.Context, branch Branch) (*delivery, error) {
	user, prefix, ok := repoAround(r.Project)
	if !ok {
		return nil, fmt.Errorf(
			"%s is not in a git repository: run `git init` there and try again, or use `loopx goal diff`", r.Project)
	}
	format, err := user.git().Line(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return nil, err
	}
	if format != "sha1" {
		return nil, fmt.Errorf("committing in a %s repository is not supported: use `loopx goal diff`", format)
	}
	lock, ids, err := r.use(ctx, branch.Head)
	if err != nil {
		return nil, err
	}
	d := &delivery{Branch: branch, trees: r, store: r.store, user: user, prefix: prefix, lock: lock, headID: ids[0]}
	if err := d.open(ctx); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *delivery) open(ctx context.Context) (err error) {
	d.scratch, err = os.MkdirTemp(d.store.Dir, "merge-")
	if err != nil {
		return err
	}
	d.fileMode, err = d.user.enabled(ctx, "core.fileMode", true)
	if err != nil {
		return err
	}
	d.sparse, err = d.user.enabled(ctx, "core.sparseCheckout", false)
	if err != nil {
		return err
	}
	d.head, err = d.filesIn(d.headID)
	if err != nil {
		return err
	}
	d.origin, err = d.filesIfKnown(ctx, d.Parent)
	return err
}

func (d *delivery) close() {
	os.RemoveAll(d.scratch)
	d.lock.Close()
}

// filesIn lists one of the goal's trees.
func (d *delivery) filesIn(tree gitstore.ID) (files, error) {
	all := files{}
	err := d.store.Walk(tree, func(file string, node gitstore.Node) (bool, error) {
		if node.Mode != gitstore.Dir {
			all[d.prefix+file] = node
		}
		return true, nil
	})
	return all, err
}

// filesOf lists a commit, which may be "".
func (d *delivery) filesOf(ctx context.Context, commit string) (files, error) {
	all := files{}
	if commit == "" {
		return all, nil
	}
	id, err := gitstore.ParseID(commit)
	if err != nil {
		return nil, err
	}
	listed, err := d.user.git().List(ctx, id)
	if gitstore.Refused(err) {
		if err := d.user.require(ctx, commit); err != nil {
			return nil, err
		}
	}
	for _, item := range listed {
		if item.To.Mode != gitstore.Dir {
			all[item.Path] = item.To
		}
	}
	return all, err
}

// filesIfKnown is filesOf, with none for a commit that the repository no longer has.
func (d *delivery) filesIfKnown(ctx context.Context, commit string) (files, error) {
	commit, err := d.user.commit(ctx, commit)
	if err != nil {
		return nil, err
	}
	return d.filesOf(ctx, commit)
}

// since lists the commits that lead from the goal's start to tip.
func (d *delivery) since(ctx context.Context, tip string) ([]marked, error) {
	switch {
	case tip == "":
		return nil, nil
	case d.Parent == "":
		return d.user.marks(ctx, tip)
	}
	return d.user.marks(ctx, tip, "^"+d.Parent)
}

// lacking returns the steps after the last that the commits hold.
func (d *delivery) lacking(commits []marked) []Step {
	for i, held := range slices.Backward(covered(d.Steps, commits)) {
		if held {
			return d.Steps[i+1:]
		}
	}
	return d.Steps
}

// buildOn reads a commit, and the steps that it lacks.
func (d *delivery) buildOn(ctx context.Context, commit string) (err error) {
	d.onto = commit
	d.base, err = d.filesOf(ctx, commit)
	if err != nil {
		return err
	}
	d.submodules = pathSet{}
	d.noteSubmodules(d.base)
	d.converter, err = newConverter(ctx, d.store, d.user, d.scratch, commit, d.head)
	if err != nil {
		return err
	}
	commits, err := d.since(ctx, commit)
	if err != nil {
		return err
	}
	d.changes = nil
	var paths []string
	for _, step := range d.lacking(commits) {
		edits, err := d.editsOf(ctx, step)
		if err != nil {
			return err
		}
		d.changes = append(d.changes, change{Step: step, edits: edits})
		paths = append(paths, pathsOf(edits)...)
	}
	if err := d.converter.learn(ctx, paths); err != nil {
		return err
	}
	parents := []string{commit}
	for i := range d.changes {
		change := &d.changes[i]
		if change.Merged != "" {
			if err := d.readMerge(ctx, change, parents); err != nil {
				return err
			}
			parents = append(parents, change.Merged)
		}
		if err := d.convert(ctx, change); err != nil {
			return err
		}
	}
	return d.withoutTheirs(ctx, commits)
}

func (d *delivery) noteSubmodules(all files) {
	for file, node := range all {
		if node.Mode == gitstore.Opaque {
			d.submodules[file] = true
		}
	}
}

// editsOf returns what a step did to the files on disk.
func (d *delivery) editsOf(ctx context.Context, step Step) ([]gitstore.Edit, error) {
	// A file that a snapshot could not store must not be committed as deleted.
	whole := &snapshots{store: d.store, keepOpaque: true}
	load := func(span events.Span) (ids [2]gitstore.ID, err error) {
		for i, tree := range []events.Tree{span.From, span.To} {
			ids[i], err = d.trees.load(ctx, tree)
			if err != nil {
				return ids, err
			}
			if snapshot, _ := gitstore.ParseID(tree.ID); tree.Snapshot { // it has just been read
				ids[i], err = whole.plain(snapshot)
			}
			if err != nil {
				return ids, err
			}
		}
		return ids, nil
	}
	work, err := load(step.Work)
	if err != nil {
		return nil, err
	}
	for _, span := range step.Theirs {
		theirs, err := load(span)
		if err != nil {
			return nil, err
		}
		work[0], err = d.store.Carry(ctx, theirs[0], work[0], theirs[1])
		if err != nil {
			return nil, err
		}
	}
	edits, err := d.store.Diff(work[0], work[1])
	for i := range edits {
		edits[i].Path = d.prefix + edits[i].Path
	}
	return edits, err
}

// convert turns a change's edits into what git would commit.
func (d *delivery) convert(ctx context.Context, change *change) error {
	const refusal = "the goal changed %q, which %s: commit that work yourself (`loopx goal diff` shows it)"
	before, after := files{}, files{}
	for _, edit := range change.edits {
		inSubmodule := d.submodules.covers(edit.Path)
		switch {
		case inSubmodule && change.Merged != "":
		case inSubmodule:
			return fmt.Errorf(refusal, edit.Path, "is in a submodule")
		case edit.To.Mode == gitstore.Opaque:
			return fmt.Errorf(refusal, edit.Path, "is too large or cannot be read")
		default:
			before[edit.Path] = edit.From
			after[edit.Path] = edit.To
		}
	}
	before, err := d.asCommitted(ctx, before)
	if err != nil {
		return err
	}
	after, err = d.asCommitted(ctx, after)
	if err != nil {
		return err
	}
	change.edits = differences(before, after)
	return nil
}

// asCommitted returns files on disk as git would commit them on the base.
func (d *delivery) asCommitted(ctx context.Context, raw files) (files, error) {
	clean, err := d.converter.clean(ctx, raw)
	for file, node := range clean {
		if d.fileMode || !node.Mode.IsRegular() {
			continue
		}
		node.Mode = gitstore.File
		if d.base[file].Mode.IsRegular() {
			node.Mode = d.base[file].Mode
		}
		clean[file] = node
	}
	return clean, err
}

// differences returns the edits that lead from one list of files to another.
func differences(from, to files) (edits []gitstore.Edit) {
	for file, node := range from {
		if node != to[file] {
			edits = append(edits, gitstore.Edit{Path: file, From: node, To: to[file]})
		}
	}
	for file, node := range to {
		if _, listed := from[file]; !listed && node.Exists() {
			edits = append(edits, gitstore.Edit{Path: file, To: node})
		}
	}
	slices.SortFunc(edits, func(a, b gitstore.Edit) int { return strings.Compare(a.Path, b.Path) })
	return edits
}

// readMerge finds what a change's merged commit adds to the history of the parents.
func (d *delivery) readMerge(ctx context.Context, change *change, parents []string) (err error) {
	change.merged, err = d.filesOf(ctx, change.Merged)
	if err != nil {
		return err
	}
	d.noteSubmodules(change.merged)
	var common string
	if parents = slices.DeleteFunc(slices.Clone(parents), func(id string) bool { return id == "" }); len(parents) > 0 {
		common, err = d.user.git().Line(ctx, append([]string{"merge-base", change.Merged}, parents...)...)
	}
	if err != nil && !gitstore.Refused(err) || common == change.Merged {
		return err
	}
	before, err := d.filesOf(ctx, common)
	if err != nil {
		return err
	}
	change.isMerge = true
	change.incoming = differences(before, change.merged)
	tree, err := d.trees.load(ctx, change.Work.To)
	if err != nil {
		return err
	}
	all, err := d.filesIn(tree)
	if err != nil {
		return err
	}
	shown := files{}
	for _, edit := range change.incoming {
		inTree := strings.HasPrefix(edit.Path, d.prefix) && !touchesSubmodule(edit)
		if inTree && (all[edit.Path].Exists() || !d.sparse) {
			shown[edit.Path] = all[edit.Path]
		}
	}
	change.after, err = d.asCommitted(ctx, shown)
	return err
}

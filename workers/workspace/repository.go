package workspace

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// Repository holds an isolated goal's trees. The blobs are the record. What is on disk is a cache,
// which any number of processes may share.
type Repository struct {
	home  string
	store gitstore.Store
	blobs Blobs
}

// OpenRepository touches nothing until it is used.
func OpenRepository(home, goalID string, blobs Blobs) *Repository {
	if abs, err := filepath.Abs(home); err == nil {
		home = abs
	}
	return &Repository{home, gitstore.Store{Dir: filepath.Join(home, cachesFolder, folderName(goalID))}, blobs}
}

// use keeps the cache from being evicted until the lock is closed, and fetches trees into it.
func (r *Repository) use(ctx context.Context, trees ...events.Tree) (*flock.Flock, []gitstore.ID, error) {
	if err := os.MkdirAll(filepath.Dir(r.store.Dir), 0o700); err != nil {
		return nil, nil, err
	}
	lock := flock.New(r.store.Dir + lockSuffix)
	if _, err := lock.TryRLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, nil, err
	}
	err := r.store.Init()
	if err == nil {
		err = os.Chtimes(r.store.Dir, time.Time{}, time.Now())
	}
	ids := make([]gitstore.ID, len(trees))
	for i := 0; i < len(trees) && err == nil; i++ {
		ids[i], err = r.fetch(ctx, trees[i])
	}
	if err != nil {
		lock.Close()
		return nil, nil, err
	}
	return lock, ids, nil
}

func (r *Repository) upload(ctx context.Context, id gitstore.ID, parent events.Tree) (events.Tree, error) {
	tree, err := upload(ctx, r.store, r.blobs, id, parent)
	if err != nil {
		return events.Tree{}, err
	}
	return tree, gitstore.WriteFile(r.note(tree.Pack), nil)
}

// Merge applies a piece of work onto a tree, three-way, and uploads the result.
func (r *Repository) Merge(ctx context.Context, onto events.Tree, work events.Span) (Start, error) {
	switch work.From.ID {
	case onto.ID:
		return Start{Base: work.To, Onto: onto}, nil
	case work.To.ID:
		return Start{Base: onto, Onto: onto}, nil
	}
	lock, ids, err := r.use(ctx, work.From, onto, work.To)
	if err != nil {
		return Start{}, err
	}
	defer lock.Close()
	merged, conflicts, err := r.store.Merge(ctx, ids[0], ids[1], ids[2])
	if err != nil {
		return Start{}, err
	}
	base, err := r.upload(ctx, merged, onto)
	return Start{Base: base, Onto: onto, Conflicts: conflicts}, err
}

// Diff returns the change between two trees, checked against the rules. Every file in them counts.
func (r *Repository) Diff(ctx context.Context, span events.Span, rules Rules) (Change, error) {
	lock, ids, err := r.use(ctx, span.From, span.To)
	if err != nil {
		return Change{}, err
	}
	defer lock.Close()
	changed, err := r.store.Diff(ids[0], ids[1])
	if err != nil {
		return Change{}, err
	}
	edits := make([]fileEdit, len(changed))
	for i, edit := range changed {
		edits[i].Edit = edit
	}
	violations, err := rules.violations(r.store, ids[0], edits)
	if err != nil {
		return Change{}, err
	}
	return describe(r.store, span.To, edits, violations)
}

// Pull writes the goal's branch in the project's repository.
func (r *Repository) Pull(ctx context.Context, project string, branch Branch) (Pulled, error) {
	root, err := projectRoot(project)
	if err != nil {
		return Pulled{}, err
	}
	lock, ids, err := r.use(ctx, branch.trees()...)
	if err != nil {
		return Pulled{}, err
	}
	defer lock.Close()
	return pull(ctx, r.store, root, branch, ids)
}

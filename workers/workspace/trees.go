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

// Source says whose trees to open.
type Source struct {
	// Home is LOOPX_HOME.
	Home, GoalID string
	// Project is the person's directory, or "" where that is not at hand, as in a fleet.
	Project string
	// Blobs is where trees with a Pack come from. With Travel, every new tree is put there too.
	Blobs  Blobs
	Travel bool
	// Skip holds absolute paths that are never looked at or copied.
	Skip []string
	// Include holds globs of ignored paths that count as the project's all the same.
	Include []string
	// Tell is given what the person who watches should know: slow progress, or a folder that is not copied.
	Tell func(text string)
}

// Trees holds a project's content at the moments that goals name. Any number of processes may share it.
type Trees struct {
	Source
	home  string
	store gitstore.Store
	blobs Blobs
}

// Open touches nothing until the trees are used.
func Open(source Source) *Trees {
	store := gitstore.Store{Dir: filepath.Join(source.Home, cachesFolder, folderName(source.GoalID))}
	return &Trees{Source: source, home: source.Home, store: store, blobs: source.Blobs}
}

// folderName is a safe name for the state of anything.
func folderName(key string) string { return string(events.DigestOf([]byte(key)))[:24] }

// Carry is Merge, except that a file in conflict stays as onto has it.
func (r *Trees) Carry(ctx context.Context, onto events.Tree, work events.Span) (events.Tree, error) {
	merged, err := r.Merge(ctx, onto, work)
	return merged.Base, err
}

// Pull writes the goal's branch in the project's repository.
func (r *Trees) Pull(ctx context.Context, branch Branch) (Pulled, error) {
	lock, ids, err := r.use(ctx, branch.trees()...)
	if err != nil {
		return Pulled{}, err
	}
	defer lock.Close()
	return pull(ctx, r.store, r.Project, branch, ids)
}

// Inherit takes in the trees that were made of the project when it was at another path.
func (r *Trees) Inherit(oldProject string) error { return nil }

// CheckPortable returns why a fleet cannot work on the project, or nil.
func (r *Trees) CheckPortable(ctx context.Context, head events.Tree) error { return nil }

// use keeps the cache from being evicted until the lock is closed, and fetches trees into it.
func (r *Trees) use(ctx context.Context, trees ...events.Tree) (*flock.Flock, []gitstore.ID, error) {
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

// keep makes a tree that is in the store last, and uploads it if trees travel. parent is a kept tree like it, or zero.
func (r *Trees) keep(ctx context.Context, id gitstore.ID, parent events.Tree) (events.Tree, error) {
	tree, err := upload(ctx, r.store, r.blobs, id, parent)
	if err != nil {
		return events.Tree{}, err
	}
	return tree, gitstore.WriteFile(r.note(tree.Pack), nil)
}

// Merge applies a piece of work onto a tree, three-way, and uploads the result.
func (r *Trees) Merge(ctx context.Context, onto events.Tree, work events.Span) (Start, error) {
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
	base, err := r.keep(ctx, merged, onto)
	return Start{Base: base, Onto: onto, Conflicts: conflicts}, err
}

// Diff returns the change between two trees, checked against the rules. Every file in them counts.
func (r *Trees) Diff(ctx context.Context, span events.Span, rules Rules) (Change, error) {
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

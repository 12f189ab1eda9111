package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// Directory is a project that is worked on in place. The caller holds the directory's lock
// around every method that writes: all but Diff, Garbage and Irreversible.
type Directory struct {
	home, root string
	state      string
	store      gitstore.Store

	mu    sync.Mutex
	cache *cache
	// last is the latest snapshot taken here, whose view need not be read back.
	last *snapshot
	// exported is the latest result of Export, and exporting remembers the folders that it has sieved.
	exported  events.Tree
	exporting sieve
}

// OpenDirectory returns the project's private state under home.
func OpenDirectory(home, project string) (*Directory, error) {
	root, err := projectRoot(project)
	if err != nil {
		return nil, err
	}
	if home, err = filepath.Abs(home); err != nil {
		return nil, err
	}
	state := stateOf(home, root)
	if err := os.MkdirAll(state, 0o700); err != nil {
		return nil, err
	}
	store := gitstore.Store{Dir: filepath.Join(state, "git")}
	// The cache lies among the objects that it names, so it never outlives them.
	c := &cache{store: store, path: filepath.Join(store.Dir, "objects", "stat-cache")}
	return &Directory{home: home, root: root, state: state, store: store, cache: c}, nil
}

func stateOf(home, root string) string { return filepath.Join(home, "directories", folderName(root)) }

// Inherit takes in the snapshots that were made of the project when it was at another path.
func (d *Directory) Inherit(oldRoot string) error {
	if err := d.noteMove(oldRoot); err != nil {
		return err
	}
	return d.store.LinkFrom(gitstore.Store{Dir: filepath.Join(stateOf(d.home, oldRoot), "git")})
}

func projectRoot(project string) (string, error) {
	root, err := filepath.Abs(project)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(root); err != nil {
		return "", fmt.Errorf("the project: %w", err)
	} else if !info.IsDir() || root == "/" {
		return "", fmt.Errorf("the project %s must be a folder, and not the root", project)
	}
	return filepath.EvalSymlinks(root)
}

// folderName is a safe name for the state of anything.
func folderName(key string) string { return string(events.DigestOf([]byte(key)))[:24] }

// StateDir returns the directory's private folder.
func (d *Directory) StateDir() string { return d.state }

// Snapshot records the directory, together with its ignore rules as they now stand.
func (d *Directory) Snapshot(ctx context.Context, rules Rules) (events.Tree, error) {
	snap, err := d.look(ctx, nil, rules)
	if err != nil {
		return events.Tree{}, fmt.Errorf("snapshot %s: %w", d.root, err)
	}
	return snap.tree(), nil
}

// Capture records the directory under base's ignore rules, and checks what has changed since base.
// The tree also changes with refs and ignored files, so FileCount is what says whether the project did.
func (d *Directory) Capture(ctx context.Context, base events.Tree, rules Rules) (_ Change, err error) {
	defer func() {
		// After a power cut the cache may name objects that never reached the disk. The next snapshot stores them again.
		if errors.Is(err, ErrNoSnapshot) {
			d.mu.Lock()
			defer d.mu.Unlock()
			err = errors.Join(err, d.cache.forget())
		}
	}()
	now, edits, violations, err := d.inspect(ctx, base, rules)
	if err != nil {
		return Change{}, err
	}
	return describe(d.store, now.tree(), edits, violations)
}

// Unrestored returns those of the violations that still stand. If the list is as long as an event
// allows, it may have been cut, and every violation that stands is returned.
func (d *Directory) Unrestored(ctx context.Context, base events.Tree, violations []events.Violation, rules Rules) ([]events.Violation, error) {
	_, _, standing, err := d.inspect(ctx, base, rules)
	if len(violations) < events.MaxListed {
		standing = slices.DeleteFunc(standing, func(v events.Violation) bool {
			return !slices.ContainsFunc(violations, func(old events.Violation) bool { return old.Path == v.Path })
		})
	}
	return gravest(standing), err
}

func (d *Directory) inspect(ctx context.Context, base events.Tree, rules Rules) (now *snapshot, edits []fileEdit, violations []events.Violation, err error) {
	from, err := d.read(base)
	if err != nil {
		return nil, nil, nil, err
	}
	if now, err = d.look(ctx, from, rules); err != nil {
		return nil, nil, nil, fmt.Errorf("snapshot %s: %w", d.root, err)
	}
	if edits, err = fileEdits(d.store, from, now); err != nil {
		return nil, nil, nil, err
	}
	if violations, err = rules.violations(d.store, from.files, edits); err != nil {
		return nil, nil, nil, err
	}
	ofGit, err := d.gitViolations(ctx, from, now)
	for _, violation := range ofGit {
		if !slices.Contains(violations, violation) { // hooks may be project files too
			violations = append(violations, violation)
		}
	}
	return now, edits, violations, err
}

func (d *Directory) gitViolations(ctx context.Context, from, to *snapshot) ([]events.Violation, error) {
	lost, err := lostRefs(ctx, from.repos, to.repos)
	if err != nil {
		return nil, err
	}
	var found []events.Violation
	for _, ref := range lost {
		found = append(found, events.Violation{Path: ref.path, Rule: events.RuleRefLost})
	}
	edits, err := gitEdits(ctx, d.store, from, to)
	for _, edit := range edits {
		if edit.runs {
			found = append(found, events.Violation{Path: edit.Path, Rule: events.RuleProtected})
		}
	}
	return found, err
}

// Diff returns the change between two snapshots.
func (d *Directory) Diff(_ context.Context, span events.Span) (Change, error) {
	from, to, err := d.readSpan(span)
	if err != nil {
		return Change{}, err
	}
	edits, err := fileEdits(d.store, from, to)
	if err != nil {
		return Change{}, err
	}
	return describe(d.store, span.To, edits, nil)
}

// Garbage returns how many bytes Collect would free.
func (d *Directory) Garbage(_ context.Context, keep []events.Tree) (int64, error) {
	return d.sweep(keep, false)
}

// Collect frees everything but the snapshots in keep.
func (d *Directory) Collect(_ context.Context, keep []events.Tree) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	// First, so that a crash half way leaves no cache that names a freed object.
	if err := d.cache.forget(); err != nil {
		return err
	}
	d.exported = events.Tree{}
	_, err := d.sweep(keep, true)
	return err
}

func (d *Directory) sweep(keep []events.Tree, remove bool) (int64, error) {
	if err := d.store.Init(); err != nil {
		return 0, err
	}
	live := gitstore.Set{}
	for _, tree := range keep {
		if id, err := gitstore.ParseID(tree.ID); err == nil && d.store.Has(id) {
			if _, err := d.store.Reach(id, live); err != nil {
				return 0, err
			}
		}
	}
	return d.store.Sweep(live, remove)
}

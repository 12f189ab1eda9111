package workspace

import (
	"context"
	"fmt"

	"loopx/events"
	"loopx/workers/privacy"
	"loopx/workers/workspace/gitstore"
)

// sieve turns the files of snapshots into trees that git can use: project files only, with git's modes.
type sieve struct {
	store gitstore.Store
	// drop says which project files to leave out as well.
	drop func(v *view, file string, node gitstore.Node) bool
	done map[sieved]gitstore.ID
}

type sieved struct {
	view, tree gitstore.ID
	dir        string
}

func newSieve(store gitstore.Store, drop func(*view, string, gitstore.Node) bool) sieve {
	return sieve{store, drop, map[sieved]gitstore.ID{}}
}

func (s sieve) project(snap *snapshot) (gitstore.ID, error) { return s.folder(snap, snap.files, "") }

func (s sieve) folder(snap *snapshot, tree gitstore.ID, dir string) (gitstore.ID, error) {
	key := sieved{snap.viewID, tree, dir}
	if id, ok := s.done[key]; ok {
		return id, nil
	}
	entries, err := s.store.ReadTree(tree)
	if err != nil {
		return gitstore.ID{}, err
	}
	for name, node := range entries {
		switch file := dir + name; {
		case isGitDir(name):
			delete(entries, name)
		case node.Mode == gitstore.Dir:
			id, err := s.folder(snap, node.ID, file+"/")
			if err != nil {
				return gitstore.ID{}, err
			}
			entries[name] = gitstore.Folder(id)
		case snap.view.ignored(file) || s.drop(snap.view, file, node):
			delete(entries, name)
		default:
			entries[name] = canonical(node)
		}
	}
	s.done[key], err = s.store.WriteTree(entries)
	return s.done[key], err
}

func canonical(node gitstore.Node) gitstore.Node {
	return gitstore.Node{Mode: node.Mode.Canonical(), ID: node.ID}
}

// Export uploads a snapshot's project files, less those that look like secrets, as a tree that
// Repository.Checkout can use. It leans on the previous export if blobs holds that.
func (d *Directory) Export(ctx context.Context, tree events.Tree, blobs Blobs) (events.Tree, error) {
	snap, err := d.read(tree)
	if err != nil {
		return events.Tree{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.exported.IsZero() {
		d.exporting = newSieve(d.store, func(_ *view, file string, node gitstore.Node) bool {
			return node.Mode == gitstore.Opaque || privacy.SecretFile(file)
		})
	}
	id, err := d.exporting.project(snap)
	if err != nil {
		return events.Tree{}, err
	}
	if !d.exported.IsZero() {
		if _, err := blobs.Blob(ctx, d.exported.Pack); err != nil {
			d.exported = events.Tree{}
		}
	}
	d.exported, err = upload(ctx, d.store, blobs, id, d.exported)
	return d.exported, err
}

// Unshelve merges work that Undo put aside back into the directory. Conflicts are left as markers in the files.
func (d *Directory) Unshelve(ctx context.Context, kept events.Span, rules Rules) (Start, error) {
	from, to, err := d.readSpan(kept)
	if err != nil {
		return Start{}, err
	}
	now, err := d.look(ctx, nil, rules)
	if err != nil {
		return Start{}, err
	}
	p := &plan{writes: map[string]gitstore.Edit{}}
	conflicts, err := d.planMerge(ctx, p, from, to, now)
	if err == nil {
		err = p.carryOut(writer{d.root, d.store})
	}
	if err != nil {
		return Start{}, fmt.Errorf("bring shelved work back: %w", err)
	}
	base, err := d.Snapshot(ctx, rules)
	return Start{Base: base, Onto: now.tree(), Conflicts: conflicts}, err
}

func (d *Directory) planMerge(ctx context.Context, p *plan, from, to, now *snapshot) ([]string, error) {
	shelved, err := fileEdits(d.store, from, to)
	if err != nil {
		return nil, err
	}
	var work []gitstore.Edit
	for _, edit := range shelved {
		if !edit.ignored && !now.view.ignored(edit.Path) && reversible(edit.Edit) {
			work = append(work, gitstore.Edit{Path: edit.Path, To: canonical(edit.To)})
		} else if now.view.sees(edit.Path) {
			// Ignored files are not merged: they come back where nothing else has taken their place.
			current, err := d.store.Lookup(now.files, edit.Path)
			if err != nil {
				return nil, err
			}
			p.add(edit.Edit, current, true)
		}
	}
	kept := newSieve(d.store, func(_ *view, _ string, node gitstore.Node) bool { return node.Mode == gitstore.Opaque })
	base, err := kept.project(from)
	if err != nil {
		return nil, err
	}
	ours, err := kept.project(now)
	if err != nil {
		return nil, err
	}
	theirs, err := d.store.Apply(base, work)
	if err != nil {
		return nil, err
	}
	merged, conflicts, err := d.store.Merge(ctx, base, ours, theirs)
	if err != nil {
		return nil, err
	}
	edits, err := d.store.Diff(ours, merged)
	for _, edit := range edits {
		if err := d.planMerged(p, edit, to, now); err != nil {
			return nil, err
		}
	}
	return conflicts, err
}

// planMerged plans one of a merge's edits, with the permission bits that the merge did not carry.
func (d *Directory) planMerged(p *plan, edit gitstore.Edit, to, now *snapshot) error {
	current, err := d.store.Lookup(now.files, edit.Path)
	if err != nil {
		return err
	}
	shelved, err := d.store.Lookup(to.files, edit.Path)
	for _, source := range []gitstore.Node{current, shelved} {
		if source.Mode.Canonical() == edit.To.Mode {
			edit.To.Mode = source.Mode
			break
		}
	}
	if current.Mode == gitstore.Dir {
		current = gitstore.Node{}
	}
	if !now.view.sees(edit.Path) {
		p.refused = append(p.refused, edit.Path) // what stands there is not known
	}
	p.add(edit, canonical(current), false)
	return err
}

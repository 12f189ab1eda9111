package workspace

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// snapshot is a directory at one moment. It is stored as a tree of four entries.
type snapshot struct {
	id gitstore.ID
	// files holds the project's files and the small ignored ones. The view tells them apart.
	files gitstore.ID
	// git holds hooks and configuration.
	git    gitstore.ID
	view   *view
	viewID gitstore.ID
	repos  []repoState
}

func (s *snapshot) tree() events.Tree { return events.Tree{ID: s.id.String()} }

// look takes a snapshot through base's view or, with no base, through the rules as they now stand.
func (d *Directory) look(ctx context.Context, base *snapshot, rules Rules) (*snapshot, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.store.Init(); err != nil {
		return nil, err
	}
	d.cache.load()
	snap, known := &snapshot{view: newView(rules)}, []repoState(nil)
	if base != nil {
		snap.view, snap.viewID, known = base.view, base.viewID, base.repos
	}
	snap.view.skip(d.root, append([]string{d.home}, rules.Skip...))
	s := &scanner{root: d.root, cache: d.cache, view: snap.view, readIgnores: base == nil, keepIgnored: true}

	var mu sync.Mutex
	record := func(r userRepo, above, below string) error {
		if base == nil {
			if err := r.inform(ctx, d.cache, snap.view, above, below); err != nil {
				return err
			}
		}
		state, err := r.state(ctx, d.cache, below, known)
		snap.repos = append(snap.repos, state)
		return err
	}
	s.onRepo = func(dir string) error {
		mu.Lock()
		defer mu.Unlock()
		if r, ok := repoAt(filepath.Join(d.root, dir)); ok {
			return record(r, "", dir)
		}
		return nil
	}
	if r, prefix, ok := repoAround(d.root); ok {
		if err := record(r, prefix, ""); err != nil {
			return nil, err
		}
	}
	var err error
	if snap.files, err = s.scan(ctx); err != nil {
		return nil, err
	}
	slices.SortFunc(snap.repos, func(a, b repoState) int { return strings.Compare(a.Dir, b.Dir) })
	if snap.git, err = s.gitFiles(slices.Concat(known, snap.repos)); err != nil {
		return nil, err
	}
	if err := snap.write(d.store); err != nil {
		return nil, err
	}
	d.last = snap
	return snap, d.cache.save()
}

// skip adds those of the absolute paths that lie in the project.
func (v *view) skip(root string, paths []string) {
	for _, path := range paths {
		inside, ok := strings.CutPrefix(resolve(root, path), root+"/")
		if ok && !slices.Contains(v.Skip, inside) {
			v.Skip = append(v.Skip, inside)
		}
	}
}

// state reads a repository's refs. One that is known keeps its hook folders, whatever its settings now say.
func (r userRepo) state(ctx context.Context, c *cache, dir string, known []repoState) (state repoState, err error) {
	state = repoState{Repo: r, Dir: dir, Hooks: []string{resolve(r.Common, "hooks")}}
	if i := slices.IndexFunc(known, func(s repoState) bool { return s.Repo == r }); i >= 0 {
		state.Hooks = known[i].Hooks
	} else if s, err := r.settings(ctx, c); err != nil {
		return state, err
	} else if s.hooksPath != "" {
		state.Hooks = append(state.Hooks, s.hooksPath)
	}
	state.Refs, err = r.refs(ctx, c)
	return state, err
}

func (s *snapshot) write(store gitstore.Store) error {
	var err error
	if s.viewID.IsZero() {
		if s.viewID, err = writeRecord(store, s.view); err != nil {
			return err
		}
	}
	repos, err := writeRecord(store, s.repos)
	if err != nil {
		return err
	}
	s.id, err = store.WriteTree(gitstore.Entries{
		"files": gitstore.Folder(s.files), "git": gitstore.Folder(s.git),
		"view": {Mode: gitstore.File, ID: s.viewID}, "repos": {Mode: gitstore.File, ID: repos},
	})
	return err
}

func (d *Directory) read(tree events.Tree) (*snapshot, error) {
	id, err := gitstore.ParseID(tree.ID)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoSnapshot, err)
	}
	entries, err := d.store.ReadTree(id)
	if err != nil {
		return nil, err
	}
	s := &snapshot{id: id, files: entries["files"].ID, git: entries["git"].ID, viewID: entries["view"].ID}
	if s.viewID.IsZero() {
		return nil, fmt.Errorf("%w: %s is not a snapshot", ErrNoSnapshot, id)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.last != nil && d.last.viewID == s.viewID {
		s.view = d.last.view
	} else if err := readRecord(d.store, s.viewID, &s.view); err != nil {
		return nil, err
	}
	err = readRecord(d.store, entries["repos"].ID, &s.repos)
	d.followMoves(s.repos)
	return s, err
}

func (d *Directory) readSpan(span events.Span) (from, to *snapshot, err error) {
	if from, err = d.read(span.From); err == nil {
		to, err = d.read(span.To)
	}
	return from, to, err
}

func writeRecord[T any](store gitstore.Store, record T) (gitstore.ID, error) {
	var raw bytes.Buffer
	if err := msgpack.NewEncoder(&raw).SetSortMapKeys(true).Encode(record); err != nil {
		return gitstore.ID{}, err
	}
	return store.Write(gitstore.Blob, raw.Bytes())
}

func readRecord[T any](store gitstore.Store, id gitstore.ID, record *T) error {
	raw, err := store.Read(gitstore.Blob, id)
	if err != nil {
		return err
	}
	return msgpack.Unmarshal(raw, record)
}

// fileEdits lists the files that differ between two snapshots. A file that one of them could not see is no edit.
func fileEdits(store gitstore.Store, from, to *snapshot) ([]fileEdit, error) {
	edits, err := store.Diff(from.files, to.files)
	var found []fileEdit
	for _, edit := range edits {
		if !from.view.sees(edit.Path) || !to.view.sees(edit.Path) {
			continue
		}
		e := from.view.classify(edit)
		e.ignored = e.ignored || to.view.ignored(edit.Path)
		found = append(found, e)
	}
	return found, err
}

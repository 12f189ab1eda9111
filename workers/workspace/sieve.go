package workspace

import (
	"slices"
	"strings"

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
}

func (s *snapshot) tree() events.Tree { return events.Tree{ID: s.id.String()} }

// skip adds those of the absolute paths that lie in the project.
func (v *view) skip(root string, paths []string) {
	for _, path := range paths {
		inside, ok := strings.CutPrefix(resolve(root, path), root+"/")
		if ok && !slices.Contains(v.Skip, inside) {
			v.Skip = append(v.Skip, inside)
		}
	}
}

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
		case isGitDir(name), node.Mode == gitstore.Opaque:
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

func reversed(edit gitstore.Edit) gitstore.Edit {
	return gitstore.Edit{Path: edit.Path, From: edit.To, To: edit.From}
}

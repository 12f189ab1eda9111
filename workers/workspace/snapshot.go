package workspace

import (
	"fmt"
	"path"
	"sync"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/workers/privacy"
	"loopx/workers/workspace/gitstore"
	"loopx/workers/workspace/ignore"
)

// snapshots reads the trees of schema 1 that hold a whole directory. Such a tree's entry "files" holds the
// project's files and the small ignored ones, and its entry "view" tells them apart.
type snapshots struct {
	store gitstore.Store
	// keepOpaque keeps the entries that stand for a file whose content was not stored.
	keepOpaque bool

	mu    sync.Mutex
	views map[gitstore.ID]*storedView
}

// storedView is the record "view". Its exported fields are a stored format.
type storedView struct {
	// Prefix is the project's folder within its repository: "" or ending in a slash.
	Prefix string
	// Ignores maps a folder, written like Prefix and from the same top, to the text of its ignore rules.
	Ignores map[string]string
	// Tracked is what git tracked, sorted, and relative to the project.
	Tracked []string

	stacks map[string]*ignore.Stack
	plain  map[storedFolder]gitstore.ID
}

type storedFolder struct {
	tree gitstore.ID
	dir  string
}

// plain returns a snapshot's project files with git's modes, less the untracked ones that look like secrets.
func (s *snapshots) plain(snapshot gitstore.ID) (gitstore.ID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := s.store.ReadTree(snapshot)
	if err != nil {
		return gitstore.ID{}, err
	}
	if !entries["view"].Mode.IsRegular() {
		return gitstore.ID{}, fmt.Errorf("%w: %s is not a snapshot", ErrNoSnapshot, snapshot)
	}
	v, err := s.view(entries["view"].ID)
	if err != nil {
		return gitstore.ID{}, err
	}
	return s.sieve(v, storedFolder{tree: entries["files"].ID})
}

func (s *snapshots) view(id gitstore.ID) (*storedView, error) {
	if v := s.views[id]; v != nil {
		return v, nil
	}
	raw, err := s.store.Read(gitstore.Blob, id)
	if err != nil {
		return nil, err
	}
	v := &storedView{stacks: map[string]*ignore.Stack{}, plain: map[storedFolder]gitstore.ID{}}
	if err := msgpack.Unmarshal(raw, v); err != nil {
		return nil, fmt.Errorf("read the ignore rules of a snapshot: %w", err)
	}
	const mostViews = 8 // each lists every tracked file
	if s.views == nil || len(s.views) >= mostViews {
		s.views = map[gitstore.ID]*storedView{}
	}
	s.views[id] = v
	return v, nil
}

func (s *snapshots) sieve(v *storedView, folder storedFolder) (gitstore.ID, error) {
	if id, ok := v.plain[folder]; ok && s.store.Has(id) {
		return id, nil
	}
	entries, err := s.store.ReadTree(folder.tree)
	if err != nil {
		return gitstore.ID{}, err
	}
	kept := gitstore.Entries{}
	for name, node := range entries {
		file := folder.dir + name
		switch {
		case isGitDir(name), node.Mode == gitstore.Opaque && !s.keepOpaque:
		case node.Mode == gitstore.Dir:
			id, err := s.sieve(v, storedFolder{node.ID, file + "/"})
			if err != nil {
				return gitstore.ID{}, err
			}
			kept[name] = gitstore.Folder(id)
		case holdsPath(v.Tracked, file) || !v.matches(file, false) && !privacy.SecretFile(file):
			kept[name] = gitstore.Node{Mode: node.Mode.Canonical(), ID: node.ID}
		}
	}
	id, err := s.store.WriteTree(kept)
	if err != nil {
		return gitstore.ID{}, err
	}
	v.plain[folder] = id
	return id, nil
}

// matches reports whether the ignore rules match the path or one of its folders.
func (v *storedView) matches(file string, isDir bool) bool {
	dir, _ := path.Split(file)
	if dir != "" && v.matches(dir[:len(dir)-1], true) {
		return true
	}
	return v.stack(v.Prefix+dir).Match(v.Prefix+file, isDir)
}

func (v *storedView) stack(dir string) *ignore.Stack {
	stack, ok := v.stacks[dir]
	if ok {
		return stack
	}
	if dir != "" {
		parent, _ := path.Split(dir[:len(dir)-1])
		stack = v.stack(parent)
	}
	v.stacks[dir] = stack.Push(dir, v.Ignores[dir])
	return v.stacks[dir]
}

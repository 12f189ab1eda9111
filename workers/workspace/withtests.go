package workspace

import (
	"context"
	"path"

	"github.com/bmatcuk/doublestar/v4"

	"loopx/events"
	"loopx/workers/suite"
	"loopx/workers/workspace/gitstore"
)

// Mix is one tree's code with another's tests. The lists compare the first with the second, and hold
// what was put back: Added are the files that only the code has.
type Mix struct {
	Tree                    events.Tree
	Added, Changed, Removed []string
}

// WithTests returns the tree code with its tests as they are in the tree tests, or code itself if they are the same.
func (r *Trees) WithTests(ctx context.Context, code, tests events.Tree, scope suite.Scope) (mix Mix, err error) {
	if code.ID == tests.ID {
		return Mix{Tree: code}, nil
	}
	err = r.with(ctx, []events.Tree{code, tests}, func(ids []gitstore.ID) error {
		mix = Mix{Tree: code}
		edits, err := r.testEdits(ids[0], ids[1], scope, &mix)
		if err != nil || len(edits) == 0 {
			return err
		}
		id, err := r.store.Apply(ids[0], edits)
		if err != nil {
			return err
		}
		mix.Tree, err = r.keep(ctx, id, code)
		return err
	})
	return mix, err
}

// testEdits returns the edits that put the tests back, and lists them in mix.
func (r *Trees) testEdits(code, tests gitstore.ID, scope suite.Scope, mix *Mix) ([]gitstore.Edit, error) {
	differing, err := r.store.Diff(code, tests)
	if err != nil {
		return nil, err
	}
	files := &treeReader{store: r.store, folders: map[gitstore.ID]gitstore.Entries{}}
	s := suite.New(scope, storedTree{files, code}, storedTree{files, tests})
	var edits []gitstore.Edit
	for _, edit := range differing {
		if anyCovers(scope.Except, edit.Path) {
			continue
		}
		whole, content := s.Restore(edit.Path, !edit.To.Exists())
		if content != nil {
			edit.To.Mode = edit.From.Mode
			edit.To.ID, err = r.store.Write(gitstore.Blob, content)
			if err != nil {
				return nil, err
			}
		} else if !whole {
			continue
		}
		edits = append(edits, edit)
		switch {
		case !edit.From.Exists():
			mix.Removed = append(mix.Removed, edit.Path)
		case !files.lookup(tests, edit.Path).Exists():
			mix.Added = append(mix.Added, edit.Path)
		default:
			mix.Changed = append(mix.Changed, edit.Path)
		}
	}
	return edits, files.err
}

// treeReader reads each folder once, and keeps the first error.
type treeReader struct {
	store   gitstore.Store
	folders map[gitstore.ID]gitstore.Entries
	err     error
}

func (t *treeReader) entries(folder gitstore.Node) gitstore.Entries {
	if folder.Mode != gitstore.Dir || t.err != nil {
		return nil
	}
	if _, ok := t.folders[folder.ID]; !ok {
		t.folders[folder.ID], t.err = t.store.ReadTree(folder.ID)
	}
	return t.folders[folder.ID]
}

func (t *treeReader) lookup(root gitstore.ID, file string) gitstore.Node {
	if file == "." || file == "/" {
		return gitstore.Folder(root)
	}
	return t.entries(t.lookup(root, path.Dir(file)))[path.Base(file)]
}

// storedTree is a tree as package suite reads it.
type storedTree struct {
	*treeReader
	root gitstore.ID
}

func (t storedTree) Read(file string) (content []byte) {
	if node := t.lookup(t.root, file); node.Mode.IsRegular() && t.err == nil {
		content, t.err = t.store.Read(gitstore.Blob, node.ID)
	}
	return content
}

func (t storedTree) Glob(pattern string) []string {
	dir, rest := doublestar.SplitPattern(pattern)
	return t.match(dir, t.lookup(t.root, dir), pattern, path.Dir(rest) != "." || rest == "**")
}

func (t storedTree) match(dir string, folder gitstore.Node, pattern string, deep bool) (files []string) {
	for name, node := range t.entries(folder) {
		file := path.Join(dir, name)
		if node.Mode != gitstore.Dir && doublestar.MatchUnvalidated(pattern, file) {
			files = append(files, file)
		} else if deep {
			files = append(files, t.match(file, node, pattern, deep)...)
		}
	}
	return files
}

package scratch

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// MountPoints returns a function that removes what a host's bubblewrap sandbox has left in the
// workspace since now. To protect names such as .git, that sandbox makes an empty folder or an
// empty read-only file for each, and would leave them to count as the agent's changes.
func MountPoints(workspace string) (remove func()) {
	hidden := func() []string {
		names, _ := fs.Glob(os.DirFS(workspace), ".*")
		return names
	}
	before := hidden()
	return func() {
		for _, name := range hidden() {
			if path := filepath.Join(workspace, name); !slices.Contains(before, name) && hollow(path) {
				_ = os.RemoveAll(path)
			}
		}
	}
}

// hollow reports whether path holds nothing but folders and empty read-only files.
func hollow(path string) bool {
	return filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && (info.Mode() != 0o444 || info.Size() > 0) {
			return fs.ErrExist
		}
		return err
	}) == nil
}

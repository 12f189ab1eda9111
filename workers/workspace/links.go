package workspace

import (
	"path"
	"slices"
	"strings"

	"loopx/workers/protect"
	"loopx/workers/workspace/gitstore"
)

// throughLinks returns the rules with protection extended to what protected paths lead to through the tree's symlinks.
func (r Rules) throughLinks(store gitstore.Store, tree gitstore.ID) (Rules, error) {
	const maxLinks = 8
	protected := slices.Clone(r.Protected)
	for _, entry := range r.Protected {
		glob, _ := protect.Split(entry)
		section := entry[len(glob):]
		for range maxLinks {
			target, err := followLink(store, tree, path.Clean(glob))
			if err != nil {
				return r, err
			}
			if target == "" {
				break
			}
			glob = target
			protected = append(protected, glob+section)
		}
	}
	r.Protected = protected
	return r, nil
}

// followLink rewrites a path by the first symlink on it. It returns "" if there is none, or its target is absolute.
func followLink(store gitstore.Store, tree gitstore.ID, file string) (string, error) {
	names := strings.Split(file, "/")
	for i, name := range names {
		node, err := store.Lookup(tree, name)
		if node.Mode == gitstore.Dir {
			tree = node.ID
			continue
		} else if node.Mode != gitstore.Symlink {
			return "", err
		}
		target, err := store.Read(gitstore.Blob, node.ID)
		if err != nil || path.IsAbs(string(target)) {
			return "", err
		}
		return path.Join(path.Join(names[:i]...), string(target), path.Join(names[i+1:]...)), nil
	}
	return "", nil
}

package gitstore

import (
	"maps"
	"path"
	"slices"
)

// Visitor is told of a file or a folder, and says whether to go into a folder.
type Visitor func(path string, node Node) (enter bool, err error)

// Walk visits everything under root.
func (s Store) Walk(root ID, visit Visitor) error { return s.WalkNew(root, ID{}, visit) }

// WalkNew is Walk less whatever stands at the same path in old, so it costs only what differs.
func (s Store) WalkNew(root, old ID, visit Visitor) error { return s.walk(root, old, "", visit) }

func (s Store) walk(tree, old ID, dir string, visit Visitor) error {
	entries, err := s.ReadTree(tree)
	if err != nil {
		return err
	}
	before, err := s.ReadTree(old)
	if err != nil {
		return err
	}
	maps.DeleteFunc(entries, func(name string, node Node) bool { return before[name] == node })
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		node := entries[name]
		file := path.Join(dir, name)
		enter, err := visit(file, node)
		if err != nil {
			return err
		}
		if !enter || node.Mode != Dir {
			continue
		}
		_, oldTree := before[name].split()
		if err := s.walk(node.ID, oldTree, file, visit); err != nil {
			return err
		}
	}
	return nil
}

// Reach adds a tree's objects to seen, and returns those that were new to it.
func (s Store) Reach(root ID, seen Set) (fresh []ID, err error) { return s.reach(root, ID{}, seen) }

// Added returns the objects that someone who has old needs in order to have root. What was moved is
// not among them, but a copy is.
func (s Store) Added(root, old ID) ([]ID, error) {
	gone := Set{}
	if _, err := s.reach(old, root, gone); err != nil {
		return nil, err
	}
	return s.reach(root, old, gone)
}

func (s Store) reach(root, old ID, seen Set) (fresh []ID, err error) {
	visit := func(_ string, node Node) (bool, error) {
		if node.Mode == Opaque || node.ID.IsZero() || seen[node.ID] {
			return false, nil
		}
		seen[node.ID] = true
		fresh = append(fresh, node.ID)
		return true, nil
	}
	if enter, _ := visit("", Folder(root)); enter {
		err = s.WalkNew(root, old, visit)
	}
	return fresh, err
}

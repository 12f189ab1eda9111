package gitstore

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Mode is git's file mode. A private tree may keep all of a regular file's permission bits.
type Mode uint32

// The modes that git knows.
const (
	Dir        Mode = 0o040000
	File       Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000
	// Opaque is an entry with no object behind it: git's submodule, or a file whose content is not kept.
	Opaque Mode = 0o160000
)

// Regular returns the mode of a regular file with these permission bits.
func Regular(perm uint32) Mode { return Mode(0o100000 | perm&0o777) }

// IsRegular reports whether m is a regular file's.
func (m Mode) IsRegular() bool { return m&^0o777 == 0o100000 }

// Canonical drops the permission bits that git does not keep.
func (m Mode) Canonical() Mode {
	switch {
	case !m.IsRegular():
		return m
	case m&0o100 != 0:
		return Executable
	}
	return File
}

// Node is what stands at a path. The zero Node is "nothing".
type Node struct {
	Mode Mode
	ID   ID
}

// Exists reports whether something stands at the path.
func (n Node) Exists() bool { return n.Mode != 0 }

// Folder returns the node of a tree. A zero id gives nothing: git keeps no empty folders.
func Folder(id ID) Node {
	if id.IsZero() {
		return Node{}
	}
	return Node{Dir, id}
}

// split separates the two things that a node can be.
func (n Node) split() (leaf Node, tree ID) {
	if n.Mode == Dir {
		return Node{}, n.ID
	}
	return n, ID{}
}

// Entries is one folder, by name.
type Entries map[string]Node

// Set is a set of objects.
type Set map[ID]bool

// Edit is a difference at one path.
type Edit struct {
	Path     string
	From, To Node
}

// WriteTree stores a folder. An empty one gives the zero ID.
func (s Store) WriteTree(entries Entries) (ID, error) {
	keys := make([]string, 0, len(entries))
	for name, node := range entries {
		if node.Mode == Dir {
			name += "/" // git's order
		}
		if node.Exists() {
			keys = append(keys, name)
		}
	}
	if len(keys) == 0 {
		return ID{}, nil
	}
	slices.Sort(keys)
	raw := make([]byte, 0, 48*len(keys))
	for _, key := range keys {
		name := strings.TrimSuffix(key, "/")
		node := entries[name]
		raw = fmt.Appendf(raw, "%o %s\x00", uint32(node.Mode), name)
		raw = append(raw, node.ID[:]...)
	}
	return s.Write(Tree, raw)
}

// Root returns an id that git accepts for the tree: the empty tree's in place of zero.
func (s Store) Root(id ID) (ID, error) {
	if id.IsZero() {
		return s.Write(Tree, nil)
	}
	return id, nil
}

// ReadTree returns a folder.
func (s Store) ReadTree(id ID) (Entries, error) {
	raw, err := s.Read(Tree, id)
	if err != nil {
		return nil, err
	}
	entries := Entries{}
	for len(raw) > 0 {
		head, rest, _ := bytes.Cut(raw, []byte{0})
		octal, name, _ := strings.Cut(string(head), " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || mode == 0 || len(rest) < len(id) || entries[name].Exists() ||
			name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return nil, fmt.Errorf("tree %s is malformed at %q", id, name)
		}
		entries[name] = Node{Mode(mode), ID(rest[:len(id)])}
		raw = rest[len(id):]
	}
	return entries, nil
}

// Lookup returns what stands at a path under root.
func (s Store) Lookup(root ID, file string) (Node, error) {
	node := Folder(root)
	for name := range strings.SplitSeq(file, "/") {
		_, tree := node.split()
		entries, err := s.ReadTree(tree)
		if err != nil {
			return Node{}, err
		}
		node = entries[name]
	}
	return node, nil
}

// Diff lists the files that differ, in order. From the zero ID, that is every file.
func (s Store) Diff(from, to ID) ([]Edit, error) { return s.diff(nil, "", from, to) }

func (s Store) diff(edits []Edit, dir string, from, to ID) ([]Edit, error) {
	if from == to {
		return edits, nil
	}
	before, err := s.ReadTree(from)
	if err != nil {
		return nil, err
	}
	after, err := s.ReadTree(to)
	if err != nil {
		return nil, err
	}
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		oldLeaf, oldTree := before[name].split()
		newLeaf, newTree := after[name].split()
		if oldLeaf != newLeaf {
			edits = append(edits, Edit{dir + name, oldLeaf, newLeaf})
		}
		edits, err = s.diff(edits, dir+name+"/", oldTree, newTree)
		if err != nil {
			return nil, err
		}
	}
	return edits, nil
}

// Apply returns root with each edit's To at its path. What is written replaces whatever is in its way.
func (s Store) Apply(root ID, edits []Edit) (ID, error) {
	entries, err := s.ReadTree(root)
	if err != nil {
		return ID{}, err
	}
	below := map[string][]Edit{}
	for _, edit := range edits {
		if name, rest, nested := strings.Cut(edit.Path, "/"); nested {
			below[name] = append(below[name], Edit{Path: rest, To: edit.To})
		} else if edit.To.Mode == Dir {
			entries[name] = Folder(edit.To.ID)
		} else if edit.To.Exists() || entries[name].Mode != Dir {
			entries[name] = edit.To
		}
	}
	for name, edits := range below {
		leaf, tree := entries[name].split()
		tree, err := s.Apply(tree, edits)
		if err != nil {
			return ID{}, err
		}
		entries[name] = Folder(tree)
		if tree.IsZero() {
			entries[name] = leaf
		}
	}
	return s.WriteTree(entries)
}

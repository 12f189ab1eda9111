package gitstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// MaxMerged is the size of the largest file whose lines are merged. Git holds every version of one in memory.
const MaxMerged = 16 << 20

// The sides of a merge, as conflict markers name them.
const (
	ourLabel   = "current"
	theirLabel = "incoming"
)

// side is what one side of a merge has changed.
type side struct {
	files   map[string]Node
	folders map[string]bool
}

func sideOf(edits []Edit) side {
	s := side{map[string]Node{}, map[string]bool{}}
	for _, edit := range edits {
		s.files[edit.Path] = edit.To
		for dir := path.Dir(edit.Path); dir != "."; dir = path.Dir(dir) {
			s.folders[dir] = s.folders[dir] || edit.To.Exists()
		}
	}
	return s
}

// clashes reports whether an edit of the other side meets one of this side.
func (s side) clashes(edit Edit) bool {
	if node, ok := s.files[edit.Path]; ok {
		return node != edit.To
	}
	return edit.To.Exists() && s.crosses(edit.Path)
}

// crosses reports whether this side has put a folder at a file's path, or a file in place of one of its folders.
func (s side) crosses(file string) bool {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if s.files[dir].Exists() {
			return true
		}
	}
	return s.folders[file]
}

// Merge applies the change from base to theirs onto ours. Where they conflict, the tree has git's markers.
// Changes to different paths are merged without git.
func (s Store) Merge(ctx context.Context, base, ours, theirs ID) (tree ID, conflicts []string, err error) {
	ourEdits, err := s.Diff(base, ours)
	if err != nil {
		return ID{}, nil, err
	}
	theirEdits, err := s.Diff(base, theirs)
	if err != nil {
		return ID{}, nil, err
	}
	if !slices.ContainsFunc(theirEdits, sideOf(ourEdits).clashes) {
		tree, err = s.Apply(ours, theirEdits)
		return tree, nil, err
	}
	large, conflicts, err := s.mergeLarge(ourEdits, theirEdits)
	if err != nil {
		return ID{}, nil, err
	}
	var hidden []Edit
	for _, edit := range large {
		hidden = append(hidden, Edit{Path: edit.Path})
	}
	trees := []ID{base, ours, theirs}
	for i := range trees {
		trees[i], err = s.Apply(trees[i], hidden)
		if err != nil {
			return ID{}, nil, err
		}
	}
	tree, more, err := s.mergeTree(ctx, trees[0], trees[1], trees[2])
	if err != nil {
		return ID{}, nil, err
	}
	tree, err = s.Apply(tree, large)
	return tree, append(conflicts, more...), err
}

// mergeLarge settles the paths that hold a file too large to show to git. In a conflict, ours stays.
func (s Store) mergeLarge(ourEdits, theirEdits []Edit) (settled []Edit, conflicts []string, err error) {
	ours, theirs := sideOf(ourEdits), sideOf(theirEdits)
	seen := map[string]bool{}
	for _, edit := range slices.Concat(ourEdits, theirEdits) {
		large, err := s.anyLarge(edit.From, edit.To)
		if err != nil {
			return nil, nil, err
		}
		if !large || seen[edit.Path] || ours.crosses(edit.Path) || theirs.crosses(edit.Path) {
			continue
		}
		seen[edit.Path] = true
		our, byUs := ours.files[edit.Path]
		their, byThem := theirs.files[edit.Path]
		if byUs {
			edit.To = our
		}
		if byUs && byThem && our != their {
			conflicts = append(conflicts, edit.Path)
		}
		settled = append(settled, edit)
	}
	return settled, conflicts, nil
}

func (s Store) anyLarge(nodes ...Node) (bool, error) {
	for _, node := range nodes {
		if !node.Mode.IsRegular() {
			continue
		}
		r, size, err := s.Open(node.ID)
		if err != nil {
			return false, err
		}
		r.Close()
		if size > MaxMerged {
			return true, nil
		}
	}
	return false, nil
}

func (s Store) mergeTree(ctx context.Context, base, ours, theirs ID) (tree ID, conflicts []string, err error) {
	// merge-tree takes commits before git 2.40, and labels the markers with the names it is given.
	// Naming them through refs in a scratch repository keeps those labels readable and the store shared.
	scratch, err := os.MkdirTemp(s.Dir, "merge-")
	if err != nil {
		return ID{}, nil, err
	}
	defer os.RemoveAll(scratch)
	if err := os.Symlink("../objects", scratch+"/objects"); err != nil {
		return ID{}, nil, err
	}
	root, err := s.WriteCommit(base, nil, time.Time{}, "base")
	if err != nil {
		return ID{}, nil, err
	}
	for name, side := range map[string]ID{ourLabel: ours, theirLabel: theirs} {
		commit, err := s.WriteCommit(side, []ID{root}, time.Time{}, name)
		if err != nil {
			return ID{}, nil, err
		}
		if err := WriteFile(scratch+"/refs/heads/"+name, Lines([]ID{commit})); err != nil {
			return ID{}, nil, err
		}
	}
	if err := (Store{scratch}).Init(); err != nil {
		return ID{}, nil, err
	}
	out, err := Git{Dir: scratch}.Run(ctx, nil,
		"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ourLabel, theirLabel)
	exit, refused := errors.AsType[*ExitError](err)
	conflicted := refused && exit.Code == 1
	fields := Fields(out)
	if len(fields) == 0 || err != nil && !conflicted {
		return ID{}, nil, fmt.Errorf("merge (it needs git 2.38 or later): %w", err)
	}
	conflicts = slices.DeleteFunc(fields[1:], func(path string) bool { return path == "" })
	if conflicted && len(conflicts) == 0 {
		conflicts = []string{"."} // some conflicts between renamed folders name no file
	}
	tree, err = ParseID(fields[0])
	if tree == Hash(Tree, nil) {
		tree = ID{} // git knows the empty tree without storing it
	}
	return tree, conflicts, err
}

// Carry is Merge, except that a file in conflict stays as ours has it.
func (s Store) Carry(ctx context.Context, base, ours, theirs ID) (ID, error) {
	for {
		tree, conflicts, err := s.Merge(ctx, base, ours, theirs)
		if err != nil || len(conflicts) == 0 {
			return tree, err
		}
		ourEdits, err := s.Diff(base, ours)
		if err != nil {
			return ID{}, err
		}
		edits, err := s.Diff(base, theirs)
		if err != nil {
			return ID{}, err
		}
		rest := slices.DeleteFunc(slices.Clone(edits), func(edit Edit) bool {
			return slices.ContainsFunc(conflicts, edit.causes)
		})
		if len(rest) == len(edits) { // the conflict is named after where ours moved the file
			rest = slices.DeleteFunc(rest, sideOf(ourEdits).clashes)
		}
		theirs, err = s.Apply(base, rest)
		if err != nil {
			return ID{}, err
		}
	}
}

// causes reports whether an edit is at or under a path in conflict. Git adds a label to a file that it moves aside.
func (e Edit) causes(conflict string) bool {
	conflict = strings.TrimSuffix(conflict, "~"+ourLabel)
	conflict = strings.TrimSuffix(conflict, "~"+theirLabel)
	return e.Path == conflict || strings.HasPrefix(e.Path, conflict+"/")
}

// MergeText merges the lines of three blobs. It gives the zero ID if they conflict, or are binary or too large.
func (s Store) MergeText(ctx context.Context, base, ours, theirs ID) (ID, error) {
	large, err := s.anyLarge(Node{File, base}, Node{File, ours}, Node{File, theirs})
	if err != nil || large {
		return ID{}, err
	}
	scratch, err := os.MkdirTemp(s.Dir, "merge-")
	if err != nil {
		return ID{}, err
	}
	defer os.RemoveAll(scratch)
	args := []string{"merge-file", "--stdout", "--quiet"}
	for i, id := range []ID{ours, base, theirs} {
		name := filepath.Join(scratch, fmt.Sprint(i))
		if err := s.Extract(id, name, 0o600); err != nil {
			return ID{}, err
		}
		args = append(args, name)
	}
	merged, err := s.Git().Run(ctx, nil, args...)
	if Refused(err) {
		return ID{}, nil
	}
	if err != nil {
		return ID{}, err
	}
	return s.Write(Blob, merged)
}

// Extract writes a blob to a new file.
func (s Store) Extract(id ID, path string, perm os.FileMode) error {
	content, _, err := s.Open(id)
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

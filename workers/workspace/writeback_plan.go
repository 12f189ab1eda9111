package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"

	"loopx/workers/workspace/gitstore"
)

// planner works out, without writing to the directory, what a write-back has to do there.
type planner struct {
	root  string
	store gitstore.Store
	to    gitstore.ID
	// edits holds the work by path. For a path that an earlier attempt wrote, From is still the base's.
	edits map[string]gitstore.Edit
	// reached holds the work's versions that earlier attempts wrote.
	reached map[string]gitstore.Node
	// emptied holds the folders from which the work removes a file.
	emptied map[string]bool
	// listings holds the names in each folder that was looked at, by their folded form.
	listings map[string]map[string][]string
	// wanted holds the folders of the tree to.
	wanted map[string]gitstore.Entries
}

// planSwaps returns the swaps that bring the work into the directory, removals first, or the paths in conflict.
func (r *Trees) planSwaps(
	ctx context.Context, from, to gitstore.ID, edits []gitstore.Edit,
) (swaps []swap, conflicts []string, err error) {
	p := &planner{
		root: r.Project, store: r.store, to: to, reached: r.progressOf(r.GoalID, from).Reached,
		edits: map[string]gitstore.Edit{}, emptied: map[string]bool{},
		listings: map[string]map[string][]string{}, wanted: map[string]gitstore.Entries{},
	}
	if err := p.add(edits); err != nil {
		return nil, nil, err
	}
	prefix := tempPrefix + rand.Text()[:10]
	var removals, writes []swap
	for i, file := range slices.Sorted(maps.Keys(p.edits)) {
		s, ok, err := p.swapFor(ctx, p.edits[file])
		for try := 1; errors.Is(err, errSaved) && try < writeAttempts; try++ {
			s, ok, err = p.swapFor(ctx, p.edits[file])
		}
		if err != nil && !errors.Is(err, errSaved) {
			return nil, nil, err
		}
		if !ok {
			conflicts = append(conflicts, file)
			continue
		}
		if s.New == s.Seen {
			continue
		}
		dir, err := p.lastingFolder(file)
		if err != nil {
			return nil, nil, err
		}
		s.Temp = path.Join(dir, fmt.Sprintf("%s-%d", prefix, i))
		if s.New.Exists() {
			writes = append(writes, s)
		} else {
			removals = append(removals, s)
		}
	}
	return append(removals, writes...), conflicts, nil
}

// add takes in the work, and the paths that an earlier attempt changed and the work no longer does.
func (p *planner) add(edits []gitstore.Edit) error {
	for _, edit := range edits {
		p.edits[edit.Path] = edit
	}
	for file := range p.reached {
		if _, ok := p.edits[file]; ok {
			continue
		}
		node, err := p.wantedAt(file)
		if err != nil {
			return err
		}
		if node.Mode == gitstore.Dir {
			node = gitstore.Node{}
		}
		p.edits[file] = gitstore.Edit{Path: file, From: node, To: node}
	}
	for file := range p.edits {
		for dir := path.Dir(file); dir != "." && p.removes(file); dir = path.Dir(dir) {
			p.emptied[dir] = true
		}
	}
	return nil
}

func (p *planner) removes(file string) bool {
	edit, ok := p.edits[file]
	return ok && !edit.To.Exists()
}

func (p *planner) wantedAt(file string) (gitstore.Node, error) {
	if file == "." {
		return gitstore.Folder(p.to), nil
	}
	dir := path.Dir(file)
	if p.wanted[dir] == nil {
		folder, err := p.wantedAt(dir)
		if err != nil || folder.Mode != gitstore.Dir {
			return gitstore.Node{}, err
		}
		entries, err := p.store.ReadTree(folder.ID)
		if err != nil {
			return gitstore.Node{}, err
		}
		p.wanted[dir] = entries
	}
	return p.wanted[dir][path.Base(file)], nil
}

// lastingFolder returns the nearest of a file's folders that is there both before and after the write-back.
func (p *planner) lastingFolder(file string) (string, error) {
	dir := "."
	for name := range strings.SplitSeq(path.Dir(file), "/") {
		next := path.Join(dir, name)
		node, err := p.wantedAt(next)
		if err != nil {
			return "", err
		}
		if !isRealFolder(filepath.Join(p.root, next)) || node.Mode != gitstore.Dir {
			break
		}
		dir = next
	}
	return dir, nil
}

// swapFor decides one path. ok is false for a conflict.
func (p *planner) swapFor(ctx context.Context, edit gitstore.Edit) (s swap, ok bool, err error) {
	seen, ok, err := p.look(edit)
	if err != nil || !ok {
		return s, false, err
	}
	base := edit.From
	if written, ok := p.reached[edit.Path]; ok && seen != base {
		base = written
	}
	s = swap{Path: edit.Path, Seen: seen, New: edit.To, Work: edit.To}
	switch {
	case seen == edit.To || seen == base:
		return s, true, nil
	case base == edit.To:
		s.New = seen
		return s, true, nil
	case !base.Mode.IsRegular() || !seen.Mode.IsRegular() || !edit.To.Mode.IsRegular():
		return s, false, nil
	}
	if edit.To.Mode == base.Mode {
		s.New.Mode = seen.Mode
	}
	switch {
	case edit.To.ID == base.ID:
		s.New.ID = seen.ID
	case seen.ID != base.ID && seen.ID != edit.To.ID:
		s.New.ID, err = p.mergeText(ctx, base.ID, s)
	}
	return s, !s.New.ID.IsZero(), err
}

// mergeText merges the work into the file that was seen, and gives the zero ID for a conflict.
func (p *planner) mergeText(ctx context.Context, base gitstore.ID, s swap) (gitstore.ID, error) {
	file, err := os.OpenFile(filepath.Join(p.root, s.Path), os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return gitstore.ID{}, errSaved
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, gitstore.MaxMerged+1))
	if err != nil || len(content) > gitstore.MaxMerged {
		return gitstore.ID{}, err
	}
	ours, err := p.store.Write(gitstore.Blob, content)
	if err != nil {
		return gitstore.ID{}, err
	}
	if ours != s.Seen.ID {
		return gitstore.ID{}, errSaved
	}
	return p.store.MergeText(ctx, base, ours, s.Work.ID)
}

// look returns the file at an edit's path. ok is false if something of the person's is in the way.
func (p *planner) look(edit gitstore.Edit) (seen gitstore.Node, ok bool, err error) {
	at := "."
	for name := range strings.SplitSeq(edit.Path, "/") {
		names, err := p.namesLike(at, name)
		if err != nil {
			return seen, false, err
		}
		at = path.Join(at, name)
		if !slices.Contains(names, name) {
			ok, err := p.mayCreate(at, names)
			return seen, ok || !edit.To.Exists(), err
		}
		seen, err = nodeAt(filepath.Join(p.root, at))
		if err != nil {
			return seen, false, err
		}
		if seen.Mode == gitstore.Dir {
			seen = gitstore.Node{}
			continue
		}
		if at == edit.Path || !seen.Exists() {
			return seen, true, nil
		}
		// A file or link stands for one of the folders. If it is the work's, its own edit answers for it.
		_, ofWork := p.edits[at]
		return gitstore.Node{}, ofWork || !edit.To.Exists() && seen.Mode != gitstore.Symlink, nil
	}
	return seen, !edit.To.Exists() || p.emptiedByWork(edit.Path), nil
}

// namesLike returns the names in a folder that some file system would take for this one.
func (p *planner) namesLike(dir, name string) ([]string, error) {
	fold := func(name string) string { return strings.ToLower(norm.NFC.String(name)) }
	if p.listings[dir] == nil {
		entries, err := os.ReadDir(filepath.Join(p.root, dir))
		if err != nil && !isAbsent(err) {
			return nil, err
		}
		p.listings[dir] = map[string][]string{}
		for _, entry := range entries {
			key := fold(entry.Name())
			p.listings[dir][key] = append(p.listings[dir][key], entry.Name())
		}
	}
	return p.listings[dir][fold(name)], nil
}

// mayCreate reports whether a name can be made beside others that differ from it only in case.
func (p *planner) mayCreate(file string, others []string) (bool, error) {
	_, err := os.Lstat(filepath.Join(p.root, file))
	sameToSystem := err == nil
	for _, name := range others {
		other := path.Join(path.Dir(file), name)
		if p.removes(other) || p.emptiedByWork(other) {
			continue
		}
		node, err := p.wantedAt(other)
		if err != nil || !node.Exists() || sameToSystem {
			return false, err
		}
	}
	return true, nil
}

// emptiedByWork reports whether the work removes files from a folder, and leaves none in it.
func (p *planner) emptiedByWork(dir string) bool {
	if !p.emptied[dir] {
		return false
	}
	top := filepath.Join(p.root, dir)
	err := filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !p.removes(dir+strings.TrimPrefix(file, top)) {
			return fs.ErrExist
		}
		return err
	})
	return err == nil
}

func isRealFolder(file string) bool {
	info, err := os.Lstat(file)
	return err == nil && info.IsDir()
}

func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }

// nodeAt returns what stands at a path, as git would name it. What no tree can hold is Opaque.
func nodeAt(file string) (gitstore.Node, error) {
	node, err := hashNode(file)
	switch {
	case isAbsent(err):
		return gitstore.Node{}, nil
	case errors.Is(err, gitstore.ErrSize), errors.Is(err, unix.ELOOP): // it is being changed
		return gitstore.Node{Mode: gitstore.Opaque}, nil
	}
	return node, err
}

func hashNode(file string) (gitstore.Node, error) {
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return gitstore.Node{}, err
	case info.IsDir():
		return gitstore.Node{Mode: gitstore.Dir}, nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(file)
		return gitstore.Node{Mode: gitstore.Symlink, ID: gitstore.Hash(gitstore.Blob, []byte(target))}, err
	case !info.Mode().IsRegular() || info.Size() > maxFile:
		return gitstore.Node{Mode: gitstore.Opaque}, nil
	}
	content, err := os.OpenFile(file, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return gitstore.Node{}, err
	}
	defer content.Close()
	id, err := gitstore.HashFrom(info.Size(), content)
	return gitstore.Node{Mode: gitstore.Regular(uint32(info.Mode().Perm())).Canonical(), ID: id}, err
}

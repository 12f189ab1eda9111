package copygit

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/sys/unix"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// packFrom is the number of files from which a new layer is written faster as a pack.
const packFrom = 256

// layer is the starting commit of one repository in one copy. It is kept beside the objects that the commit adds to
// the mirror, where no command can change it.
type layer struct {
	// Key is what the layer was made for. Another key, or a change to the history, calls for a new layer.
	Key     string
	History history

	// Tree and Links, the commits of nested repositories, are what the rest was worked out from.
	Tree  gitstore.ID
	Links map[string]gitstore.ID

	Commit  gitstore.ID
	Index   []byte
	Folders []gitstore.ID // the trees of Commit
	Loose   []gitstore.ID // the layer's loose objects

	store gitstore.Store
}

// borrowed returns the folders in which the copy's git finds objects.
func (l *layer) borrowed() []string {
	folders := []string{filepath.Join(l.store.Dir, "objects")}
	if l.History.Mirror != "" {
		folders = append(folders, l.History.Mirror)
	}
	return folders
}

// updateLayer starts git only if the original's history has changed.
func (r repo) updateLayer(ctx context.Context, links map[string]gitstore.ID) (*layer, error) {
	dir := cacheFolder(r.Cache, r.Top)
	// A layer is never synced, and a top that is made anew after a power cut may get its old inode.
	key := fmt.Sprintf("1 %q %q %t %q %d %q",
		r.Original, r.Prefix, r.apart, slices.Sorted(maps.Keys(links)), disk.StampAt(r.Top).Inode, disk.Epoch(r.Top))
	l, ok := loadLayer(dir)
	current := ok && l.Key == key && l.History.Stamps.hold()
	if current && l.Tree == r.Tree && maps.Equal(l.Links, links) {
		return l, nil
	}
	// The record goes first, so that a crash leaves none that is wrong.
	if err := ignoreMissing(os.Remove(filepath.Join(dir, "layer"))); err != nil {
		return nil, err
	}
	present := gitstore.Set{}
	if !current {
		var err error
		if l, err = r.newLayer(ctx, dir, present); err != nil {
			return nil, err
		}
		l.Key = key
	}
	if err := l.advance(ctx, r, links, present); err != nil {
		return nil, err
	}
	return l, l.save()
}

// newLayer notes in present the objects of the person's HEAD.
func (r repo) newLayer(ctx context.Context, dir string, present gitstore.Set) (*layer, error) {
	sweep(r.Cache)
	if err := disk.Remove(dir); err != nil {
		return nil, err
	}
	if err := makeCacheFolder(dir, r.Top); err != nil {
		return nil, err
	}
	h, err := r.readHistory(ctx, present)
	return &layer{History: h, store: gitstore.Store{Dir: dir}}, err
}

func checksum(record []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(record)) }

func loadLayer(dir string) (*layer, bool) {
	content, err := os.ReadFile(filepath.Join(dir, "layer"))
	end := len(content) - len(checksum(nil))
	if err != nil || end < 0 || checksum(content[:end]) != string(content[end:]) {
		return nil, false
	}
	l := &layer{store: gitstore.Store{Dir: dir}}
	return l, msgpack.Unmarshal(content[:end], l) == nil
}

func (l *layer) save() error {
	var record bytes.Buffer
	record.Grow(len(l.Index)*5/4 + 4096) // room for the rest too, so that the index is moved once
	if err := msgpack.NewEncoder(&record).Encode(l); err != nil {
		return err
	}
	record.WriteString(checksum(record.Bytes()))
	return os.WriteFile(filepath.Join(l.store.Dir, "layer"), record.Bytes(), 0o600)
}

// advance moves the starting commit to r's tree. The objects in present need not be written.
func (l *layer) advance(ctx context.Context, r repo, links map[string]gitstore.ID, present gitstore.Set) error {
	files, changed, err := l.projectEntries(r, links)
	if err != nil {
		return err
	}
	if err := l.addBlobs(ctx, r.Store, changed, present); err != nil {
		return err
	}
	kept := slices.DeleteFunc(decodeIndex(l.History.Kept), func(e entry) bool { return inTheWay(files, e.path()) })
	entries := merge(files, kept)
	trees := forest{}
	root, cacheTree := trees.add(entries, nil, 0)
	for _, id := range l.Folders {
		present[id] = true
	}
	for id, tree := range trees {
		if present[id] {
			continue
		}
		if err := l.write(gitstore.Tree, tree); err != nil {
			return err
		}
	}
	l.Commit = l.History.Head
	if root != l.History.HeadTree {
		parents := []gitstore.ID{l.History.Head}
		l.Commit, err = l.store.WriteCommit(root, parents, l.History.Time, "The project before this turn")
		if err != nil {
			return err
		}
		l.Loose = append(l.Loose, l.Commit)
	}
	l.Tree = r.Tree
	l.Links = links
	l.Index = encodeIndex(entries, cacheTree)
	l.Folders = slices.Collect(maps.Keys(trees))
	return l.prune(files)
}

// projectEntries returns the index entries of r's tree, and those among them that are new. Only these are looked at on
// disk: git compares the content of any other file that has since been written again.
func (l *layer) projectEntries(r repo, links map[string]gitstore.ID) (all, changed []entry, err error) {
	edits, err := r.Store.Diff(l.Tree, r.Tree)
	if err != nil {
		return nil, nil, err
	}
	replaced := map[string]bool{}
	for folder, commit := range links {
		replaced[folder] = true
		changed = append(changed, newEntry(folder, gitstore.Node{Mode: gitstore.Opaque, ID: commit}, &unix.Stat_t{}))
	}
	for _, edit := range edits {
		file := r.Prefix + edit.Path
		replaced[file] = true
		if !edit.To.Exists() || edit.To.Mode == gitstore.Opaque || inNested(file, links) {
			continue
		}
		var st unix.Stat_t
		_ = unix.Lstat(filepath.Join(r.Top, file), &st) // with no stat data, git looks for itself
		changed = append(changed, newEntry(file, edit.To, &st))
	}
	slices.SortFunc(changed, byPath)
	same := slices.DeleteFunc(decodeIndex(l.Index), func(e entry) bool {
		return e.skipped() || replaced[string(e.path())]
	})
	return merge(same, changed), changed, nil
}

func inNested(file string, links map[string]gitstore.ID) bool {
	for end := len(file); end > 0; end = strings.LastIndexByte(file[:end], '/') {
		if _, ok := links[file[:end]]; ok {
			return true
		}
	}
	return false
}

// addBlobs copies, and does not link, so that the store shares no file with what a command can reach.
func (l *layer) addBlobs(ctx context.Context, from gitstore.Store, entries []entry, present gitstore.Set) error {
	var missing []gitstore.ID
	for _, e := range entries {
		if e.mode() != gitstore.Opaque && !present[e.id()] {
			present[e.id()] = true
			missing = append(missing, e.id())
		}
	}
	if l.Index == nil && len(missing) >= packFrom {
		pack := filepath.Join(l.store.Dir, "objects", "pack", "pack")
		_, err := from.Git().Run(ctx, gitstore.Lines(missing),
			"pack-objects", "--quiet", "--window=0", "--compression=1", pack)
		return err
	}
	for _, id := range missing {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.take(from, id); err != nil {
			return err
		}
	}
	return nil
}

// take streams a blob in, since it may be large.
func (l *layer) take(from gitstore.Store, id gitstore.ID) error {
	content, size, err := from.Open(id)
	if err != nil {
		return err
	}
	defer content.Close()
	l.Loose = append(l.Loose, id)
	_, err = l.store.WriteFrom(size, content)
	return err
}

func (l *layer) write(kind gitstore.Kind, content []byte) error {
	id, err := l.store.Write(kind, content)
	l.Loose = append(l.Loose, id)
	return err
}

// prune removes the loose objects that only earlier starting commits needed.
func (l *layer) prune(files []entry) error {
	dead := gitstore.Set{}
	for _, id := range l.Loose {
		dead[id] = true
	}
	l.Loose = nil
	keep := func(id gitstore.ID) {
		if dead[id] {
			delete(dead, id)
			l.Loose = append(l.Loose, id)
		}
	}
	keep(l.Commit)
	for _, id := range l.Folders {
		keep(id)
	}
	for _, e := range files {
		keep(e.id())
	}
	for id := range dead {
		name := id.String()
		if err := ignoreMissing(os.Remove(filepath.Join(l.store.Dir, "objects", name[:2], name[2:]))); err != nil {
			return err
		}
	}
	return nil
}

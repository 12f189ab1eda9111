package workspace

import (
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// sorter parts a listing of the directory into the project's files, which it stores, and extras.
type sorter struct {
	*view
	store gitstore.Store
	// all is set if what is unchanged must be sorted again. stored says that the ids in the listing are in the store.
	all, stored bool
	done        *atomic.Int64

	// unread are the files to store, and folders those to make trees of, innermost first.
	unread  []listedFile
	folders []*disk.Entry
}

type listedFile struct {
	path string
	*disk.Entry
}

func (s *sorter) sort(ctx context.Context, root *disk.Entry) error {
	s.sortFolder("", root)
	if err := s.err(); err != nil {
		return err
	}
	if len(s.unread) > maxFiles {
		return fmt.Errorf("%s has more than %d files: list generated folders in .gitignore", s.top, maxFiles)
	}
	if err := inParallel(ctx, s.unread, s.read); err != nil {
		return err
	}
	project := root.Find(s.prefix)
	for _, folder := range s.folders {
		entries := gitstore.Entries{}
		for i := range folder.Children {
			if child := &folder.Children[i]; !child.Extra && !child.ID.IsZero() {
				entries[child.Name] = nodeOf(child)
			}
		}
		id, err := s.store.WriteTree(entries)
		if err != nil {
			return err
		}
		folder.ID = id
		folder.Extra = id.IsZero() && folder != project
	}
	return nil
}

func nodeOf(e *disk.Entry) gitstore.Node {
	if e.IsDir() {
		return gitstore.Folder(e.ID)
	}
	return gitstore.Node{Mode: e.GitMode(), ID: e.ID}
}

func (s *sorter) sortFolder(dir string, folder *disk.Entry) {
	if folder.Large || s.barren(dir) && !holdsRepo(folder) {
		s.setAside(folder)
		folder.Unignored = folder.Large // git sees the link in its place, which no rule for folders matches
		return
	}
	rules := s.folder(dir)
	for i := range folder.Children {
		child := &folder.Children[i]
		if !s.all && !child.Changed {
			continue
		}
		file := dir + child.Name
		switch {
		case child.IsDir():
			s.sortFolder(file+"/", child)
		case child.GitMode() == 0:
		case child.Size > maxFile || !s.counts(rules, file):
			s.setAside(child)
			child.Unignored = strings.HasPrefix(dir, s.prefix) && !rules.ignores(file, false)
		case child.Extra || child.ID.IsZero() || !s.stored && !s.store.Has(child.ID):
			s.unread = append(s.unread, listedFile{file, child})
		}
	}
	folder.ID = gitstore.ID{}
	folder.Extra = !strings.HasPrefix(s.prefix, dir)
	if strings.HasPrefix(dir, s.prefix) {
		s.folders = append(s.folders, folder)
	}
}

func holdsRepo(folder *disk.Entry) bool {
	for i := range folder.Children {
		if child := &folder.Children[i]; child.Name == disk.Git || holdsRepo(child) {
			return true
		}
	}
	return false
}

// setAside makes an entry, and all in it, an extra. An extra is never read, so its stamp stands for its content.
func (s *sorter) setAside(e *disk.Entry) {
	e.Extra = true
	e.Unignored = false
	e.ID = gitstore.ID{}
	if !e.IsDir() {
		e.Large = e.Size > maxCopiedBytes
		e.ID = stampID(e)
	}
	for i := range e.Children {
		if child := &e.Children[i]; s.all || child.Changed || !child.Extra {
			s.setAside(child)
		}
	}
}

func stampID(e *disk.Entry) gitstore.ID {
	words := [...]int64{e.Size, e.Mtime, e.Ctime, int64(e.Inode), 0}
	if e.Racy {
		words[4] = time.Now().UnixNano()
	}
	raw := make([]byte, 0, 8*len(words))
	for _, word := range words {
		raw = binary.LittleEndian.AppendUint64(raw, uint64(word))
	}
	return sha1.Sum(raw)
}

func (s *sorter) read(file listedFile) error {
	id, err := storeFile(s.store, s.top+"/"+file.path, file.GitMode())
	if errors.Is(err, errUnfit) {
		s.setAside(file.Entry)
		return nil
	}
	file.ID = id
	file.Extra = false
	file.Unignored = false
	s.done.Add(1)
	return err
}

// inParallel takes the items in runs, since a goroutine for each would cost more than a small file.
func inParallel[T any](ctx context.Context, items []T, do func(T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for run := range slices.Chunk(items, 32) {
		group.Go(func() error {
			for _, item := range run {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(item); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"loopx/workers/privacy"
	"loopx/workers/workspace/gitstore"
)

// scanner stores a folder's files as a tree. It follows no symlink and opens nothing but regular files.
type scanner struct {
	root  string
	cache *cache
	view  *view
	// readIgnores adds the ignore files that the scan meets to the view.
	readIgnores bool
	// keepIgnored also records the ignored files that lie outside ignored folders.
	keepIgnored bool
	// maxBytes, if set, is the most that the recorded files may hold.
	maxBytes int64
	// onRepo, if set, is told of each folder below the root that has a .git, before its files are read.
	onRepo func(dir string) error

	began        time.Time
	helpers      chan struct{}
	files, bytes atomic.Int64
	// large is held while a large file is in memory.
	large sync.Mutex
}

func (s *scanner) scan(ctx context.Context) (gitstore.ID, error) {
	s.began, s.helpers = time.Now(), make(chan struct{}, runtime.GOMAXPROCS(0))
	node, err := s.folder(ctx, "", false)
	if err == nil && node.Mode == gitstore.Opaque {
		err = fmt.Errorf("read %s: %w", s.root, fs.ErrPermission)
	}
	return node.ID, err
}

// folder scans dir, which is "" or ends in a slash.
func (s *scanner) folder(ctx context.Context, dir string, ignored bool) (gitstore.Node, error) {
	if err := ctx.Err(); err != nil {
		return gitstore.Node{}, err
	}
	entries, subs, err := s.list(dir, ignored)
	if errors.Is(err, errUnlisted) {
		return opaque("unreadable folder"), nil
	} else if err != nil {
		return gitstore.Node{}, err
	}
	var group errgroup.Group
	for i := range subs {
		sub := &subs[i]
		descend := func() (err error) {
			sub.node, err = s.folder(ctx, dir+sub.name+"/", sub.ignored)
			return err
		}
		select {
		case s.helpers <- struct{}{}:
			group.Go(func() error {
				defer func() { <-s.helpers }()
				return descend()
			})
		default:
			err = descend()
		}
		if err != nil {
			break
		}
	}
	if failed := group.Wait(); failed != nil {
		err = failed
	}
	if err != nil {
		return gitstore.Node{}, err
	}
	for _, sub := range subs {
		entries[sub.name] = sub.node
	}
	id, err := s.cache.store.WriteTree(entries)
	return gitstore.Folder(id), err
}

type subfolder struct {
	name    string
	ignored bool
	node    gitstore.Node
}

var errUnlisted = errors.New("the folder may not be read")

// list stores a folder's own files, and returns them with the folders to go into.
func (s *scanner) list(dir string, inIgnored bool) (gitstore.Entries, []subfolder, error) {
	full := strings.TrimSuffix(s.root+"/"+dir, "/")
	fd, err := unix.Open(full, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	switch {
	case vanished(err):
		return gitstore.Entries{}, nil, nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENAMETOOLONG):
		return nil, nil, errUnlisted
	case err != nil:
		return nil, nil, fmt.Errorf("open %s: %w", full, err)
	}
	handle := os.NewFile(uintptr(fd), full)
	defer handle.Close()
	names, err := handle.Readdirnames(-1)
	if err != nil && !vanished(err) {
		return nil, nil, err
	}
	if err := s.readRules(dir, names); err != nil {
		return nil, nil, err
	}
	stack := s.view.stack(s.view.Prefix + dir)
	entries := make(gitstore.Entries, len(names))
	var subs []subfolder
	var st unix.Stat_t
	for _, name := range names {
		file := dir + name
		if name == ".git" || s.view.skips(file) {
			continue
		}
		if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); vanished(err) {
			continue
		} else if errors.Is(err, fs.ErrPermission) {
			return nil, nil, errUnlisted
		} else if err != nil {
			return nil, nil, fmt.Errorf("stat %s: %w", file, err)
		}
		isDir := st.Mode&unix.S_IFMT == unix.S_IFDIR
		ignored := inIgnored || stack.Match(s.view.Prefix+file, isDir)
		if isDir {
			if !ignored || s.view.enters(file) {
				subs = append(subs, subfolder{name: name, ignored: ignored})
			}
		} else if limit := s.limit(file, ignored, inIgnored); limit > 0 {
			if entries[name], err = s.file(file, &st, limit); err != nil {
				return nil, nil, err
			}
		}
	}
	return entries, subs, nil
}

func (s *scanner) readRules(dir string, names []string) error {
	if s.onRepo != nil && dir != "" && slices.Contains(names, ".git") {
		if err := s.onRepo(dir); err != nil {
			return err
		}
	}
	if s.readIgnores && slices.Contains(names, ".gitignore") {
		s.view.addIgnores(s.view.Prefix+dir, readText(filepath.Join(s.root, dir, ".gitignore"), unix.O_NOFOLLOW))
	}
	return nil
}

// limit returns the size up to which a file's content is kept, or zero if the file is not recorded.
func (s *scanner) limit(file string, ignored, inIgnored bool) int64 {
	switch {
	case !ignored || s.view.tracks(file) || s.view.singlesOut(file):
		return maxFile
	case inIgnored || !s.keepIgnored:
		return 0
	case privacy.SecretFile(file):
		return maxFile
	}
	return maxIgnoredFile
}

// file stores a file or symlink. Sockets, pipes and devices are nothing, as they are to git.
func (s *scanner) file(file string, st *unix.Stat_t, limit int64) (gitstore.Node, error) {
	node, current := gitstore.Node{Mode: gitstore.Symlink}, stampOf(st)
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		node.Mode = gitstore.Regular(uint32(st.Mode)) //nolint:unconvert // 16 bits on macOS
	case unix.S_IFLNK:
	default:
		return gitstore.Node{}, nil
	}
	if st.Size > limit {
		return opaque(current), nil
	}
	if s.files.Add(1) > maxFiles {
		return node, fmt.Errorf("%s has more than %d files: list generated folders in .gitignore", s.root, maxFiles)
	}
	if s.maxBytes > 0 && s.bytes.Add(st.Size) > s.maxBytes {
		return node, fmt.Errorf("%s holds more than %d MiB: list data and build output in .gitignore, or work in place", s.root, s.maxBytes>>20)
	}
	var ok bool
	if node.ID, ok = s.cache.get(file, current); ok {
		return node, nil
	}
	if st.Size > 8<<20 {
		s.large.Lock()
		defer s.large.Unlock()
	}
	content, err := readNode(filepath.Join(s.root, file), node.Mode, st.Size)
	switch {
	case vanished(err):
		return gitstore.Node{}, nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENAMETOOLONG):
		return opaque(current), nil
	case err != nil:
		return node, err
	}
	if node.ID, err = s.cache.store.Write(gitstore.Blob, content); err == nil && current.settled(s.began) {
		s.cache.put(file, current, node.ID)
	}
	return node, err
}

// opaque stands for something whose content is not kept. It changes when its description does.
func opaque[T stamp | string](description T) gitstore.Node {
	return gitstore.Node{Mode: gitstore.Opaque, ID: gitstore.Hash(gitstore.Blob, fmt.Append(nil, description))}
}

// vanished reports whether a path went away, or became something else, while it was being read.
func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

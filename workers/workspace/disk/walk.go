package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// Walker lists a folder. Paths are relative to it, and those of folders are "" or end in a slash.
type Walker struct {
	// Skip maps a folder to the names in it that are not looked at.
	Skip map[string][]string
	// Prune, if set, reports whether a folder that holds more than MaxCount entries or MaxBytes may be left unlisted.
	Prune              func(dir string) bool
	MaxCount, MaxBytes int64
	// Still says that nothing writes to the folder until after Settle, so that no entry is racy.
	Still bool
}

type walk struct {
	Walker
	began time.Time
	crew  crew
}

// Walk lists root. Entries that are as they were in before, which may be nil, keep their ID and Extra.
func (w Walker) Walk(ctx context.Context, root string, before *Entry) (*Entry, error) {
	run := walk{Walker: w, began: time.Now(), crew: newCrew()}
	top := &Entry{Name: root}
	if err := run.stat(unix.AT_FDCWD, top, before); err != nil {
		return nil, &fs.PathError{Op: "list", Path: root, Err: err}
	}
	if !top.IsDir() {
		return nil, &fs.PathError{Op: "list", Path: root, Err: unix.ENOTDIR}
	}
	if err := run.folder(ctx, unix.AT_FDCWD, "", top, before); err != nil {
		return nil, fmt.Errorf("list %s: %w", root, err)
	}
	return top, nil
}

func (w *walk) stat(parent int, e, before *Entry) error {
	var st unix.Stat_t
	if err := retry(func() error { return unix.Fstatat(parent, e.Name, &st, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return err
	}
	e.Stamp = stampOf(&st)
	e.Count = 1
	e.Bytes = e.Size
	e.Racy = !w.Still && !e.Settled(w.began)
	e.Changed = before == nil || before.Racy || before.Stamp != e.Stamp
	if !e.Changed || e.IsDir() && before.Folder() {
		e.ID = before.ID
		e.Extra = before.Extra
		e.Unignored = before.Unignored
	}
	return nil
}

// folder fills in e, which has its stamp.
func (w *walk) folder(ctx context.Context, parent int, dir string, e, before *Entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !e.Changed && before.Large && w.Prune != nil && w.Prune(dir) {
		*e = *before
		e.Changed = false
		return nil
	}
	fd, err := openAt(parent, e.Name, folderFlags, 0)
	if err == nil {
		defer unix.Close(fd)
		err = w.list(fd, dir, e, before)
	}
	switch {
	case errors.Is(err, fs.ErrPermission), Vanished(err):
		e.Children = nil
		e.Closed = true
		e.Changed = e.Changed || !before.Closed
		return nil
	case err != nil:
		return fmt.Errorf("%q: %w", dir, err)
	}
	return w.descend(ctx, fd, dir, e, before)
}

// list stamps a folder's children. A folder whose own stamp is unchanged has the names that it had.
func (w *walk) list(fd int, dir string, e, before *Entry) error {
	if !e.Changed && !before.Closed && !before.Large {
		e.Children = make([]Entry, len(before.Children))
		for i := range e.Children {
			e.Children[i].Name = before.Children[i].Name
		}
	} else {
		e.Changed = true
		if err := readNames(fd, e); err != nil {
			return err
		}
	}
	skip := w.Skip[dir]
	for old, child := range pairs(before, e) {
		switch {
		case child == nil:
		case child.Name == Git || slices.Contains(skip, child.Name):
			child.Changed = old == nil || old.Mode != 0
		default:
			err := w.stat(fd, child, old)
			if Vanished(err) {
				child.Changed = true
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func readNames(fd int, e *Entry) error {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	var names []string
	for {
		n, err := unix.ReadDirent(fd, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	slices.Sort(names)
	e.Children = make([]Entry, len(names))
	for i, name := range names {
		e.Children[i].Name = name
	}
	return nil
}

// descend lists the folders in e and sums it up. It stops as soon as e proves too large.
func (w *walk) descend(ctx context.Context, fd int, dir string, e, before *Entry) error {
	var count, bytes atomic.Int64
	tooLarge := func() bool {
		return w.Prune != nil && (count.Load() > w.MaxCount || bytes.Load() > w.MaxBytes) && w.Prune(dir)
	}
	tasks := tasks{crew: w.crew}
	for old, child := range pairs(before, e) {
		if !child.Folder() {
			continue
		}
		if tooLarge() {
			break
		}
		tasks.do(func() error {
			err := w.folder(ctx, fd, dir+child.Name+"/", child, old)
			count.Add(child.Count)
			bytes.Add(child.Bytes)
			return err
		})
	}
	if err := tasks.wait(); err != nil {
		return err
	}
	for i := range e.Children {
		child := &e.Children[i]
		e.Count += child.Count
		e.Bytes += child.Bytes
		e.Changed = e.Changed || child.Changed
	}
	count.Store(e.Count)
	bytes.Store(e.Bytes)
	if tooLarge() {
		e.Children = nil
		e.Large = true
		e.Changed = true
	}
	return nil
}

// crew bounds the goroutines of one walk.
type crew chan struct{}

func newCrew() crew { return make(crew, min(runtime.GOMAXPROCS(0), 8)) }

// tasks runs each task on a free member of the crew, or else at once, so that nested tasks never wait for each other.
type tasks struct {
	crew    crew
	running sync.WaitGroup
	failure atomic.Pointer[error]
}

func (t *tasks) do(task func() error) {
	if t.failure.Load() != nil {
		return
	}
	select {
	case t.crew <- struct{}{}:
		t.running.Go(func() {
			t.note(task())
			<-t.crew
		})
	default:
		t.note(task())
	}
}

func (t *tasks) note(err error) {
	if err != nil {
		failure := err
		t.failure.CompareAndSwap(nil, &failure)
	}
}

func (t *tasks) wait() error {
	t.running.Wait()
	if failure := t.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

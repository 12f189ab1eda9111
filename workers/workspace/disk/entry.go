// Package disk lists folders, remembers the listings, and makes one folder match another's listing.
// It follows no symlink, opens nothing but folders and regular files, and never looks inside a .git.
package disk

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/gitstore"
)

// Git is the name that is listed but never looked at.
const Git = ".git"

// Stamp changes whenever a file does. A program can put mtime back, but not ctime.
type Stamp struct {
	Size, Mtime, Ctime int64
	Inode              uint64
	// Mode holds the type and the permissions. It is zero for what is not looked at.
	Mode uint32
}

func stampOf(st *unix.Stat_t) Stamp {
	mode := uint32(st.Mode) //nolint:unconvert // 16 bits on macOS
	return Stamp{Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), Inode: st.Ino, Mode: mode}
}

// StampAt follows symlinks, and returns the zero stamp for a file that is not there.
func StampAt(path string) Stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return Stamp{}
	}
	return stampOf(&st)
}

// tick is the longest that the clock which made the stamp may stand still.
func (s Stamp) tick() time.Duration {
	if s.Ctime%int64(time.Second) == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}

// Settled reports whether any write after now must give another stamp.
func (s Stamp) Settled(now time.Time) bool { return s.Ctime < now.UnixNano()-int64(s.tick()) }

// IsDir reports whether the stamp is a folder's.
func (s Stamp) IsDir() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// GitMode is zero for folders, and for what git does not keep, such as pipes.
func (s Stamp) GitMode() gitstore.Mode {
	switch s.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return gitstore.Regular(s.Mode).Canonical()
	case unix.S_IFLNK:
		return gitstore.Symlink
	}
	return 0
}

// Entry is a file, or a folder with everything in it.
type Entry struct {
	Name string
	Stamp
	// Children are sorted by name.
	Children []Entry
	// Count and Bytes are the totals of the entry and all below it.
	Count, Bytes int64
	// ID stands for the content, and is zero where that is unknown. Unless Extra is set, it is git's.
	ID gitstore.ID
	// Extra marks what is no part of a tree, and a folder that holds no part of one.
	Extra bool
	// Unignored marks an extra that git would list as untracked.
	Unignored bool
	// Large marks what is too large to copy, and Closed a folder that cannot be read. Neither has children.
	Large, Closed bool
	// Racy is set if the entry could change again and keep its stamp.
	Racy bool
	// Changed is set if the entry, or any below it, may differ from the listing before.
	Changed bool
}

// Child returns the entry of that name, or nil. A nil entry has no children.
func (e *Entry) Child(name string) *Entry {
	children := e.children()
	i, found := slices.BinarySearchFunc(children, name, func(c Entry, name string) int {
		return strings.Compare(c.Name, name)
	})
	if !found {
		return nil
	}
	return &children[i]
}

// Find returns the entry at a path, or nil. The empty path is e itself.
func (e *Entry) Find(path string) *Entry {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		e = e.Child(name)
	}
	return e
}

// Folder reports whether e is there and is a folder.
func (e *Entry) Folder() bool { return e != nil && e.IsDir() }

// Visit calls visit for everything below e, and enters the folders for which it returns true.
// dir is e's own path: "" or ending in a slash.
func (e *Entry) Visit(dir string, visit func(dir string, e *Entry) bool) {
	for i := range e.children() {
		child := &e.Children[i]
		if visit(dir, child) && child.IsDir() {
			child.Visit(dir+child.Name+"/", visit)
		}
	}
}

func (e *Entry) children() []Entry {
	if e == nil {
		return nil
	}
	return e.Children
}

// pairs yields the children of two folders by name. One of a pair may be nil.
func pairs(left, right *Entry) func(yield func(a, b *Entry) bool) {
	return func(yield func(a, b *Entry) bool) {
		as, bs := left.children(), right.children()
		for len(as) > 0 || len(bs) > 0 {
			var a, b *Entry
			if len(as) > 0 && (len(bs) == 0 || as[0].Name <= bs[0].Name) {
				a = &as[0]
			}
			if len(bs) > 0 && (a == nil || a.Name == bs[0].Name) {
				b = &bs[0]
				bs = bs[1:]
			}
			if a != nil {
				as = as[1:]
			}
			if !yield(a, b) {
				return
			}
		}
	}
}

// Compare calls visit where a listing differs from the one that it was walked from, and enters the folders for which
// that returns true. One of before and after may be nil.
func Compare(dir string, before, after *Entry, visit func(path string, before, after *Entry) bool) {
	for a, b := range pairs(before, after) {
		named := a
		if b != nil {
			named = b
		}
		if named.Name == Git || a != nil && b != nil && !b.Changed {
			continue
		}
		if visit(dir+named.Name, a, b) {
			Compare(dir+named.Name+"/", a, b, visit)
		}
	}
}

package disk

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// handle is a folder that is opened only if it must change.
type handle struct {
	root, dir string
	opened    bool
	fd        int
}

// open reaches the folder through no symlink, and makes it writable.
func (h *handle) open() error {
	if h.opened {
		return nil
	}
	fd, err := openAt(unix.AT_FDCWD, h.root, folderFlags, 0)
	for name := range strings.FieldsFuncSeq(h.dir, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := fd
		fd, err = openAt(parent, name, folderFlags, 0)
		unix.Close(parent)
	}
	if err != nil {
		return &fs.PathError{Op: "open", Path: h.root + "/" + h.dir, Err: err}
	}
	h.fd = fd
	h.opened = true
	return os.NewSyscallError("chmod", unix.Fchmod(fd, 0o700))
}

func (h *handle) remove(name string) error {
	if err := h.open(); err != nil {
		return err
	}
	if err := unix.Unlinkat(h.fd, name, 0); err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return Remove(h.root + "/" + h.dir + name)
}

// finish gives a folder that was opened its mode, its time and its new stamp. The top stays writable, for its .git.
func (h *handle) finish(want, now *Entry) error {
	if !h.opened {
		return nil
	}
	perm := want.Mode&0o7777 | 0o500
	if h.dir == "" {
		perm |= 0o700
	}
	if err := unix.Fchmod(h.fd, perm); err != nil {
		return err
	}
	if want.Extra && want.Inode != 0 {
		if err := setMtime(h.fd, ".", want.Mtime); err != nil {
			return err
		}
	}
	var st unix.Stat_t
	err := unix.Fstat(h.fd, &st)
	now.Stamp = stampOf(&st)
	return err
}

func (h *handle) close() {
	if h.opened {
		unix.Close(h.fd)
	}
}

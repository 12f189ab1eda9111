package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// retry repeats a call that a signal cut short, as happens on network file systems.
func retry(call func() error) error {
	for {
		if err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openAt(parent int, name string, flags int, perm uint32) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(parent, name, flags, perm)
		return err
	})
	return fd, err
}

// Vanished reports whether a path went away, or became something else, while it was being read.
func Vanished(err error) bool {
	return err != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP))
}

// Unreadable reports whether an error says that one file is not to be had, rather than that the machine is failing.
func Unreadable(err error) bool {
	return Vanished(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENAMETOOLONG)
}

// Open opens a regular file. It follows no symlink, and never waits on a pipe that has taken the file's place.
func Open(path string) (*os.File, Stamp, error) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EOPNOTSUPP) { // a socket, on Linux and on macOS
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, Stamp{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	stamp, err := StampOf(file)
	if err != nil || !stamp.GitMode().IsRegular() {
		file.Close()
		return nil, Stamp{}, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return file, stamp, nil
}

// StampOf returns the stamp of an open file.
func StampOf(file *os.File) (Stamp, error) {
	var st unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &st)
	return stampOf(&st), err
}

// Remove removes anything, even folders that were made read-only.
func Remove(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the removal reports what this could not open
		}
		return nil
	})
	return os.RemoveAll(path)
}

// Settle waits until any change to what is listed must give it another stamp.
// probe is a folder of the caller's on the same file system, whose clock it reads.
func Settle(probe string, listing *Entry) error {
	newest := listing.Stamp
	var find func(e *Entry)
	find = func(e *Entry) {
		for i := range e.Children {
			if child := &e.Children[i]; child.Ctime > newest.Ctime {
				newest = child.Stamp
			}
			find(&e.Children[i])
		}
	}
	find(listing)
	for end := time.Now().Add(newest.tick()); time.Now().Before(end); time.Sleep(200 * time.Microsecond) {
		if err := os.Chtimes(probe, time.Time{}, time.Now()); err != nil {
			return err
		}
		if StampAt(probe).Ctime > newest.Ctime {
			break
		}
	}
	return nil
}

// OpenFolder lets the owner use a folder. It refuses a link.
func OpenFolder(dir string) error {
	info, err := os.Lstat(dir)
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return &fs.PathError{Op: "open", Path: dir, Err: unix.ENOTDIR}
	case info.Mode()&0o700 != 0o700:
		return os.Chmod(dir, info.Mode()|0o700)
	}
	return nil
}

// ReadText returns one of git's small optional files, or "" if it cannot be read. It never waits on a pipe.
func ReadText(path string, flags int) string {
	const most = 16 << 20
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|flags, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := io.ReadAll(io.LimitReader(file, most))
	return string(content)
}

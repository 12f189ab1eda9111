package gitstore

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Flush makes files and folders survive a power cut. One that is gone is passed over.
func Flush(paths []string) error {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	if len(paths) == 0 {
		return nil
	}
	return flush(paths)
}

// onEach works on many files at once, so that a file system can serve them with one commit of its journal.
func onEach(paths []string, do func(fd int) error) error {
	var group errgroup.Group
	group.SetLimit(32)
	for _, path := range paths {
		group.Go(func() error { return onFile(path, do) })
	}
	return group.Wait()
}

func onFile(path string, do func(fd int) error) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		switch err := do(int(file.Fd())); {
		case errors.Is(err, unix.EINTR):
		case err == nil, errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOTSUP): // not every file system can
			return nil
		default:
			return &fs.PathError{Op: "flush", Path: path, Err: err}
		}
	}
}

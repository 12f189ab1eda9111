package gitstore

import "golang.org/x/sys/unix"

// flush hands each file to the drive, which is all that fsync does here, and then empties the drive's cache once.
func flush(paths []string) error {
	if err := onEach(paths, unix.Fsync); err != nil {
		return err
	}
	return onFile(paths[0], func(fd int) error {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
		return err
	})
}

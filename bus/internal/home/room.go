package home

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// CheckRoom fails if the disk is known to have less than that many bytes free.
func (h Home) CheckRoom(bytes uint64) error {
	var disk unix.Statfs_t
	err := unix.Statfs(h.dir, &disk)
	if err == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < bytes {
		return fmt.Errorf("the disk that holds %s is full: free some space and try again: %w", h.root, unix.ENOSPC)
	}
	return nil
}

// Package room keeps loopx's bulk from filling a disk, so that a person can still cancel a goal and free space.
package room

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Reserve is the space that trees, copies and blobs leave free. Only events may use it.
const Reserve = 8 << 20

// Check fails with ENOSPC if writing so many bytes under dir would eat into the reserve.
func Check(dir string, bytes int64) error {
	if Has(dir, Reserve+bytes) {
		return nil
	}
	return Full(dir)
}

// Has is true unless the disk that holds dir is known to have less than so many bytes free.
func Has(dir string, bytes int64) bool {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return err != nil || disk.Blocks == 0 || disk.Bavail*uint64(disk.Bsize) >= uint64(bytes)
}

// Full returns the error for a write that the disk has no room for.
func Full(dir string) error {
	return fmt.Errorf("the disk that holds %s is full (%w): free some space, as `loopx gc` does, and try again",
		dir, unix.ENOSPC)
}

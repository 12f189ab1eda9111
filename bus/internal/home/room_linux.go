package home

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate takes space for a file without writing to it.
func allocate(file *os.File, size int64) error { return unix.Fallocate(int(file.Fd()), 0, 0, size) }

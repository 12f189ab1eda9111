package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/gitstore"
)

func readNode(path string, mode gitstore.Mode, size int64) ([]byte, error) {
	if mode == gitstore.Symlink {
		target, err := os.Readlink(path)
		return []byte(target), err
	}
	return readFile(path, unix.O_NOFOLLOW, size)
}

// readFile reads up to size bytes, and never waits on a pipe that has taken the file's place.
func readFile(path string, flags int, size int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|flags, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	content := make([]byte, min(size, info.Size()))
	n, err := io.ReadFull(file, content)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = nil
	}
	return content[:n], err
}

// readText returns one of git's small optional files, or "" if it cannot be read.
func readText(path string, flags int) string {
	content, _ := readFile(path, flags, maxFile)
	return string(content)
}

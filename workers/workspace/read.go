package workspace

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// errUnfit means that no tree can hold a file: it is too large, cannot be read, or is gone.
var errUnfit = errors.New("the file is too large or cannot be read")

// storeFile stores the content of a file or symlink.
func storeFile(store gitstore.Store, path string, mode gitstore.Mode) (gitstore.ID, error) {
	if mode == gitstore.Symlink {
		target, err := os.Readlink(path)
		if err != nil {
			return gitstore.ID{}, errUnfit
		}
		return store.Write(gitstore.Blob, []byte(target))
	}
	const tries = 5 // for a file that shrinks while it is read
	for try := 1; ; try++ {
		id, err := storeRegular(store, path)
		if !errors.Is(err, gitstore.ErrSize) {
			return id, err
		}
		if try == tries {
			return id, &fs.PathError{Op: "read", Path: path, Err: err}
		}
	}
}

func storeRegular(store gitstore.Store, path string) (gitstore.ID, error) {
	file, stamp, err := disk.Open(path)
	if disk.Unreadable(err) {
		return gitstore.ID{}, errUnfit
	} else if err != nil {
		return gitstore.ID{}, err
	}
	defer file.Close()
	if stamp.Size > maxFile {
		return gitstore.ID{}, errUnfit
	}
	return store.WriteFrom(stamp.Size, io.LimitReader(file, stamp.Size))
}

// sameContent reports whether two regular files can be read and are alike.
func sameContent(a, b string) bool {
	var sums [2]string
	for i, path := range []string{a, b} {
		file, _, err := disk.Open(path)
		if err != nil {
			return false
		}
		sum := sha256.New()
		_, err = io.Copy(sum, file)
		file.Close()
		if err != nil {
			return false
		}
		sums[i] = string(sum.Sum(nil))
	}
	return sums[0] == sums[1]
}

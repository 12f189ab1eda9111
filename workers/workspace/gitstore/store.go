// Package gitstore reads and writes a private store of loose git objects without starting a
// process, and runs the git program, cut off from the user's settings, for everything else.
package gitstore

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// MaxObject is the size of the largest object that a store holds.
const MaxObject = 100 << 20

// ErrMissing means that an object is not in the store, or is damaged.
var ErrMissing = errors.New(
	"the files are not here: `loopx gc` freed them, they were recorded on another machine, or the home is damaged")

// ID is a SHA-1 git object id. The zero ID names nothing, and reads as empty.
type ID [sha1.Size]byte

// ParseID reads an id in hex.
func ParseID(text string) (ID, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != sha1.Size {
		return ID{}, fmt.Errorf("%q is not a SHA-1 git object id", text)
	}
	return ID(raw), nil
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// IsZero reports whether id names nothing.
func (id ID) IsZero() bool { return id == ID{} }

// Kind is the type of an object.
type Kind string

// The kinds of object that a store holds.
const (
	Blob   Kind = "blob"
	Tree   Kind = "tree"
	Commit Kind = "commit"
)

func header(kind Kind, size int64) []byte { return fmt.Appendf(nil, "%s %d\x00", kind, size) }

// Hash returns the id that git gives to content.
func Hash(kind Kind, content []byte) ID {
	h := sha1.New()
	h.Write(header(kind, int64(len(content))))
	h.Write(content)
	return ID(h.Sum(nil))
}

// Store is a bare repository that holds only loose objects. Processes may share one.
type Store struct{ Dir string }

// Init makes the store, closed to other users, unless it is there.
func (s Store) Init() error {
	for _, sub := range []string{"objects", "refs"} {
		if err := os.MkdirAll(filepath.Join(s.Dir, sub), 0o700); err != nil {
			return err
		}
	}
	head := filepath.Join(s.Dir, "HEAD")
	const text = "ref: refs/heads/main\n"
	if found, _ := os.ReadFile(head); string(found) == text { // a power cut may have emptied it
		return nil
	}
	return WriteFile(head, []byte(text))
}

func (s Store) path(id ID) string {
	name := id.String()
	return s.Dir + "/objects/" + name[:2] + "/" + name[2:]
}

// LinkFrom adds every object of another store on the same disk, at no cost in space.
func (s Store) LinkFrom(other Store) error {
	objects, err := fs.Glob(os.DirFS(other.Dir), "objects/??/*")
	if err != nil || len(objects) == 0 {
		return err
	}
	if err := s.Init(); err != nil {
		return err
	}
	for _, object := range objects {
		path := filepath.Join(s.Dir, object)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		err := os.Link(filepath.Join(other.Dir, object), path)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// Has reports whether the object is stored. A file that a power cut left empty does not count.
func (s Store) Has(id ID) bool { return s.Size(id) > 0 }

// Size returns the bytes that an object takes, compressed.
func (s Store) Size(id ID) int64 {
	info, err := os.Lstat(s.path(id))
	if err != nil {
		return 0
	}
	return info.Size()
}

// Sweep returns the size of every file in the store that holds no live object, and removes them if asked.
func (s Store) Sweep(live Set, remove bool) (size int64, err error) {
	if remove {
		if err := s.doubt(); err != nil {
			return 0, err
		}
	}
	err = filepath.WalkDir(filepath.Join(s.Dir, "objects"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if id, ok := idAt(path); ok && live[id] {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		size += info.Size()
		if remove {
			return os.Remove(path)
		}
		return nil
	})
	return size, err
}

// WriteFile replaces a private file in one step, making its folder if need be.
func WriteFile(path string, content []byte) error {
	file, err := createTemp(filepath.Dir(path))
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		os.Remove(file.Name())
		return err
	}
	return nil
}

func createTemp(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "tmp_obj_")
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "tmp_obj_")
}

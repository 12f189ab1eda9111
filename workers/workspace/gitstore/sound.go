package gitstore

import (
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// soundFolder holds an empty file for each tree that is known to be whole and on the disk.
const soundFolder = "sound"

func (s Store) soundMark(tree ID) string { return filepath.Join(s.Dir, soundFolder, tree.String()) }

// Sound reports whether Secure has vouched for a tree, and no object has been found lost or been freed since.
func (s Store) Sound(tree ID) bool {
	_, err := os.Lstat(s.soundMark(tree))
	return err == nil && s.Has(tree)
}

// doubt withdraws all that Secure has vouched for.
func (s Store) doubt() error { return os.RemoveAll(filepath.Join(s.Dir, soundFolder)) }

// Secure checks a tree's objects and makes them survive a power cut. If like is Sound, it costs only what differs.
// On ErrMissing, every damaged file of the tree has been removed, to be stored or fetched again.
func (s Store) Secure(tree, like ID) error {
	if s.Sound(tree) {
		return nil
	}
	paths := []string{filepath.Join(s.Dir, "objects")}
	if !s.Sound(like) {
		like = ID{}
		paths = append(paths, s.Dir, filepath.Dir(s.Dir), filepath.Dir(filepath.Dir(s.Dir)))
	}
	fresh, err := s.reach(tree, like, Set{})
	if err != nil {
		return err
	}
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for _, id := range fresh {
		checks.Go(func() error { return s.Check(id) })
		paths = append(paths, s.path(id), filepath.Dir(s.path(id)))
	}
	if err := checks.Wait(); err != nil {
		return err
	}
	if err := Flush(paths); err != nil {
		return err
	}
	_ = Touch(s.soundMark(tree)) // without the mark, the work is only done again
	return nil
}

// Touch makes an empty private file, and its folder if need be.
func Touch(path string) error {
	if os.WriteFile(path, nil, 0o600) == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

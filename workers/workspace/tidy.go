package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"loopx/workers/workspace/gitstore"
)

// Caches and checkouts are folders under home, each in use while the file beside it is locked.
const (
	cachesFolder    = "trees"
	checkoutsFolder = "checkouts"
	lockSuffix      = ".lock"
)

// Bounds on the caches that are not in use.
const (
	cacheBytes = 4 << 30
	cacheAge   = 7 * 24 * time.Hour
	trimEvery  = 10 * time.Minute
)

// ifUnused runs remove if no process holds the folder's lock.
func ifUnused(dir string, remove func()) {
	lock := flock.New(dir + lockSuffix)
	defer lock.Close()
	if free, _ := lock.TryLock(); free {
		remove()
	}
}

// claimCheckout makes a folder for a checkout, and removes those of processes that have died.
func claimCheckout(home string) (string, *flock.Flock, error) {
	parent := filepath.Join(home, checkoutsFolder)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	// The guard covers the moment between making a folder and locking it.
	guard := flock.New(parent + lockSuffix)
	if err := guard.Lock(); err != nil {
		return "", nil, err
	}
	defer guard.Close()
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		dir := filepath.Join(parent, strings.TrimSuffix(entry.Name(), lockSuffix))
		ifUnused(dir, func() { _ = removeCheckout(dir) }) // tried again next time
	}
	dir, err := os.MkdirTemp(resolve("", parent), "")
	if err != nil {
		return "", nil, err
	}
	lock := flock.New(dir + lockSuffix)
	return dir, lock, lock.Lock()
}

// removeCheckout also removes folders that tools made read-only.
func removeCheckout(dir string) error {
	if os.RemoveAll(dir) != nil {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir + lockSuffix)
}

// trimCaches evicts, now and then, the caches that are old or lie past the budget, least recently used first.
func trimCaches(home string, budget int64, now time.Time) {
	parent := filepath.Join(home, cachesFolder)
	marker := filepath.Join(parent, "trimmed")
	if info, err := os.Stat(marker); err == nil && now.Sub(info.ModTime()) < trimEvery || gitstore.WriteFile(marker, nil) != nil {
		return
	}
	entries, _ := os.ReadDir(parent)
	var caches []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			caches = append(caches, info)
		}
	}
	slices.SortFunc(caches, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range caches {
		store := gitstore.Store{Dir: filepath.Join(parent, info.Name())}
		size, _ := store.Sweep(nil, false)
		if budget -= size; budget < 0 || now.Sub(info.ModTime()) > cacheAge {
			ifUnused(store.Dir, func() { _ = os.RemoveAll(store.Dir) })
		}
	}
}

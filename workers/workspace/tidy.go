package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"loopx/workers/proc"
	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// Caches and pools are folders under home, each guarded by the lock file beside it.
const (
	cachesFolder = "trees"
	poolsFolder  = "copies"
	lockSuffix   = ".lock"
)

// Bounds on the caches and the copies that are not in use.
const (
	cacheBytes = 4 << 30
	copyBytes  = 20 << 30
	idleAge    = 7 * 24 * time.Hour
	// restAge spares the copies of a goal that is between two steps.
	restAge   = 15 * time.Minute
	trimEvery = 10 * time.Minute
)

// Garbage returns the size of the copies and caches that are not in use, and with remove frees them.
func Garbage(home string, remove bool) (bytes int64, err error) {
	var failures []error
	for _, idle := range idleCopies(home) {
		bytes += sizeOf(idle.slot)
		if remove {
			failures = append(failures, idle.evict())
		}
	}
	for _, info := range foldersIn(filepath.Join(home, cachesFolder)) {
		cache := gitstore.Store{Dir: filepath.Join(home, cachesFolder, info.Name())}
		size, _ := cache.Sweep(nil, false)
		if remove && evictCache(cache) || !remove && !inUse(cache.Dir) {
			bytes += size
		}
	}
	return bytes, errors.Join(failures...)
}

// trim evicts, now and then, what is old or lies past its budget, least recently used first.
func trim(home string, now time.Time) {
	marker := filepath.Join(home, poolsFolder, "trimmed")
	if info, err := os.Stat(marker); err == nil && now.Sub(info.ModTime()) < trimEvery {
		return
	}
	if gitstore.WriteFile(marker, nil) == nil {
		trimCaches(home, cacheBytes, now)
		trimCopies(home, copyBytes, now)
	}
}

type idleCopy struct {
	slot string
	used time.Time
}

// idleCopies lists the latest first.
func idleCopies(home string) []idleCopy {
	var idle []idleCopy
	for _, folder := range foldersIn(filepath.Join(home, poolsFolder)) {
		p := pool(filepath.Join(home, poolsFolder, folder.Name()))
		guard, err := p.lock(context.Background())
		if err != nil {
			continue
		}
		for _, slot := range p.slots() {
			if !inUse(slot) {
				idle = append(idle, idleCopy{slot, time.Unix(0, disk.StampAt(slot).Mtime)})
			}
		}
		guard.Close()
	}
	slices.SortFunc(idle, func(a, b idleCopy) int { return b.used.Compare(a.used) })
	return idle
}

func trimCopies(home string, budget int64, now time.Time) {
	for _, idle := range idleCopies(home) {
		budget -= sizeOf(idle.slot)
		if age := now.Sub(idle.used); age > idleAge || budget < 0 && age > restAge {
			_ = idle.evict() // tried again next time
		}
	}
}

// evict removes a copy unless it has been taken meanwhile, and the pool with its last copy.
func (c idleCopy) evict() error {
	p := pool(filepath.Dir(c.slot))
	guard, err := p.lock(context.Background())
	if err != nil {
		return err
	}
	defer guard.Close()
	if inUse(c.slot) {
		return nil
	}
	if err := proc.Sweep(filepath.Join(c.slot, ledgerFile)); err != nil {
		return err
	}
	// The record goes first, so that it never vouches for half a copy.
	for _, path := range []string{filepath.Join(c.slot, closedRecord), c.slot, c.slot + lockSuffix} {
		if err := disk.Remove(path); err != nil {
			return err
		}
	}
	if len(p.slots()) > 0 {
		return nil
	}
	return disk.Remove(string(p))
}

func sizeOf(slot string) int64 {
	if record := disk.Load(filepath.Join(slot, closedRecord)); record.Root != nil {
		return record.Root.Bytes
	}
	listing, err := disk.Walker{}.Walk(context.Background(), slot, nil)
	if err != nil {
		return 0
	}
	return listing.Bytes
}

func trimCaches(home string, budget int64, now time.Time) {
	caches := foldersIn(filepath.Join(home, cachesFolder))
	slices.SortFunc(caches, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range caches {
		store := gitstore.Store{Dir: filepath.Join(home, cachesFolder, info.Name())}
		size, _ := store.Sweep(nil, false)
		budget -= size
		if budget < 0 || now.Sub(info.ModTime()) > idleAge {
			evictCache(store) // tried again next time
		}
	}
}

// evictCache removes a cache unless it is in use, and reports whether it is gone.
func evictCache(cache gitstore.Store) bool {
	lock := flock.New(cache.Dir + lockSuffix)
	defer lock.Close()
	if free, _ := lock.TryLock(); !free {
		return false
	}
	// The sweep first withdraws what the cache vouches for, so half a cache is never taken for a whole one.
	_, _ = cache.Sweep(nil, true)
	return os.RemoveAll(cache.Dir) == nil
}

func foldersIn(parent string) []fs.FileInfo {
	entries, _ := os.ReadDir(parent) // a folder that is not there has none
	var folders []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			folders = append(folders, info)
		}
	}
	return folders
}

package copygit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/disk"
)

// unsettled equals no file's stamp.
var unsettled = disk.Stamp{Size: -1}

// stamps are the files that an answer rests on, as they were before it was worked out.
type stamps map[string]disk.Stamp

// watch adds files. File clocks move in ticks, so the stamp of one that has only just changed proves nothing.
func (s stamps) watch(files ...string) {
	for _, file := range files {
		now := time.Now()
		at := disk.StampAt(file)
		if !at.Settled(now) {
			at = unsettled
		}
		s[file] = at
	}
}

func (s stamps) hold() bool {
	for file, was := range s {
		if disk.StampAt(file) != was {
			return false
		}
	}
	return true
}

// cacheFolder names the folder in which something is kept for as long as the path owner exists.
func cacheFolder(cache, owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return filepath.Join(cache, "copygit", hex.EncodeToString(sum[:8]))
}

func makeCacheFolder(dir, owner string) error {
	if err := os.MkdirAll(filepath.Join(dir, "objects", "pack"), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(owner, filepath.Join(dir, "owner")); !os.IsExist(err) {
		return err
	}
	return nil
}

// sweep removes the layers of copies, and the mirrors of repositories, that are gone. It is housekeeping: what fails
// is tried again the next time.
func sweep(cache string) {
	dir := filepath.Join(cache, "copygit")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		owner, err := os.Readlink(filepath.Join(dir, entry.Name(), "owner"))
		if err != nil {
			continue
		}
		if _, err := os.Lstat(owner); os.IsNotExist(err) {
			_ = disk.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// isFolderBelow reports whether a path leads to a folder through no link.
func isFolderBelow(top, folder string) bool {
	if !filepath.IsLocal(folder) {
		return false
	}
	for name := range strings.SplitSeq(folder, "/") {
		top = filepath.Join(top, name)
		if info, err := os.Lstat(top); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}

// makeFolder puts a usable folder at a path, keeping the one that is there.
func makeFolder(dir string) error {
	if disk.OpenFolder(dir) == nil {
		return nil
	}
	if err := disk.Remove(dir); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o755)
}

// restore makes dir hold these files and empty folders and nothing else. Comparing costs much less than writing.
func restore(dir string, files map[string][]byte, empty ...string) error {
	wanted := map[string]map[string]bool{".": {}} // by folder, its entries
	for _, folder := range empty {
		wanted[folder] = map[string]bool{}
		wanted["."][folder] = true
	}
	for file := range files {
		for ; file != "."; file = path.Dir(file) {
			if wanted[path.Dir(file)] == nil {
				wanted[path.Dir(file)] = map[string]bool{}
			}
			wanted[path.Dir(file)][file] = true
		}
	}
	var visit func(name string) error
	visit = func(name string) error {
		at := filepath.Join(dir, name)
		if wanted[name] == nil {
			return restoreFile(at, files[name])
		}
		if err := keepOnly(at, func(entry string) bool { return wanted[name][path.Join(name, entry)] }); err != nil {
			return err
		}
		for entry := range wanted[name] {
			if err := visit(entry); err != nil {
				return err
			}
		}
		return nil
	}
	return visit(".")
}

// keepOnly makes sure of a folder, and removes the entries that keep refuses.
func keepOnly(dir string, keep func(name string) bool) error {
	if err := makeFolder(dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if keep(entry.Name()) {
			continue
		}
		if err := disk.Remove(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// restoreFile never writes into a file that is there, which may be a link to another.
func restoreFile(file string, content []byte) error {
	var st unix.Stat_t
	plain := unix.Lstat(file, &st) == nil && st.Mode == unix.S_IFREG|0o600 && st.Nlink == 1
	if plain && st.Size == int64(len(content)) {
		if found, err := os.ReadFile(file); err == nil && bytes.Equal(found, content) {
			// An index that kept its age would have git compare the content of every file as young as it.
			return os.Chtimes(file, time.Time{}, time.Now().Add(-20*time.Millisecond))
		}
	}
	if err := disk.Remove(file); err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o600)
}

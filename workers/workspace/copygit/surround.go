package copygit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"loopx/workers/workspace/disk"
)

const (
	// The copy's path repeats the last names of the original's: at least minNames, which is what ../../x needs, and
	// more while it stays within shortPath bytes. A Unix socket's path has 104.
	minNames  = 2
	maxNames  = 5
	shortPath = 72

	// Of a crowded folder, only so many entries are read, and so many get a link.
	maxRead  = 8192
	maxLinks = 512
)

// sought are the names that tools look for in parent folders. They get a link however crowded the folder is.
var sought = []string{
	"go.work", "go.work.sum", "node_modules", "package.json", "pnpm-workspace.yaml", "tsconfig.json", ".npmrc", ".nvmrc",
	"Cargo.toml", ".cargo", "rust-toolchain.toml", "pyproject.toml", ".python-version", ".venv", "pom.xml",
	".editorconfig", ".tool-versions", "mise.toml", ".env", ".envrc", "AGENTS.md", "CLAUDE.md",
}

// repositories would lead a command from the copy to a repository of the person's.
var repositories = []string{".git", ".hg", ".jj", ".svn"}

// checked holds the stamps of the folders whose links are known to be right. A link cannot be changed without changing
// its folder. They are kept in memory, where no command can forge them.
var checked, _ = lru.New[level, stamps](256) // fails only on a bad size

// level is a folder above the copy, which stands for one above the original.
type level struct {
	dir, original string
	// next is the entry that leads on to the copy.
	next string
}

// Surround returns where below root the copy's top belongs, and keeps links to the original's neighbours around it, so
// that ../sibling resolves. It removes anything else that is in root. The top is a folder, or is not there yet.
func Surround(root, original string) (top string, err error) {
	if err := os.MkdirAll(filepath.Dir(root), 0o700); err != nil {
		return "", err
	}
	above, names := splitPath(original, shortPath-len(root))
	top = root
	for _, name := range names {
		if err := (level{top, above, name}).update(); err != nil {
			return "", fmt.Errorf("link the neighbours of %s: %w", original, err)
		}
		top = filepath.Join(top, name)
		above = filepath.Join(above, name)
	}
	if disk.OpenFolder(top) != nil {
		return top, disk.Remove(top)
	}
	return top, nil
}

// splitPath returns the last names of a path, and the folder above them. With no path, nothing is above.
func splitPath(original string, room int) (above string, names []string) {
	above = filepath.Clean(original)
	for len(names) < maxNames && above != filepath.Dir(above) {
		name := filepath.Base(above)
		room -= len(name) + 1
		if room < 0 && len(names) >= minNames {
			break
		}
		names = slices.Insert(names, 0, name)
		above = filepath.Dir(above)
	}
	if len(names) == 0 {
		return "", []string{"project"}
	}
	return above, names
}

func (l level) update() error {
	if err := makeFolder(l.dir); err != nil {
		return err
	}
	if was, ok := checked.Get(l); ok && was.hold() {
		return nil
	}
	watched := stamps{}
	watched.watch(l.dir, l.original)
	missing := l.neighbours()
	err := keepOnly(l.dir, func(name string) bool {
		if !missing[name] {
			return name == l.next
		}
		target, _ := os.Readlink(filepath.Join(l.dir, name))
		missing[name] = target != filepath.Join(l.original, name)
		return !missing[name]
	})
	if err != nil {
		return err
	}
	for name, needed := range missing {
		if !needed {
			continue
		}
		// Two names may be one where case is ignored.
		if err := os.Symlink(filepath.Join(l.original, name), filepath.Join(l.dir, name)); err != nil && !os.IsExist(err) {
			return err
		}
	}
	checked.Add(l, watched)
	return nil
}

// neighbours returns the names that get a link. In a crowd, folders come before files.
func (l level) neighbours() map[string]bool {
	names := map[string]bool{}
	if l.original == "" {
		return names
	}
	entries, whole := readSome(l.original)
	if !whole || len(entries) > maxLinks {
		for _, name := range sought {
			if _, err := os.Lstat(filepath.Join(l.original, name)); err == nil {
				names[name] = true
			}
		}
	}
	for _, files := range []bool{false, true} {
		for _, entry := range entries {
			if entry.Type().IsRegular() == files && len(names) < maxLinks {
				names[entry.Name()] = true
			}
		}
	}
	for name := range names {
		if name == l.next || slices.Contains(repositories, strings.ToLower(name)) {
			delete(names, name)
		}
	}
	return names
}

// readSome returns what it can of a folder, which may be closed to listing.
func readSome(dir string) (entries []fs.DirEntry, whole bool) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, false
	}
	defer folder.Close()
	entries, err = folder.ReadDir(maxRead)
	return entries, len(entries) < maxRead && (err == nil || errors.Is(err, io.EOF))
}

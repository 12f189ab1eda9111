package bustest

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Harm is a way in which a file is damaged.
type Harm string

// The harms.
const (
	Flip     Harm = "flip a bit in"
	Truncate Harm = "truncate"
	Delete   Harm = "delete"
)

// Harms lists them.
var Harms = []Harm{Flip, Truncate, Delete}

// Spoil harms a file at a random place. An empty one can only be deleted.
func Spoil(t testing.TB, random *rand.Rand, path string, harm Harm) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if harm == Delete || len(content) == 0 {
		return
	}
	place := random.IntN(len(content))
	if harm == Flip {
		content[place] ^= 1 << random.IntN(8)
	} else {
		content = content[:place]
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

// Files is the content of the regular files under a folder, by their paths there.
type Files map[string]string

// FilesUnder reads them.
func FilesUnder(t testing.TB, dir string) Files {
	t.Helper()
	files := Files{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// Paths returns the files' paths in order.
func (f Files) Paths() []string { return slices.Sorted(maps.Keys(f)) }

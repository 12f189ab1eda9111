package setup

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The search is bounded, because it precedes every step.
const (
	maxDepth    = 2
	maxFolders  = 500
	maxFileSize = 1 << 20
)

// asides hold packages that are not the project itself, and count only if the person installed them.
var asides = strings.Fields(`vendor third_party example examples sample samples template templates
	test tests testdata fixtures __fixtures__ doc docs website build dist target`)

// folder is a place in the project that may hold a package.
type folder struct {
	dir string
	// name is the path from the project's top, whose parent is nil.
	name   string
	parent *folder
	// entries holds the type of each thing in it.
	entries map[string]fs.FileMode
	// venvs names the virtual environments in it, the usual one first.
	venvs []string
	// children names the other folders in it that may hold packages.
	children []string
}

// folders returns the project's top and the folders near it, nearest first.
func folders(dir string) []*folder {
	found := []*folder{listFolder(&folder{dir: dir})}
	for i := 0; i < len(found); i++ {
		f := found[i]
		for _, name := range f.children {
			child := &folder{dir: filepath.Join(f.dir, name), name: path.Join(f.name, name), parent: f}
			if strings.Count(child.name, "/") < maxDepth && len(found) < maxFolders {
				found = append(found, listFolder(child))
			}
		}
	}
	return found
}

// listFolder fills in what a folder holds.
func listFolder(f *folder) *folder {
	f.entries = map[string]fs.FileMode{}
	entries, _ := os.ReadDir(f.dir) // what cannot be read cannot be installed
	for _, entry := range entries {
		name := entry.Name()
		f.entries[name] = entry.Type()
		switch {
		case !entry.IsDir():
		case exists(filepath.Join(f.dir, name, "pyvenv.cfg")):
			f.venvs = append(f.venvs, name)
		case name[0] != '.' && name != "node_modules":
			f.children = append(f.children, name)
		}
	}
	if slices.Contains(f.venvs, ".venv") {
		f.venvs = slices.Insert(slices.DeleteFunc(f.venvs, func(name string) bool { return name == ".venv" }), 0, ".venv")
	}
	return f
}

func (f *folder) has(name string) bool {
	_, ok := f.entries[name]
	return ok
}

// linked reports whether name is a symlink, through which an install would reach what others share.
func (f *folder) linked(name string) bool { return f.entries[name]&fs.ModeSymlink != 0 }

func (f *folder) aside() bool {
	return slices.ContainsFunc(strings.Split(f.name, "/"), func(name string) bool { return slices.Contains(asides, name) })
}

// read returns the start of a regular file, or nothing.
func (f *folder) read(name string) []byte {
	file := filepath.Join(f.dir, name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	opened, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer opened.Close()
	content, _ := io.ReadAll(io.LimitReader(opened, maxFileSize))
	return content
}

// glob returns the files below the folder that match a pattern.
func (f *folder) glob(pattern string) []string {
	files, _ := fs.Glob(os.DirFS(f.dir), pattern)
	return files
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/gitstore"
)

// writer changes files under a folder, and never through a symlink.
type writer struct {
	root  string
	store gitstore.Store
}

// scratchName is where a file is written before it takes its place. The next write there clears what a crash left.
const scratchName = ".loopx-restoring"

// apply makes each path hold its edit's To.
func (w writer) apply(edits []gitstore.Edit) error {
	for _, edit := range edits {
		if !edit.To.Exists() {
			if err := w.remove(edit.Path); err != nil {
				return err
			}
		}
	}
	for _, edit := range edits {
		if edit.To.Exists() {
			if err := w.replace(edit.Path, edit.To); err != nil {
				return err
			}
		}
	}
	return nil
}

// obstacle returns the first of a path's folders that is something else, such as a symlink, or "".
func (w writer) obstacle(file string) string {
	for i, c := range []byte(file) {
		if c != '/' {
			continue
		}
		if info, err := os.Lstat(filepath.Join(w.root, file[:i])); err == nil && !info.IsDir() {
			return file[:i]
		}
	}
	return ""
}

// blockers returns what stands in the way of writing a file: a folder of its name that is not empty, or an obstacle.
func (w writer) blockers(file string) (paths []string) {
	if obstacle := w.obstacle(file); obstacle != "" {
		return []string{obstacle}
	}
	top := filepath.Join(w.root, file)
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if path != top && (err != nil || !entry.IsDir()) {
			paths = append(paths, file+strings.TrimPrefix(path, top))
		}
		return nil
	})
	return paths
}

// remove deletes a file, and the folders that this leaves empty.
func (w writer) remove(file string) error {
	if w.obstacle(file) != "" {
		return nil
	}
	path := filepath.Join(w.root, file)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := filepath.Dir(path); strings.HasPrefix(dir, w.root+"/") && !strings.Contains(dir[len(w.root):], "/.git/"); dir = filepath.Dir(dir) {
		_ = unix.Rmdir(dir) // refused unless it is empty
	}
	return nil
}

func (w writer) replace(file string, node gitstore.Node) error {
	if blockers := w.blockers(file); len(blockers) > 0 {
		return &fs.PathError{Op: "write " + file + " past", Path: blockers[0], Err: fs.ErrExist}
	}
	path := filepath.Join(w.root, file)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	scratch := filepath.Join(filepath.Dir(path), scratchName)
	os.Remove(scratch)
	defer os.Remove(scratch)
	if err := w.create(scratch, node); err != nil {
		return err
	}
	if node.Mode.IsRegular() {
		if err := os.Chmod(scratch, fs.FileMode(node.Mode).Perm()); err != nil {
			return err
		}
	}
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		if err := os.RemoveAll(path); err != nil { // it holds only empty folders
			return err
		}
	}
	return os.Rename(scratch, path)
}

// create makes a file or symlink where there is nothing.
func (w writer) create(path string, node gitstore.Node) error {
	content, err := w.store.Read(gitstore.Blob, node.ID)
	if err != nil {
		return err
	}
	if node.Mode == gitstore.Symlink {
		return os.Symlink(string(content), path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(node.Mode).Perm())
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

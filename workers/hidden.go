package workers

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"loopx/workers/runners"
)

// overlay lays a folder's files over a copy. It never follows one of the copy's links.
func overlay(folder, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if there, err := root.Lstat(name); err == nil && there.IsDir() && entry.IsDir() {
			return nil
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		if entry.IsDir() {
			return root.Mkdir(name, 0o755)
		}
		return copyInto(root, name, filepath.Join(folder, name))
	})
}

func copyInto(root *os.Root, name, source string) error {
	from, err := os.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe would wait for a writer
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: take it out of the hidden tests", source)
	}
	to, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	defer to.Close()
	_, err = io.Copy(to, from)
	return err
}

// namesOnly drops all that a run printed, which could show what the hidden tests hold.
func (r CheckResult) namesOnly() CheckResult {
	r.Printed = nil
	tests := make([]runners.Test, len(r.Report.Tests))
	for i, test := range r.Report.Tests {
		tests[i] = runners.Test{Name: test.Name, Status: test.Status, Broken: test.Broken}
	}
	r.Report.Tests = tests
	return r
}

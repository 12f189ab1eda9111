package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// pathVariables hold paths, or lists of them, that say where programs and modules are.
var pathVariables = strings.Fields(`PATH VIRTUAL_ENV CONDA_PREFIX PYTHONPATH MYPYPATH NODE_PATH
	UV_PROJECT_ENVIRONMENT UV_PROJECT UV_PYTHON`)

// Environ returns the environment for commands in a copy. What env finds under original, the person's top
// folder, it then finds under top, the copy's. On a fleet original is "".
func Environ(env []string, original, top string) []string {
	// Poetry would otherwise leave an environment in its cache for each copy.
	const inProject = "POETRY_VIRTUALENVS_IN_PROJECT"
	moved := make([]string, 0, len(env)+1)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if original != "" && slices.Contains(pathVariables, name) {
			entry = name + "=" + moveList(value, original, top)
		}
		if name != inProject {
			moved = append(moved, entry)
		}
	}
	return append(moved, inProject+"=true")
}

func moveList(list, original, top string) string {
	dirs := filepath.SplitList(list)
	for i, dir := range dirs {
		dirs[i] = move(dir, original, top)
		if dirs[i] != dir || !filepath.IsAbs(dir) {
			continue
		}
		// The person may have come to the project through a symlink.
		if real, err := filepath.EvalSymlinks(dir); err == nil && move(real, original, top) != real {
			dirs[i] = move(real, original, top)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// venvFiles are those in which a virtual environment records absolute paths.
var venvFiles = []string{
	"pyvenv.cfg", "bin/*", sitePackages + "/*.pth", sitePackages + "/*.egg-link",
	sitePackages + "/_*editable*.py", sitePackages + "/*.dist-info/direct_url.json",
}

// Relocate makes what is installed in and above dir, a project in the copy at top, lead to the copy where it
// led to original: virtual environments, their editable installs, and pnpm's scripts. It is safe to repeat.
func Relocate(dir, original, top string) error {
	if original == "" {
		return nil
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	places := folders(dir)
	for above := dir; len(above) > len(top); {
		above = filepath.Dir(above)
		places = append(places, listFolder(&folder{dir: above}))
	}
	for _, f := range places {
		prefix, err := filepath.Rel(top, f.dir)
		if err != nil {
			return err
		}
		for _, file := range f.installedFiles() {
			if err := rewrite(root, path.Join(prefix, file), original, top); err != nil {
				return fmt.Errorf("point %s at the copy: %w", path.Join(prefix, file), err)
			}
		}
	}
	return nil
}

func (f *folder) installedFiles() (files []string) {
	if f.entries["node_modules"].IsDir() {
		files = f.glob("node_modules/.bin/*")
	}
	for _, name := range f.venvs {
		venv := &folder{dir: filepath.Join(f.dir, name)}
		for _, pattern := range venvFiles {
			for _, file := range venv.glob(pattern) {
				files = append(files, path.Join(name, file))
			}
		}
	}
	return files
}

// rewrite replaces a file instead of writing to it, since it may share its content with the original.
func rewrite(root *os.Root, file, original, top string) error {
	info, err := root.Lstat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil //nolint:nilerr // It lies behind a link that leaves the copy, so it is not ours to change.
	}
	content, err := root.ReadFile(file)
	if err != nil {
		return err
	}
	if slices.Contains(content, 0) {
		return nil
	}
	text := move(string(content), fileURL(original), fileURL(top))
	text = move(text, original, top)
	if text == string(content) {
		return nil
	}
	fresh := file + ".loopx"
	if err := root.Remove(fresh); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := root.WriteFile(fresh, []byte(runnable(text, top)), info.Mode().Perm()); err != nil {
		return err
	}
	return root.Rename(fresh, file)
}

func fileURL(dir string) string { return (&url.URL{Scheme: "file", Path: dir}).String() }

// move replaces from where it is a whole path, or the start of one. Either path may contain the other.
func move(text, from, to string) string {
	var moved strings.Builder
	for {
		i := strings.Index(text, from)
		if i < 0 {
			return moved.String() + text
		}
		end := i + len(from)
		starts := i == 0 || !inName(text[i-1]) && text[i-1] != '/'
		ends := end == len(text) || !inName(text[end])
		done := len(to) > len(from) && strings.HasPrefix(text[i:], to)
		if starts && ends && !done {
			moved.WriteString(text[:i] + to)
		} else {
			moved.WriteString(text[:end])
		}
		text = text[end:]
	}
}

func inName(c byte) bool { return c > ' ' && !strings.ContainsRune(`/"':=!()[],;`, rune(c)) }

// runnable starts a Python script through sh, as pip does, if the kernel could not read its first line.
func runnable(script, top string) string {
	const longestLine = 127
	line, rest, _ := strings.Cut(script, "\n")
	tail, ours := strings.CutPrefix(line, "#!"+top)
	if !ours || len(line) <= longestLine && !strings.Contains(top, " ") {
		return script
	}
	program, options, _ := strings.Cut(tail, " ")
	return "#!/bin/sh\n'''exec' " + quote(top+program) + " " + options + ` "$0" "$@"` + "\n' '''\n" + rest
}

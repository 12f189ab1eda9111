package privacy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// GitFile is a file of git's that holds a credential.
type GitFile struct {
	Path string
	// Global marks the user's own settings, and what they include.
	Global  bool
	secrets []string
}

// GitFiles returns those of the user's and the project's git settings that hold a credential, as in a remote's address
// or a header, with the files that they include and the stores that they name. project may be "".
func GitFiles(getenv func(string) string, project string) []GitFile {
	search := gitSearch{home: getenv("HOME"), seen: map[string]bool{}}
	for _, path := range []string{
		filepath.Join(search.home, ".gitconfig"), filepath.Join(configHome(getenv), "git", "config"),
		getenv("GIT_CONFIG_GLOBAL"),
	} {
		search.read(path, true)
	}
	if project == "" {
		return search.found
	}
	for _, folder := range GitFolders(project) {
		search.repository(folder)
	}
	return search.found
}

func configHome(getenv func(string) string) string {
	return cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(getenv("HOME"), ".config"))
}

// gitSearch reads the files itself, since it precedes every command and git would cost a process each time.
type gitSearch struct {
	home  string
	seen  map[string]bool
	found []GitFile
}

func (s *gitSearch) repository(folder string) {
	s.read(filepath.Join(folder, "config"), false)
	s.read(filepath.Join(folder, "config.worktree"), false)
	s.submodules(filepath.Join(folder, "modules"))
}

// submodules looks for repositories at any depth, since a submodule's name may have slashes.
func (s *gitSearch) submodules(folder string) {
	entries, _ := os.ReadDir(folder) // most projects have none
	for _, entry := range entries {
		below := filepath.Join(folder, entry.Name())
		if !entry.IsDir() {
			continue
		}
		if _, err := os.Stat(filepath.Join(below, "HEAD")); err == nil {
			s.repository(below)
		} else {
			s.submodules(below)
		}
	}
}

// read follows an include whatever its condition.
func (s *gitSearch) read(path string, global bool) {
	const mostFiles = 500
	if !filepath.IsAbs(path) || s.seen[path] || len(s.seen) > mostFiles {
		return
	}
	s.seen[path] = true
	var secrets []string
	including := false
	for line := range strings.Lines(readRegular(path)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			including = strings.HasPrefix(strings.ToLower(line), "[include")
		}
		_, value, _ := strings.Cut(line, "=")
		value = strings.Trim(value, " \t\"")
		if store, ok := strings.CutPrefix(value, "store --file"); ok {
			s.read(s.locate(path, strings.Trim(store, ` ='"\`)), false)
		} else if including && value != "" {
			s.read(s.locate(path, value), global)
		}
		// Other lines have keys and branches that only look like secrets.
		mentions := func(word string) bool { return strings.Contains(strings.ToLower(line), word) }
		if slices.ContainsFunc([]string{"://", "authorization", "token", "password"}, mentions) {
			secrets = append(secrets, secretParts("", line)...)
		}
	}
	if len(secrets) > 0 {
		s.found = append(s.found, GitFile{Path: path, Global: global, secrets: secrets})
	}
}

func (s *gitSearch) locate(from, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(s.home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(from), path)
}

// GitFolders returns the .git of the repository that holds dir, and the folders to which it leads
// if it is a file. See gitrepository-layout(5).
func GitFolders(dir string) []string {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			break
		}
		if dir == filepath.Dir(dir) {
			return nil
		}
		dir = filepath.Dir(dir)
	}
	dotGit := filepath.Join(dir, ".git")
	own := pointedTo(dotGit, "gitdir: ")
	if own == "" {
		return []string{dotGit}
	}
	if common := pointedTo(filepath.Join(own, "commondir"), ""); common != "" {
		return []string{dotGit, own, common}
	}
	return []string{dotGit, own}
}

// pointedTo returns the path that a file holds after prefix, or "".
func pointedTo(file, prefix string) string {
	content, err := os.ReadFile(file)
	path, found := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
	switch {
	case err != nil || !found:
		return ""
	case filepath.IsAbs(path):
		return path
	default:
		return filepath.Join(filepath.Dir(file), path)
	}
}

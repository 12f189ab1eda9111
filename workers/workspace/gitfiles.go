package workspace

import (
	"context"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/gitstore"
)

// gitFiles stores the hooks and configuration of repositories, and the .git files that point to them, as one flat tree.
// Its names are escaped paths from the project, which may lead out of it.
func (s *scanner) gitFiles(repos []repoState) (gitstore.ID, error) {
	entries := gitstore.Entries{}
	for _, state := range repos {
		files := append(state.Repo.configFiles(), filepath.Join(state.Repo.Common, "hooks"), filepath.Join(state.Repo.Top, ".git"))
		for _, dir := range state.Hooks {
			hooks, _ := os.ReadDir(dir) // no folder, no hooks
			for _, hook := range hooks {
				// Git runs no hook with a dot in its name, such as its own samples.
				if !strings.Contains(hook.Name(), ".") {
					files = append(files, filepath.Join(dir, hook.Name()))
				}
			}
		}
		for _, file := range files {
			var st unix.Stat_t
			if unix.Lstat(file, &st) != nil {
				continue
			}
			name, err := filepath.Rel(s.root, file)
			if err != nil {
				return gitstore.ID{}, err
			}
			if entries[url.PathEscape(name)], err = s.file(name, &st, maxFile); err != nil {
				return gitstore.ID{}, err
			}
		}
	}
	return s.cache.store.WriteTree(entries)
}

// gitEdit is a change to a hook or to git's configuration.
type gitEdit struct {
	gitstore.Edit
	// runs is set if it changes what programs git runs.
	runs bool
}

func gitEdits(ctx context.Context, store gitstore.Store, from, to *snapshot) ([]gitEdit, error) {
	edits, err := store.Diff(from.git, to.git)
	if err != nil {
		return nil, err
	}
	var found []gitEdit
	for _, edit := range edits {
		if edit.Path, err = url.PathUnescape(edit.Path); err != nil {
			return nil, err
		}
		runs := true
		switch path.Base(edit.Path) {
		case ".git":
			runs = false // losing it is reported as losing the refs
		case "config", "config.worktree":
			if runs, err = programsDiffer(ctx, store, edit); err != nil {
				return nil, err
			}
		}
		found = append(found, gitEdit{edit, runs})
	}
	return found, nil
}

// programsDiffer compares the settings that run programs. A file that git cannot read counts as different.
func programsDiffer(ctx context.Context, store gitstore.Store, edit gitstore.Edit) (bool, error) {
	var sides [2][]string
	for i, node := range []gitstore.Node{edit.From, edit.To} {
		if !node.Exists() {
			continue
		} else if !node.Mode.IsRegular() {
			return true, nil
		}
		out, err := store.Git().Run(ctx, nil, "config", "--blob", node.ID.String(), "--no-includes", "--list", "-z")
		if gitstore.Refused(err) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		sides[i] = slices.DeleteFunc(gitstore.Fields(out), func(setting string) bool { return !runsProgram(setting) })
	}
	return !slices.Equal(sides[0], sides[1]), nil
}

// runsProgram reports whether a setting, as "key\nvalue", names a program or leads git to settings that could.
func runsProgram(setting string) bool {
	key, value, _ := strings.Cut(setting, "\n")
	section, _, _ := strings.Cut(key, ".")
	name := key[strings.LastIndexByte(key, '.')+1:]
	switch section {
	case "alias", "filter", "include", "includeif", "pager", "hook", "protocol", "difftool", "mergetool", "browser", "man":
		return true
	case "submodule":
		return strings.HasPrefix(value, "!")
	}
	for _, suffix := range []string{"command", "cmd", "program", "helper", "editor", "pager", "hook", "askpass"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return strings.HasPrefix(value, "ext::") || slices.Contains([]string{
		"hookspath", "fsmonitor", "gitproxy", "external", "textconv", "driver", "difffilter", "uploadpack", "receivepack",
		"vcs", "templatedir", "smtpserver", "tunnel", "httpd", "browser",
	}, name)
}

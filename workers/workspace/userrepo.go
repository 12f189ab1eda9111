package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"loopx/workers/workspace/gitstore"
)

// userRepo is one of the user's repositories. Its paths are absolute.
type userRepo struct {
	Top, GitDir string
	// Common differs from GitDir in a linked worktree.
	Common string
}

// repoAt returns the repository whose working tree starts at top.
func repoAt(top string) (userRepo, bool) {
	r := userRepo{Top: top, GitDir: filepath.Join(top, ".git")}
	if target, ok := strings.CutPrefix(readText(r.GitDir, 0), "gitdir: "); ok {
		r.GitDir = resolve(top, strings.TrimRight(target, "\r\n"))
	} else {
		r.GitDir = resolve(top, ".git")
	}
	r.Common = resolve(r.GitDir, strings.TrimRight(readText(filepath.Join(r.GitDir, "commondir"), 0), "\r\n"))
	return r, r.exists()
}

// repoAround returns the repository that holds dir, and dir's place in it: "" or ending in a slash.
func repoAround(dir string) (r userRepo, prefix string, ok bool) {
	for {
		if r, ok := repoAt(dir); ok {
			return r, prefix, true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return userRepo{}, "", false
		}
		dir, prefix = parent, filepath.Base(dir)+"/"+prefix
	}
}

// resolve makes a path absolute and free of symlinks, as far as it exists.
func resolve(dir, name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	if real, err := filepath.EvalSymlinks(name); err == nil {
		return real
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(resolve("", parent), filepath.Base(name))
	}
	return name
}

func (r userRepo) exists() bool {
	return stampAt(filepath.Join(r.GitDir, "HEAD")) != stamp{} && stampAt(filepath.Join(r.Common, "objects")) != stamp{}
}

func (r userRepo) git() gitstore.Git { return gitstore.Git{Dir: r.GitDir, WorkTree: r.Top} }

// reporter is git with the user's settings, for asking what they are.
func (r userRepo) reporter() gitstore.Git {
	return gitstore.Git{Dir: r.GitDir, WorkTree: r.Top, UserConfig: true}
}

func (r userRepo) configFiles() []string {
	return []string{filepath.Join(r.Common, "config"), filepath.Join(r.GitDir, "config.worktree")}
}

// ask runs git unless the files that decide its answer are unchanged. A repository that git refuses has no answers.
func (r userRepo) ask(ctx context.Context, c *cache, git gitstore.Git, files []string, args ...string) ([]byte, error) {
	return c.answer(r.GitDir+" "+args[0], append(files, r.configFiles()...), func() ([]byte, error) {
		out, err := git.Run(ctx, nil, args...)
		if gitstore.Refused(err) {
			return nil, nil
		}
		return out, err
	})
}

// tracked lists the tracked files under the folder strip, with the folder add in its place.
func (r userRepo) tracked(ctx context.Context, c *cache, strip, add string) ([]string, error) {
	out, err := r.ask(ctx, c, r.git(), []string{filepath.Join(r.GitDir, "index")}, "ls-files", "-z", "--", path.Clean(strip))
	files := gitstore.Fields(out)
	for i, file := range files {
		files[i] = add + strings.TrimPrefix(file, strip)
	}
	return files, err
}

// settings are the places, named by git's configuration, that matter to a snapshot.
type settings struct{ excludesFile, hooksPath string }

func (r userRepo) settings(ctx context.Context, c *cache) (settings, error) {
	home := os.Getenv("HOME")
	xdg := os.Getenv("XDG_CONFIG_HOME")
	if xdg == "" {
		xdg = filepath.Join(home, ".config")
	}
	files := []string{filepath.Join(home, ".gitconfig"), filepath.Join(xdg, "git", "config"), os.Getenv("GIT_CONFIG_GLOBAL"), "/etc/gitconfig"}
	out, err := r.ask(ctx, c, r.reporter(), files, "config", "-z", "--type=path", "--get-regexp", `^core\.(excludesfile|hookspath)$`)
	s := settings{excludesFile: filepath.Join(xdg, "git", "ignore")}
	for _, field := range gitstore.Fields(out) {
		switch key, value, _ := strings.Cut(field, "\n"); {
		case value == "":
		case key == "core.excludesfile":
			s.excludesFile = resolve(r.Top, value)
		default:
			s.hooksPath = resolve(r.Top, value)
		}
	}
	return s, err
}

// inform adds what the repository knows to a view. The project is its folder above, or it is the project's folder below.
func (r userRepo) inform(ctx context.Context, c *cache, v *view, above, below string) error {
	tracked, err := r.tracked(ctx, c, above, below)
	if err != nil {
		return err
	}
	v.addTracked(tracked)
	s, err := r.settings(ctx, c)
	if err != nil {
		return err
	}
	excludes := readText(s.excludesFile, 0) + "\n" + readText(filepath.Join(r.Common, "info", "exclude"), 0)
	if below != "" {
		v.addIgnores(v.Prefix+below, excludes)
		return nil
	}
	v.addIgnores("", excludes)
	for dir := ""; dir != above; dir = above[:len(dir)+strings.IndexByte(above[len(dir):], '/')+1] {
		v.addIgnores(dir, readText(filepath.Join(r.Top, dir, ".gitignore"), 0))
	}
	// A project that the repository around it ignores, as one of dotfiles does, follows only its own rules.
	if above != "" && v.matches(path.Clean(above)+"/file", false) {
		v.Ignores, v.stacks = map[string]string{"": builtinIgnores}, nil
	} else {
		v.Prefix = above
	}
	return nil
}

// commit resolves a revision to a commit's id, or to "".
func (r userRepo) commit(ctx context.Context, revision string) (string, error) {
	id, err := r.git().Line(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if gitstore.Refused(err) {
		return "", nil
	}
	return id, err
}

// HeadCommit returns the commit that a project is on, or "" if it is in no repository or has no commit yet.
func HeadCommit(ctx context.Context, project string) string {
	r, _, ok := repoAround(project)
	if !ok {
		return ""
	}
	id, _ := r.commit(ctx, "HEAD")
	return id
}

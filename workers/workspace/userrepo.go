package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"loopx/workers/workspace/disk"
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
	if target, ok := strings.CutPrefix(disk.ReadText(r.GitDir, 0), "gitdir: "); ok {
		r.GitDir = resolve(top, strings.TrimRight(target, "\r\n"))
	} else {
		r.GitDir = resolve(top, ".git")
	}
	r.Common = resolve(r.GitDir, strings.TrimRight(disk.ReadText(r.GitDir+"/commondir", 0), "\r\n"))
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
	return disk.StampAt(filepath.Join(r.GitDir, "HEAD")).Mode != 0 && disk.StampAt(r.Common+"/objects").Mode != 0
}

func (r userRepo) git() gitstore.Git { return gitstore.Git{Dir: r.GitDir, WorkTree: r.Top} }

// reporter is git with the user's settings, for asking what they are.
func (r userRepo) reporter() gitstore.Git {
	return gitstore.Git{Dir: r.GitDir, WorkTree: r.Top, UserConfig: true}
}

// own is git as the user runs it, but for hooks.
func (r userRepo) own() gitstore.Git {
	return gitstore.Git{Dir: r.GitDir, WorkTree: r.Top, Online: true, Env: []string{"GIT_INDEX_FILE=" + r.index()}}
}

func (r userRepo) configFiles() []string {
	return []string{filepath.Join(r.Common, "config"), filepath.Join(r.GitDir, "config.worktree")}
}

func (r userRepo) index() string { return filepath.Join(r.GitDir, "index") }

func (r userRepo) excludeFile() string { return filepath.Join(r.Common, "info", "exclude") }

// ask runs git unless the files that decide its answer are unchanged. A repository that git refuses has no answers.
func (r userRepo) ask(ctx context.Context, known answers, git gitstore.Git, files []string, args ...string) (
	string, error,
) {
	question := r.GitDir + " " + strings.Join(args, " ")
	return known.get(question, append(files, r.configFiles()...), func() ([]byte, error) {
		out, err := git.Run(ctx, nil, args...)
		if gitstore.Refused(err) && ctx.Err() == nil {
			return nil, nil
		}
		return out, err
	})
}

// indexed lists the files that git tracks, in order.
func (r userRepo) indexed(ctx context.Context, known answers) ([]string, error) {
	out, err := r.ask(ctx, known, r.git(), []string{r.index()}, "ls-files", "-z")
	return strings.Split(out, "\x00")[:strings.Count(out, "\x00")], err
}

// excludes returns the ignore rules that no .gitignore holds: the user's, and then the repository's.
func (r userRepo) excludes(ctx context.Context, known answers) (string, error) {
	home := os.Getenv("HOME")
	xdg := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	files := []string{
		filepath.Join(home, ".gitconfig"), filepath.Join(xdg, "git", "config"),
		os.Getenv("GIT_CONFIG_GLOBAL"), "/etc/gitconfig",
	}
	out, err := r.ask(ctx, known, r.reporter(), files, "config", "-z", "--type=path", "--get", "core.excludesfile")
	file := cmp.Or(strings.TrimSuffix(out, "\x00"), filepath.Join(xdg, "git", "ignore"))
	return disk.ReadText(resolve(r.Top, file), 0) + "\n" + disk.ReadText(r.excludeFile(), 0), err
}

// headCommit returns the commit that the repository is on, or "".
func (r userRepo) headCommit(ctx context.Context, known answers) (string, error) {
	head := filepath.Join(r.GitDir, "HEAD")
	files := []string{
		head, filepath.Join(r.Common, "packed-refs"),
		filepath.Join(r.Common, "reftable", "tables.list"), filepath.Join(r.GitDir, "reftable", "tables.list"),
	}
	if ref, ok := strings.CutPrefix(disk.ReadText(head, 0), "ref: "); ok {
		files = append(files, filepath.Join(r.Common, strings.TrimSpace(ref)))
	}
	out, err := r.ask(ctx, known, r.git(), files, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	return strings.TrimSpace(out), err
}

// commit resolves a revision to a commit's id, or to "".
func (r userRepo) commit(ctx context.Context, revision string) (string, error) {
	id, err := r.git().Line(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if gitstore.Refused(err) {
		return "", nil
	}
	return id, err
}

// contains reports whether a commit is in the history of tip. Either may be "", which has no history.
func (r userRepo) contains(ctx context.Context, tip, commit string) (bool, error) {
	if commit == "" || tip == "" {
		return commit == "", nil
	}
	return r.git().Holds(ctx, "merge-base", "--is-ancestor", commit, tip)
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

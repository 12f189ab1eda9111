package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"loopx/workers/privacy"
	"loopx/workers/workspace/ignore"

	"loopx/workers/workspace/disk"
)

// transcripts is where dsh keeps its sessions in a project.
const transcripts = ".local/.dsh-sessions"

// builtinIgnores are what tools leave behind even in a project with no ignore file. The user's rules override them.
const builtinIgnores = "node_modules/\n__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.venv/\n.DS_Store\n"

// layout says where a project lies. Paths in its listings start from the top. A folder's is "" or ends in a slash.
type layout struct {
	// top is the folder that copies stand for: the repository's, or the project's. It is "" with no directory at hand.
	top    string
	prefix string
	// skip holds the paths that are never looked at, and include the globs, from the project, that always count.
	skip, include []string
	answers       answers
}

// layout finds the project's top. A project stands alone if the repository around it ignores it or holds the home
// folder, as one of dotfiles does.
func (r *Trees) layout(ctx context.Context) (layout, error) {
	l := layout{top: r.Project, include: r.Include, answers: answers(filepath.Join(r.state, "answers"))}
	if r.Project == "" {
		l.skip = []string{transcripts}
		return l, nil
	}
	user, prefix, ok := repoAround(r.Project)
	if ok && prefix != "" && user.Top != "/" && !within(user.Top, resolve("", os.Getenv("HOME"))) {
		around := layout{top: user.Top, answers: l.answers}.view(ctx, user.Top)
		inside := around.folder(prefix)
		if !inside.ignores(prefix+"file", false) || inside.tracks(strings.TrimSuffix(prefix, "/")) {
			l.top = user.Top
			l.prefix = prefix
		}
		if err := around.err(); err != nil {
			return l, err
		}
	}
	l.skip = []string{l.prefix + transcripts}
	for _, skip := range append([]string{r.Home}, r.Skip...) {
		if inside, ok := strings.CutPrefix(resolve(r.Project, skip), l.top+"/"); ok {
			l.skip = append(l.skip, inside)
		}
	}
	return l, nil
}

func (l layout) skips(file string) bool {
	return slices.ContainsFunc(l.skip, func(skip string) bool { return within(skip, file) })
}

// view tells the project's files from the rest, in the directory or in a copy. It reads rules as they are needed.
type view struct {
	layout
	// root is the folder whose ignore files count within the project.
	root string
	ctx  context.Context //nolint:containedctx // a view serves one call

	mu      sync.Mutex
	folders map[string]*folderRules
	failed  sync.Once
	failure error
}

func (l layout) view(ctx context.Context, root string) *view {
	return &view{layout: l, root: root, ctx: ctx, folders: map[string]*folderRules{}}
}

// err returns why git could not be asked, in which case the view's answers are worthless.
func (v *view) err() error { return v.failure }

func (v *view) note(err error) {
	if err != nil {
		v.failed.Do(func() { v.failure = err })
	}
}

// folderRules are the rules in force in one folder.
type folderRules struct {
	stack *ignore.Stack
	// ignoredAt is the outermost ignored folder that this one lies in, or is. generated says that tools fill it.
	ignoredAt string
	generated bool
	// repo is the top of the nearest repository, and tracked gives what that tracks.
	repo    string
	tracked func() []string
}

func (v *view) folder(dir string) *folderRules {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.folderLocked(dir)
}

func (v *view) folderLocked(dir string) *folderRules {
	if rules, ok := v.folders[dir]; ok {
		return rules
	}
	rules := folderRules{stack: (*ignore.Stack)(nil).Push("", builtinIgnores), tracked: func() []string { return nil }}
	if dir != "" {
		parent, name := path.Split(dir[:len(dir)-1])
		rules = *v.folderLocked(parent)
		// The rules around a project never ignore all of it.
		if rules.ignoredAt == "" && len(dir) > len(v.prefix) && rules.stack.Match(parent+name, true) {
			rules.ignoredAt = dir
		}
		named := slices.Contains(dependencyFolders, name) || slices.Contains(outputFolders, name)
		rules.generated = rules.generated || rules.ignoredAt != "" && named
	}
	v.enterRepo(dir, &rules)
	if rules.ignoredAt == "" {
		root := v.root
		if !strings.HasPrefix(dir, v.prefix) {
			root = v.top
		}
		rules.stack = rules.stack.Push(dir, disk.ReadText(root+"/"+dir+".gitignore", unix.O_NOFOLLOW))
	}
	v.folders[dir] = &rules
	return &rules
}

// enterRepo starts the rules afresh where the person has a repository. An ignored one counts too, unless it is a
// dependency or another worktree of some repository.
func (v *view) enterRepo(dir string, rules *folderRules) {
	if v.top == "" {
		return
	}
	top := filepath.Join(v.top, dir)
	if _, err := os.Lstat(top + "/.git"); err != nil {
		return
	}
	user, ok := repoAt(top)
	if !ok {
		return
	}
	submodule := func() bool { return dir != "" && rules.tracks(dir[:len(dir)-1]) }
	if rules.ignoredAt != "" && (rules.generated || user.Common != user.GitDir) && !submodule() {
		return
	}
	excludes, err := user.excludes(v.ctx, v.answers)
	v.note(err)
	*rules = folderRules{stack: (*ignore.Stack)(nil).Push(dir, builtinIgnores+excludes), repo: dir}
	rules.tracked = sync.OnceValue(func() []string {
		files, err := user.indexed(v.ctx, v.answers)
		v.note(err)
		return files
	})
}

// ignores reports whether the rules match an entry of the folder, or the folder itself.
func (f *folderRules) ignores(file string, isDir bool) bool {
	return f.ignoredAt != "" || f.stack.Match(file, isDir)
}

// tracks reports whether git tracks a path, or anything under it.
func (f *folderRules) tracks(file string) bool {
	return holdsPath(f.tracked(), strings.TrimPrefix(file, f.repo))
}

// holdsPath reports whether a sorted list has a path, or anything under it.
func holdsPath(tracked []string, file string) bool {
	if _, found := slices.BinarySearch(tracked, file); found {
		return true
	}
	i, _ := slices.BinarySearch(tracked, file+"/")
	return i < len(tracked) && strings.HasPrefix(tracked[i], file+"/")
}

// counts reports whether a file in the folder with these rules is the project's.
func (v *view) counts(rules *folderRules, file string) bool {
	inside, ok := strings.CutPrefix(file, v.prefix)
	if !ok || slices.ContainsFunc(strings.Split(inside, "/"), isGitDir) {
		return false
	}
	if privacy.SecretFile(inside) {
		return rules.tracks(file) || slices.Contains(v.include, inside)
	}
	return !rules.ignores(file, false) || rules.tracks(file) || anyCovers(v.include, inside)
}

// barren reports whether none of a folder's files count, repositories further down aside.
func (v *view) barren(dir string) bool {
	inside, ok := strings.CutPrefix(dir, v.prefix)
	if !ok || inside == "" {
		return !strings.HasPrefix(v.prefix, dir)
	}
	rules := v.folder(dir)
	included := func(glob string) bool { return mayReach(glob, inside[:len(inside)-1]) }
	return rules.ignoredAt != "" && !rules.tracks(dir[:len(dir)-1]) && !slices.ContainsFunc(v.include, included)
}

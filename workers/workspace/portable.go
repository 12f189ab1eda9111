package workspace

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// CheckPortable returns why a fleet cannot work on the project, or nil.
func (r *Trees) CheckPortable(ctx context.Context, head events.Tree) error {
	lock, ids, err := r.use(ctx, head)
	if err != nil {
		return err
	}
	defer lock.Close()
	git := gitstore.Git{Dir: r.store.Dir, WorkTree: r.Project}
	user, prefix, inGit := repoAround(r.Project)
	if inGit {
		git = user.reporter()
		if err := checkIndex(ctx, user, prefix); err != nil {
			return err
		}
	}
	if err := r.checkNested(ids[0]); err != nil {
		return err
	}
	return r.checkSizes(ctx, git, prefix)
}

// notPortable returns nil for no paths.
func notPortable(what string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return fmt.Errorf("a fleet cannot carry %s (%s): work on this goal here, with `loopx run`", what, listed(paths))
}

// checkIndex looks in the index, which also knows the submodules that were never checked out.
func checkIndex(ctx context.Context, user userRepo, prefix string) error {
	out, err := user.git().Run(ctx, nil, "ls-files", "--stage", "-z", "--", path.Clean(prefix))
	if err != nil {
		return err
	}
	var files, submodules []string
	for _, field := range gitstore.Fields(out) {
		meta, file, _ := strings.Cut(field, "\t")
		file = strings.TrimPrefix(file, prefix)
		files = append(files, file)
		if strings.HasPrefix(meta, "160000") {
			submodules = append(submodules, file)
		}
	}
	if err := notPortable("a submodule", submodules); err != nil {
		return err
	}
	attrs, err := attributesIn(ctx, user.reporter(), prefix, files)
	if err != nil {
		return err
	}
	where := func(holds func(attributes) bool) []string {
		return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !holds(attrs[file]) })
	}
	if err := notPortable("files kept in Git LFS", where(attributes.lfs)); err != nil {
		return err
	}
	return notPortable("files that git keeps encrypted", where(attributes.encrypted))
}

func (r *Trees) checkNested(head gitstore.ID) error {
	var nested []string
	err := r.store.Walk(head, func(file string, node gitstore.Node) (bool, error) {
		if node.Mode != gitstore.Dir {
			return false, nil
		}
		_, isRepo := repoAt(filepath.Join(r.Project, file))
		if isRepo {
			nested = append(nested, file)
		}
		return !isRepo, nil
	})
	if err != nil {
		return err
	}
	return notPortable("a nested repository", nested)
}

// checkSizes asks git for the project's files, since a tree leaves out those that are too large.
func (r *Trees) checkSizes(ctx context.Context, git gitstore.Git, prefix string) error {
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	for rule := range strings.FieldsSeq(builtinIgnores) {
		args = append(args, "--exclude="+rule)
	}
	out, err := git.Run(ctx, nil, append(args, "--", path.Clean(prefix))...)
	if err != nil {
		return err
	}
	skipped := pathSet{}
	for _, skip := range append([]string{r.Home}, r.Skip...) {
		if inside, ok := strings.CutPrefix(resolve(r.Project, skip), r.Project+"/"); ok {
			skipped[inside] = true
		}
	}
	var large []string
	for _, file := range gitstore.Fields(out) {
		file = strings.TrimPrefix(file, prefix)
		info, err := os.Lstat(filepath.Join(r.Project, file))
		if err == nil && info.Size() > maxFile && !skipped.covers(file) {
			large = append(large, file)
		}
	}
	return notPortable(fmt.Sprintf("files larger than %d MiB", maxFile>>20), large)
}

// pathSet holds files and folders.
type pathSet map[string]bool

// covers reports whether the set holds a file or one of its folders.
func (s pathSet) covers(file string) bool {
	for ; file != "."; file = path.Dir(file) {
		if s[file] {
			return true
		}
	}
	return false
}

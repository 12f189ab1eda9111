package workspace

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"loopx/workers/workspace/gitstore"
)

// require checks that the repository has a commit which the log names.
func (r userRepo) require(ctx context.Context, commit string) error {
	id, err := r.commit(ctx, commit)
	if err == nil && id != commit {
		return fmt.Errorf("%s does not have the goal's commit %q: fetch it, or use the clone that the goal was made in",
			r.Top, commit)
	}
	return err
}

// copyTrees puts a commit's trees, without their files' content, in the store.
// It returns the project's. The commit "" has none.
func copyTrees(
	ctx context.Context, from gitstore.Git, store gitstore.Store, commit, prefix string,
) (project gitstore.ID, err error) {
	if commit == "" {
		return project, nil
	}
	id, err := gitstore.ParseID(commit)
	if err != nil {
		return project, err
	}
	files, err := from.List(ctx, id)
	if err != nil {
		return project, err
	}
	files = slices.DeleteFunc(files, func(file gitstore.Edit) bool { return file.To.Mode == gitstore.Dir })
	top, err := store.Apply(gitstore.ID{}, files)
	if err != nil || prefix == "" {
		return top, err
	}
	node, err := store.Lookup(top, path.Clean(prefix))
	if node.Mode == gitstore.Dir {
		project = node.ID
	}
	return project, err
}

// changesBetween returns what differs in the folder prefix between two commits. It copies no file's content.
func changesBetween(
	ctx context.Context, from gitstore.Git, store gitstore.Store, base, commit, prefix string,
) ([]gitstore.Edit, error) {
	before, err := copyTrees(ctx, from, store, base, prefix)
	if err != nil {
		return nil, err
	}
	after, err := copyTrees(ctx, from, store, commit, prefix)
	if err != nil {
		return nil, err
	}
	return store.Diff(before, after)
}

// attributes are those of a path's git attributes that alter its bytes.
type attributes struct {
	filter string
	// endings is set if one of them is about line ends, and content if one is about more.
	endings, content bool
}

// attributesIn asks about paths in the folder prefix. It runs no filter.
func attributesIn(ctx context.Context, git gitstore.Git, prefix string, files []string) (map[string]attributes, error) {
	if len(files) == 0 {
		return nil, nil
	}
	asked := prefix + strings.Join(files, "\x00"+prefix) + "\x00"
	out, err := git.Run(ctx, []byte(asked), "check-attr", "-z", "--stdin", "--all")
	found := map[string]attributes{}
	for fields := gitstore.Fields(out); len(fields) >= 3; fields = fields[3:] {
		file, name, value := strings.TrimPrefix(fields[0], prefix), fields[1], fields[2]
		attrs := found[file]
		switch {
		case value == "unset":
		case name == "text" || name == "crlf" || name == "eol":
			attrs.endings = true
		case name == "filter" || name == "ident" || name == "working-tree-encoding":
			attrs.content = true
		}
		if name == "filter" {
			attrs.filter = value
		}
		found[file] = attrs
	}
	return found, err
}

func (r userRepo) attributesOf(
	ctx context.Context, prefix string, edits []gitstore.Edit,
) (map[string]attributes, error) {
	return attributesIn(ctx, r.reporter(), prefix, pathsOf(edits))
}

func pathsOf(edits []gitstore.Edit) []string {
	files := make([]string, len(edits))
	for i, edit := range edits {
		files[i] = edit.Path
	}
	return files
}

func (a attributes) lfs() bool { return a.filter == "lfs" }

func (a attributes) encrypted() bool { return strings.Contains(a.filter, "crypt") }

// enabled reports whether a setting is anything but false.
func (r userRepo) enabled(ctx context.Context, key string, byDefault bool) (bool, error) {
	fallback := "--default=" + strconv.FormatBool(byDefault)
	value, err := r.own().Line(ctx, "config", "--type=bool-or-str", fallback, "--get", key)
	return err == nil && value != "false", err
}

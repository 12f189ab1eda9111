package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"loopx/workers/workspace/gitstore"
)

// indexEntry is a file in git's index.
type indexEntry struct {
	gitstore.Node
	skipWorktree, assumeUnchanged bool
}

// readIndex returns the entries at the wanted paths. It refuses an index with a conflict.
func readIndex(ctx context.Context, git gitstore.Git, wanted files) (map[string]indexEntry, error) {
	out, err := git.Run(ctx, nil, "ls-files", "--stage", "-v", "-z")
	if err != nil {
		return nil, err
	}
	index := map[string]indexEntry{}
	for _, field := range gitstore.Fields(out) {
		about, file, _ := strings.Cut(field, "\t") // tag, mode, id and stage
		if !strings.HasSuffix(about, " 0") {
			return nil, fmt.Errorf("%q has an unresolved conflict: resolve it and `git add` it first", file)
		}
		if _, ok := wanted[file]; !ok {
			continue
		}
		parts := strings.Fields(about)
		mode, err := strconv.ParseUint(parts[1], 8, 32)
		if err != nil {
			return nil, fmt.Errorf("git ls-files printed %q", field)
		}
		id, err := gitstore.ParseID(parts[2])
		if err != nil {
			return nil, err
		}
		index[file] = indexEntry{
			Node:         gitstore.Node{Mode: gitstore.Mode(mode), ID: id},
			skipWorktree: strings.EqualFold(parts[0], "S"), assumeUnchanged: parts[0] == strings.ToLower(parts[0]),
		}
	}
	return index, nil
}

func (f files) paths() []string { return slices.Sorted(maps.Keys(f)) }

// names lists the paths as git reads them with -z.
func (f files) names() []byte { return []byte(strings.Join(f.paths(), "\x00") + "\x00") }

// entries lists the files as `git update-index -z --index-info` reads them.
func (f files) entries() []byte {
	text := []byte{}
	for _, file := range f.paths() {
		text = fmt.Appendf(text, "%o %s\t%s\x00", uint32(f[file].Mode), f[file].ID, file)
	}
	return text
}

// edits returns what puts the files in a tree, whose folder prefix they are in.
func (f files) edits(prefix string) []gitstore.Edit {
	edits := make([]gitstore.Edit, 0, len(f))
	for _, file := range f.paths() {
		edits = append(edits, gitstore.Edit{Path: strings.TrimPrefix(file, prefix), To: f[file]})
	}
	return edits
}

// writeIndex sets entries in one step, and keeps the marks that they had.
func writeIndex(ctx context.Context, git gitstore.Git, changed files, index map[string]indexEntry) error {
	args := []string{"update-index", "--add", "--replace"}
	var skipped, assumed []string
	plain := maps.Clone(changed)
	for file, node := range changed {
		was := index[file]
		if !node.Exists() || !was.skipWorktree && !was.assumeUnchanged {
			continue
		}
		delete(plain, file)
		args = append(args, "--cacheinfo", fmt.Sprintf("%o,%s,%s", uint32(node.Mode), node.ID, file))
		if was.skipWorktree {
			skipped = append(skipped, "--skip-worktree", "./"+file)
		}
		if was.assumeUnchanged {
			assumed = append(assumed, "--assume-unchanged", "./"+file)
		}
	}
	// Once git has read --assume-unchanged it sets no other mark.
	_, err := git.Run(ctx, plain.entries(), slices.Concat(args, skipped, assumed, []string{"-z", "--index-info"})...)
	return err
}

// Package copygit gives a private copy of a project its own .git, and its place among the original's neighbours.
//
// A copy's .git is a few small files, written anew each time. It borrows its objects from two folders that commands
// may only read: the project's mirror, which has the person's history, and the copy's layer, which has what the
// starting commit adds to that. Nothing here reads a .git that a command has had.
package copygit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// Spec says which copy to give a .git.
type Spec struct {
	Top      string // the copy's top folder, whose files are already in place
	Original string // the person's top folder; "" on a fleet
	Prefix   string // the project's path below the top: "" or "a/b/"
	Cache    string // a private folder of this project, shared by all its copies
	Store    gitstore.Store
	Tree     gitstore.ID // the project's files, in Store
	Nested   []string    // folders below Top that hold a .git of their own in Original
	// Ignores are ignore rules for every repository in the copy. The person's own override them.
	Ignores string
	// Extras are the files below Top that are neither in Tree nor ignored, such as untracked secrets.
	// Git is told to ignore them, so that it neither lists, commits nor cleans them.
	Extras []string
}

// Reset gives the copy a fresh .git, whatever was done to the last. It returns the folders that commands must be able
// to read. Calls for different copies may run at once, in any number of processes.
func Reset(ctx context.Context, spec Spec) (shared []string, err error) {
	if !filepath.IsAbs(spec.Top) || !filepath.IsAbs(spec.Cache) {
		return nil, fmt.Errorf("the copy %q and its cache %q must be absolute paths", spec.Top, spec.Cache)
	}
	_, shared, err = repo{Spec: spec}.reset(ctx)
	if err != nil {
		return nil, fmt.Errorf("give %s its .git: %w", spec.Top, err)
	}
	slices.Sort(shared)
	return slices.Compact(shared), nil
}

// repo is one repository of a copy: the top one, or a nested one with a Spec of its own.
type repo struct {
	Spec
	// apart is set if none of its files are the project's.
	apart bool
}

// covers reports whether Tree decides what stands at a path.
func (r repo) covers(file string) bool { return !r.apart && strings.HasPrefix(file, r.Prefix) }

// reset returns the starting commit.
func (r repo) reset(ctx context.Context) (commit gitstore.ID, shared []string, err error) {
	links := map[string]gitstore.ID{}
	for _, folder := range r.children() {
		child, err := r.child(folder)
		if err != nil {
			return commit, nil, err
		}
		at, borrowed, err := child.reset(ctx)
		if err != nil {
			return commit, nil, fmt.Errorf("%s: %w", folder, err)
		}
		shared = append(shared, borrowed...)
		if !child.apart {
			links[folder] = at
		}
	}
	l, err := r.updateLayer(ctx, links)
	if err != nil {
		return commit, nil, err
	}
	return l.Commit, append(shared, l.borrowed()...), r.writeGitDir(l)
}

// children returns the nested repositories that lie in no other. A tree may have removed one, or put a link there.
func (r repo) children() []string {
	var folders []string
	for _, folder := range slices.Sorted(slices.Values(r.Nested)) {
		folder = filepath.Clean(folder)
		inside := func(outer string) bool { return strings.HasPrefix(folder+"/", outer+"/") }
		if folder != "." && !slices.ContainsFunc(folders, inside) && isFolderBelow(r.Top, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (r repo) child(folder string) (repo, error) {
	child := repo{Spec: r.Spec}
	child.Top = filepath.Join(r.Top, folder)
	if r.Original != "" {
		child.Original = filepath.Join(r.Original, folder)
	}
	child.Nested = below(folder, r.Nested)
	child.Extras = below(folder, r.Extras)
	child.Prefix = ""
	child.Tree = gitstore.ID{}
	if r.covers(folder) {
		node, err := r.Store.Lookup(r.Tree, strings.TrimPrefix(folder, r.Prefix))
		if err != nil {
			return repo{}, err
		}
		if node.Mode == gitstore.Dir {
			child.Tree = node.ID
		}
	}
	child.apart = child.Tree.IsZero()
	return child, nil
}

// below returns the paths that lie in a folder, as seen from there.
func below(folder string, paths []string) []string {
	var inside []string
	for _, file := range paths {
		if rest, ok := strings.CutPrefix(file, folder+"/"); ok && rest != "" {
			inside = append(inside, rest)
		}
	}
	return inside
}

// writeGitDir follows gitrepository-layout(5).
func (r repo) writeGitDir(l *layer) error {
	files := map[string][]byte{
		"HEAD":                    gitstore.Lines([]gitstore.ID{l.Commit}),
		"index":                   l.Index,
		"objects/info/alternates": alternates(l.borrowed()),
		"info/exclude":            []byte(r.Ignores + "\n" + l.History.Excludes + "\n" + literalRules(r.Extras)),
		// The starting commit has the bytes that are on disk, so git must not convert them.
		"info/attributes": []byte("* -text -filter -ident -working-tree-encoding\n"),
	}
	for name, content := range l.History.Files {
		files[name] = []byte(content)
	}
	if l.History.Branch != "" {
		files[l.History.Branch] = files["HEAD"]
		files["HEAD"] = []byte("ref: " + l.History.Branch + "\n")
	}
	// A command may have closed the copy's top to its owner.
	if err := disk.OpenFolder(r.Top); err != nil {
		return err
	}
	return restore(filepath.Join(r.Top, ".git"), files, "refs", "hooks")
}

func alternates(folders []string) []byte {
	var text []byte
	for _, folder := range folders {
		if strings.Contains(folder, "\n") {
			folder = quote(folder)
		}
		text = append(text, folder+"\n"...)
	}
	return text
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// literalRules returns ignore rules that match just these paths.
func literalRules(paths []string) string {
	var rules strings.Builder
	for _, file := range paths {
		rules.WriteString("/" + globEscaper.Replace(file) + "\n")
	}
	return rules.String()
}

func ignoreMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

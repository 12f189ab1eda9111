package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"loopx/workers/workspace/gitstore"
)

// files holds what stands at paths, from the repository's top.
type files map[string]gitstore.Node

// version is a file with some content.
type version struct {
	path string
	id   gitstore.ID
}

// converter has the user's git turn files as they are on disk into what it would commit, and back.
// Git works in a scratch folder, with an index of its own.
type converter struct {
	store gitstore.Store
	user  userRepo
	git   gitstore.Git
	// rules holds the goal's .gitattributes files. Those of the commit count where it has none.
	rules    files
	autocrlf bool
	filters  filters
	// attrs holds those of each path that was asked about.
	attrs   map[string]attributes
	cleaned map[version]gitstore.ID
}

// newConverter works on top of a commit, which may be "". head is the goal's.
func newConverter(
	ctx context.Context, store gitstore.Store, user userRepo, scratch, commit string, head files,
) (c *converter, err error) {
	c = &converter{
		store: store, user: user, git: user.own(), rules: files{},
		attrs: map[string]attributes{}, cleaned: map[version]gitstore.ID{},
	}
	for file, node := range head {
		if path.Base(file) == ".gitattributes" && node.Mode.IsRegular() {
			c.rules[file] = node
		}
	}
	c.autocrlf, err = user.enabled(ctx, "core.autocrlf", false)
	if err != nil {
		return nil, err
	}
	c.filters, err = filtersOf(ctx, user, head)
	if err != nil {
		return nil, err
	}
	c.git.Config = append(slices.Clip(c.filters.on),
		"core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreStat=false", "core.ignoreCase=false")
	c.git.WorkTree = filepath.Join(scratch, "files")
	c.git.Env = []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	if err := c.lay(nil); err != nil {
		return nil, err
	}
	if commit == "" {
		commit = "--empty"
	}
	_, err = c.git.Run(ctx, nil, "read-tree", commit)
	return c, err
}

// lay makes the scratch folder hold the rules and these files.
func (c *converter) lay(some files) error {
	if err := os.RemoveAll(c.git.WorkTree); err != nil {
		return err
	}
	if err := os.Mkdir(c.git.WorkTree, 0o700); err != nil {
		return err
	}
	all := maps.Clone(c.rules)
	maps.Copy(all, some)
	for file, node := range all {
		name := filepath.Join(c.git.WorkTree, file)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := c.store.Extract(node.ID, name, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// learn finds out which of the paths git may convert. The others cost no process later on.
func (c *converter) learn(ctx context.Context, paths []string) error {
	paths = slices.DeleteFunc(slices.Clone(paths), func(file string) bool {
		_, known := c.attrs[file]
		return known
	})
	attrs, err := attributesIn(ctx, c.git, "", paths)
	for _, file := range paths {
		c.attrs[file] = attrs[file]
	}
	return err
}

// converted returns those of the files that git may convert.
func (c *converter) converted(ctx context.Context, all files) (files, error) {
	if err := c.learn(ctx, all.paths()); err != nil {
		return nil, err
	}
	some := files{}
	for file, node := range all {
		attrs := c.attrs[file]
		if !node.Mode.IsRegular() || !c.autocrlf && !attrs.endings && !attrs.content {
			continue
		}
		if script := c.filters.barred[attrs.filter]; script != "" {
			const barred = "git's filter %q would run %q unconfined, which is not committed and may be an agent's: " +
				"read that file, commit it yourself and try again"
			return nil, fmt.Errorf(barred, attrs.filter, script)
		}
		some[file] = node
	}
	return some, nil
}

// clean returns the files as `git add` would store them. Their content may then be in the user's repository alone.
func (c *converter) clean(ctx context.Context, raw files) (files, error) {
	converted, err := c.converted(ctx, raw)
	if err != nil {
		return nil, err
	}
	fresh := files{}
	for file, node := range converted {
		if !c.cleaned[version{file, node.ID}].IsZero() {
			continue
		}
		found, err := endingsOf(c.store, node)
		if err != nil {
			return nil, err
		}
		if c.attrs[file].content || found.crlf > 0 {
			fresh[file] = node
		} else { // git would only turn CRLF into LF
			c.cleaned[version{file, node.ID}] = node.ID
		}
	}
	if err := c.add(ctx, fresh); err != nil {
		return nil, err
	}
	clean := maps.Clone(raw)
	for file, node := range converted {
		clean[file] = gitstore.Node{Mode: node.Mode, ID: c.cleaned[version{file, node.ID}]}
	}
	return clean, nil
}

func (c *converter) add(ctx context.Context, raw files) error {
	if len(raw) == 0 {
		return nil
	}
	if err := c.lay(raw); err != nil {
		return err
	}
	// Git would take a file of the same size and second for the one that it has just seen.
	if err := c.age(raw); err != nil {
		return err
	}
	if _, err := c.git.Run(ctx, raw.names(), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return err
	}
	index, err := readIndex(ctx, c.git, raw)
	for file, node := range raw {
		c.cleaned[version{file, node.ID}] = index[file].ID
	}
	return err
}

// age gives the files a time that no earlier version of them had.
func (c *converter) age(raw files) error {
	unique := time.Unix(int64(len(c.cleaned))+1, 0)
	for file := range raw {
		if err := os.Chtimes(filepath.Join(c.git.WorkTree, file), unique, unique); err != nil {
			return err
		}
	}
	return nil
}

// smudge returns the files as git would check them out, with their content in the store.
func (c *converter) smudge(ctx context.Context, clean files) (files, error) {
	if err := c.fetch(ctx, slices.Collect(maps.Values(clean))...); err != nil {
		return nil, err
	}
	converted, err := c.converted(ctx, clean)
	if err != nil || len(converted) == 0 {
		return clean, err
	}
	var blobs []gitstore.ID
	for _, node := range converted {
		blobs = append(blobs, node.ID)
	}
	if err := c.store.Git().Send(ctx, c.user.git(), blobs); err != nil {
		return nil, err
	}
	// A copy of the index, since what it holds decides how line ends are added.
	git := c.git
	git.Env = []string{c.git.Env[0] + "-out"}
	if err := c.copyIndex(ctx, git, converted); err != nil {
		return nil, err
	}
	if _, err := git.Run(ctx, converted.names(), "checkout-index", "--force", "-z", "--stdin"); err != nil {
		return nil, err
	}
	raw := maps.Clone(clean)
	for file, node := range converted {
		node.ID, err = storeFile(c.store, filepath.Join(git.WorkTree, file), node.Mode)
		if err != nil {
			return nil, fmt.Errorf("check out %q: %w", file, err)
		}
		raw[file] = node
	}
	return raw, c.lay(nil)
}

// copyIndex gives another git the converter's index, with these files in it.
func (c *converter) copyIndex(ctx context.Context, to gitstore.Git, with files) error {
	entries, err := c.git.Run(ctx, nil, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	_, err = to.Run(ctx, append(entries, with.entries()...), "update-index", "-z", "--index-info")
	return err
}

// fetch makes sure that the store has the content of files of the user's repository.
func (c *converter) fetch(ctx context.Context, nodes ...gitstore.Node) error {
	var missing []gitstore.ID
	for _, node := range nodes {
		if node.Exists() && node.Mode != gitstore.Opaque && !c.store.Has(node.ID) {
			missing = append(missing, node.ID)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return c.user.own().Send(ctx, c.store.Git(), missing)
}

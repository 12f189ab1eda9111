package workspace

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/gitstore"
)

// committer turns trees of raw bytes, one after another, into what the user's git would commit for them.
// It runs no filter, so a file that needs one keeps the content that the user committed.
type committer struct {
	store  gitstore.Store
	user   userRepo
	prefix string
	// original is the project in the user's own commit. Its files' content is only in their repository.
	original                   gitstore.ID
	autocrlf, sparse, fileMode bool
	submodules                 pathSet

	// raw is the last tree given, and committed what became of it.
	raw, committed gitstore.ID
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

// begin reads the user's settings, and starts from the project in their commit.
func (c *committer) begin(ctx context.Context, original gitstore.ID) (err error) {
	c.original, c.raw, c.committed = original, original, original
	c.autocrlf, err = c.user.enabled(ctx, "core.autocrlf", false)
	if err != nil {
		return err
	}
	c.sparse, err = c.user.enabled(ctx, "core.sparseCheckout", false)
	if err != nil {
		return err
	}
	c.fileMode, err = c.user.enabled(ctx, "core.fileMode", true)
	if err != nil {
		return err
	}
	c.submodules = pathSet{}
	return c.store.Walk(original, func(file string, node gitstore.Node) (bool, error) {
		if node.Mode == gitstore.Opaque {
			c.submodules[file] = true
		}
		return true, nil
	})
}

// advance moves on to a commit's tree. merged is what the user changed in the commits that it brings in.
func (c *committer) advance(ctx context.Context, commit Commit, tree gitstore.ID, merged []gitstore.Edit) error {
	taken, err := c.takeAsCommitted(ctx, tree, merged)
	if err != nil {
		return err
	}
	edits, err := c.store.Diff(c.raw, tree)
	if err != nil {
		return err
	}
	attrs, err := c.user.attributesOf(ctx, c.prefix, edits)
	if err != nil {
		return err
	}
	var kept []gitstore.Edit
	for _, edit := range edits {
		reason := c.obstacle(edit, attrs[edit.Path])
		if taken.covers(edit.Path) || commit.Theirs && (reason != "" || c.unseen(commit, edit)) {
			continue
		}
		if reason != "" {
			return fmt.Errorf("the goal changed %q, which %s: commit that work yourself (`loopx goal diff` shows it)",
				edit.Path, reason)
		}
		edit.To.ID, err = c.withGitEndings(ctx, edit, attrs[edit.Path])
		if err != nil {
			return err
		}
		edit.To.Mode, err = c.gitMode(edit)
		if err != nil {
			return err
		}
		kept = append(kept, edit)
	}
	for _, edit := range merged {
		c.submodules[edit.Path] = edit.To.Mode == gitstore.Opaque
	}
	c.raw = tree
	c.committed, err = c.store.Apply(c.committed, kept)
	return err
}

// takeAsCommitted commits those of the user's own changes that cannot be made from a tree of raw bytes:
// to submodules, to filtered files, and to files outside a sparse checkout. It returns their paths.
func (c *committer) takeAsCommitted(ctx context.Context, tree gitstore.ID, merged []gitstore.Edit) (pathSet, error) {
	if len(merged) == 0 {
		return nil, nil
	}
	attrs, err := c.user.attributesOf(ctx, c.prefix, merged)
	if err != nil {
		return nil, err
	}
	taken := pathSet{}
	var edits []gitstore.Edit
	for _, edit := range merged {
		raw, err := c.store.Lookup(tree, edit.Path)
		if err != nil {
			return nil, err
		}
		committed, err := c.store.Lookup(c.committed, edit.Path)
		if err != nil {
			return nil, err
		}
		outside := c.sparse && !raw.Exists() && committed == edit.From
		filtered := attrs[edit.Path].filter != "" && raw.Exists()
		if outside || filtered || touchesSubmodule(edit) || c.submodules.covers(edit.Path) {
			taken[edit.Path] = true
			edits = append(edits, edit)
		}
	}
	c.committed, err = c.store.Apply(c.committed, edits)
	return taken, err
}

func touchesSubmodule(edit gitstore.Edit) bool {
	return edit.From.Mode == gitstore.Opaque || edit.To.Mode == gitstore.Opaque
}

// obstacle says why an edit cannot be committed from here, or returns "".
func (c *committer) obstacle(edit gitstore.Edit, attrs attributes) string {
	switch {
	case c.submodules.covers(edit.Path):
		return "is in a submodule"
	case edit.To.Mode == gitstore.Opaque:
		return "is too large or cannot be read"
	case attrs.filter != "" && edit.To.Mode.IsRegular():
		return fmt.Sprintf("git passes through the filter %q", attrs.filter)
	}
	return ""
}

// unseen reports whether a file is missing from a look at the directory without having been deleted.
func (c *committer) unseen(commit Commit, edit gitstore.Edit) bool {
	if edit.To.Exists() {
		return false
	}
	if c.sparse || commit.Tree.Snapshot { // a snapshot has an entry for a file that it could not store
		return c.sparse
	}
	file := filepath.Join(c.user.Top, c.prefix, edit.Path)
	info, err := os.Lstat(file)
	return err == nil && info.Mode().IsRegular() && (info.Size() > maxFile || unix.Access(file, unix.R_OK) != nil)
}

// gitMode keeps the committed mode where git is told that the file system's means nothing.
func (c *committer) gitMode(edit gitstore.Edit) (gitstore.Mode, error) {
	if c.fileMode || !edit.To.Mode.IsRegular() {
		return edit.To.Mode, nil
	}
	was, err := c.store.Lookup(c.original, edit.Path)
	if was.Mode.IsRegular() {
		return was.Mode, err
	}
	return gitstore.File, err
}

// withGitEndings turns CRLF into LF where git would on `git add`.
func (c *committer) withGitEndings(ctx context.Context, edit gitstore.Edit, attrs attributes) (gitstore.ID, error) {
	id := edit.To.ID
	unspecified := attrs.text == "" && attrs.eol == ""
	if attrs.text == "unset" || unspecified && !c.autocrlf {
		return id, nil
	}
	found, err := endingsOf(c.store, edit.To)
	if err != nil || found.crlf == 0 {
		return id, err
	}
	// When git guesses, it leaves alone what looks binary or was committed with CRLF.
	guessed := attrs.text == "auto" || unspecified
	if guessed && (found.binary || found.cr > found.crlf) {
		return id, nil
	}
	converted, err := found.withLF(c.store, id)
	if err != nil || !guessed {
		return converted, err
	}
	was, err := c.store.Lookup(c.original, edit.Path)
	if err != nil || !was.Mode.IsRegular() || was.ID == converted {
		return converted, err
	}
	var old endings
	if err := c.user.git().Stream(ctx, nil, &old, "cat-file", "blob", was.ID.String()); err != nil || old.crlf > 0 {
		return id, err
	}
	return converted, nil
}

// within returns the repository's top tree with the committed project in its place.
func (c *committer) within(top gitstore.ID) (gitstore.ID, error) {
	if c.prefix == "" {
		return c.store.Root(c.committed)
	}
	project := gitstore.Edit{Path: path.Clean(c.prefix), To: gitstore.Node{Mode: gitstore.Dir, ID: c.committed}}
	top, err := c.store.Apply(top, []gitstore.Edit{project})
	if err != nil {
		return top, err
	}
	return c.store.Root(top)
}

package workspace

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"loopx/workers/workspace/gitstore"
)

var lf, crlf = []byte("\n"), []byte("\r\n")

// committer turns trees of raw bytes, one after another, into what the user's git would commit for them.
// It runs no filter, so a file that needs one keeps the content that the user committed.
type committer struct {
	store  gitstore.Store
	user   userRepo
	prefix string
	// original is the project in the user's own commit. Its files' content is only in their repository.
	original                   gitstore.ID
	autocrlf, sparse, fileMode bool
	submodules                 map[string]bool

	// raw is the last tree given, and committed what became of it.
	raw, committed gitstore.ID
}

func newCommitter(ctx context.Context, store gitstore.Store, user userRepo, prefix string, original gitstore.ID) (c *committer, err error) {
	c = &committer{store: store, user: user, prefix: prefix, original: original, raw: original, committed: original, submodules: map[string]bool{}}
	if c.autocrlf, err = user.enabled(ctx, "core.autocrlf", false); err != nil {
		return nil, err
	}
	if c.sparse, err = user.enabled(ctx, "core.sparseCheckout", false); err != nil {
		return nil, err
	}
	if c.fileMode, err = user.enabled(ctx, "core.fileMode", true); err != nil {
		return nil, err
	}
	return c, store.Walk(original, func(file string, node gitstore.Node) (bool, error) {
		if node.Mode == gitstore.Opaque {
			c.submodules[file] = true
		}
		return true, nil
	})
}

// advance moves on to the next tree. The first is the project as the goal found it, and no turn's work.
func (c *committer) advance(ctx context.Context, tree gitstore.ID, first bool) error {
	edits, err := c.store.Diff(c.raw, tree)
	if err != nil {
		return err
	}
	files := make([]string, len(edits))
	for i, edit := range edits {
		files[i] = c.prefix + edit.Path
	}
	attrs, err := c.user.attributes(ctx, files)
	if err != nil {
		return err
	}
	var kept []gitstore.Edit
	for i, edit := range edits {
		reason := c.obstacle(edit, attrs[files[i]])
		if first && (reason != "" || c.sparse && !edit.To.Exists()) {
			continue
		} else if reason != "" {
			return fmt.Errorf("the goal changed %q, which %s: commit that work yourself (`loopx goal diff` shows it)", edit.Path, reason)
		}
		if edit.To, err = c.withGitEndings(ctx, edit, attrs[files[i]]); err != nil {
			return err
		}
		if edit.To.Mode, err = c.gitMode(edit); err != nil {
			return err
		}
		kept = append(kept, edit)
	}
	c.raw = tree
	c.committed, err = c.store.Apply(c.committed, kept)
	return err
}

// obstacle says why an edit cannot be committed from here, or returns "".
func (c *committer) obstacle(edit gitstore.Edit, attrs attributes) string {
	for file := edit.Path; file != "."; file = path.Dir(file) {
		if c.submodules[file] {
			return "is in a submodule"
		}
	}
	switch {
	case edit.To.Mode == gitstore.Opaque:
		return "is too large or cannot be read"
	case attrs.filter != "" && edit.To.Mode.IsRegular():
		return fmt.Sprintf("git passes through the filter %q", attrs.filter)
	}
	return ""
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
func (c *committer) withGitEndings(ctx context.Context, edit gitstore.Edit, attrs attributes) (gitstore.Node, error) {
	node := edit.To
	if !node.Mode.IsRegular() || attrs.text == "unset" || attrs.text == "" && attrs.eol == "" && !c.autocrlf {
		return node, nil
	}
	content, err := c.store.Read(gitstore.Blob, node.ID)
	if err != nil || !bytes.Contains(content, crlf) {
		return node, err
	}
	converted := bytes.ReplaceAll(content, crlf, lf)
	if guessed := attrs.text == "auto" || attrs.text == "" && attrs.eol == ""; guessed {
		// When git guesses, it leaves alone what looks binary or was committed with CRLF.
		if binaryContent(content) || bytes.IndexByte(converted, '\r') >= 0 {
			return node, nil
		}
		was, err := c.store.Lookup(c.original, edit.Path)
		if err != nil {
			return node, err
		}
		if was.Mode.IsRegular() && was.ID != gitstore.Hash(gitstore.Blob, converted) {
			if old, err := c.user.git().Run(ctx, nil, "cat-file", "blob", was.ID.String()); err != nil || bytes.Contains(old, crlf) {
				return node, err
			}
		}
	}
	node.ID, err = c.store.Write(gitstore.Blob, converted)
	return node, err
}

// within returns the repository's top tree with the committed project in its place.
func (c *committer) within(top gitstore.ID) (gitstore.ID, error) {
	if c.prefix == "" {
		return c.committed, nil
	}
	return c.store.Apply(top, []gitstore.Edit{{Path: path.Clean(c.prefix), To: gitstore.Node{Mode: gitstore.Dir, ID: c.committed}}})
}

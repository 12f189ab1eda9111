package workspace

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

func unsupported(what string, paths ...string) error {
	return fmt.Errorf("an isolated goal cannot carry %s (%s): leave out --isolated to work in place", what, listed(paths))
}

// refuseUnsupported looks in the index, which also knows the submodules that were never checked out.
func (r userRepo) refuseUnsupported(ctx context.Context, prefix string) error {
	out, err := r.git().Run(ctx, nil, "ls-files", "--stage", "-z", "--", path.Clean(prefix))
	if err != nil {
		return err
	}
	var files []string
	for _, field := range gitstore.Fields(out) {
		meta, file, _ := strings.Cut(field, "\t")
		if strings.HasPrefix(meta, "160000") {
			return unsupported("a submodule", file)
		}
		files = append(files, file)
	}
	return r.refuseFiltered(ctx, files)
}

func (r userRepo) refuseFiltered(ctx context.Context, files []string) error {
	attrs, err := r.attributes(ctx, files)
	for _, file := range files {
		if filter := attrs[file].filter; filter == "lfs" {
			return unsupported("files kept in Git LFS", file)
		} else if strings.Contains(filter, "crypt") {
			return unsupported("files that git keeps encrypted", file)
		}
	}
	return err
}

// refuseFiles names a file that is too large to travel, or that would give away a secret which git does not hold.
func (r *Trees) refuseFiles(id gitstore.ID, v *view, rules Rules) error {
	files, err := r.store.Diff(gitstore.ID{}, id)
	for _, file := range files {
		if file.To.Mode == gitstore.Opaque {
			return unsupported(fmt.Sprintf("what cannot be read or is larger than %d MiB", maxFile>>20), file.Path)
		}
		if v.tracks(file.Path) {
			continue
		}
		if name, err := rules.leaked(r.store, file); err != nil {
			return err
		} else if name != "" {
			return fmt.Errorf("%q holds the value of %s, and would travel to every worker: take the value out, or list the file in .gitignore", file.Path, name)
		}
	}
	return err
}

// ImportCommit uploads the user's changes from the merge base of since and ref, to ref, as work to merge onto head.
func (r *Trees) ImportCommit(ctx context.Context, since, ref string, head events.Tree) (incoming events.Span, commit string, err error) {
	root := r.Project
	user, prefix, ok := repoAround(root)
	if !ok {
		return incoming, "", fmt.Errorf("%s is not in a git repository, so it has no commits to bring in", root)
	}
	base, commit, err := user.newCommits(ctx, since, ref)
	if err != nil {
		return incoming, "", err
	}
	lock, ids, err := r.use(ctx, head)
	if err != nil {
		return incoming, "", err
	}
	defer lock.Close()
	edits, err := r.copyChanges(ctx, user, prefix, base, commit)
	if err != nil {
		return incoming, "", err
	}
	// Both sides are the head with the changed files replaced, so that only those travel.
	var before, after []gitstore.Edit
	for _, edit := range edits {
		if edit, err = r.withEndingsOf(ids[0], edit); err != nil {
			return incoming, "", err
		}
		before, after = append(before, reversed(edit)), append(after, edit)
	}
	from, err := r.store.Apply(ids[0], before)
	if err != nil {
		return incoming, "", err
	}
	to, err := r.store.Apply(from, after)
	if err != nil {
		return incoming, "", err
	}
	if incoming.From, err = r.keep(ctx, from, head); err == nil {
		incoming.To, err = r.keep(ctx, to, incoming.From)
	}
	return incoming, commit, err
}

// newCommits resolves ref, and finds where it parted from since. With no common history, base is "".
func (r userRepo) newCommits(ctx context.Context, since, ref string) (base, commit string, err error) {
	if commit, err = r.commit(ctx, ref); err != nil {
		return "", "", err
	} else if commit == "" {
		return "", "", fmt.Errorf("%q is no branch, tag or commit in %s: see `git branch --all`", ref, r.Top)
	}
	if since == "" {
		return "", commit, nil
	}
	if err := r.require(ctx, since); err != nil {
		return "", "", err
	}
	base, err = r.git().Line(ctx, "merge-base", since, commit)
	if gitstore.Refused(err) {
		return "", "", fmt.Errorf("%q shares no history with the goal's commit %s", ref, since)
	} else if base == commit {
		return "", "", ErrUpToDate
	}
	return base, commit, err
}

// copyChanges returns the project's changes between two of the user's commits, with their content in the cache.
func (r *Trees) copyChanges(ctx context.Context, user userRepo, prefix, base, commit string) ([]gitstore.Edit, error) {
	_, from, err := user.copyTrees(ctx, r.store, base, prefix)
	if err != nil {
		return nil, err
	}
	_, to, err := user.copyTrees(ctx, r.store, commit, prefix)
	if err != nil {
		return nil, err
	}
	edits, err := r.store.Diff(from, to)
	if err != nil {
		return nil, err
	}
	var files []string
	var blobs []gitstore.ID
	for _, edit := range edits {
		if !reversible(edit) {
			return nil, unsupported("a submodule", edit.Path)
		}
		files = append(files, prefix+edit.Path)
		for _, node := range []gitstore.Node{edit.From, edit.To} {
			if node.Exists() {
				blobs = append(blobs, node.ID)
			}
		}
	}
	if err := user.refuseFiltered(ctx, files); err != nil {
		return nil, err
	}
	return edits, user.git().Send(ctx, r.store.Git(), blobs)
}

// withEndingsOf gives an edit CRLF line endings if the head has them and the commits do not.
// The head was read from a working tree in which git had converted them.
func (r *Trees) withEndingsOf(head gitstore.ID, edit gitstore.Edit) (gitstore.Edit, error) {
	before, after, err := contents(r.store, edit)
	if err != nil || !edit.From.Mode.IsRegular() || bytes.Contains(before, crlf) || binaryContent(before) || binaryContent(after) {
		return edit, err
	}
	ours, err := r.store.Lookup(head, edit.Path)
	if err != nil || !ours.Mode.IsRegular() {
		return edit, err
	}
	content, err := r.store.Read(gitstore.Blob, ours.ID)
	if err != nil || !bytes.Contains(content, crlf) {
		return edit, err
	}
	edit.From.ID, err = r.store.Write(gitstore.Blob, bytes.ReplaceAll(before, lf, crlf))
	if err == nil && edit.To.Mode.IsRegular() && !bytes.Contains(after, crlf) {
		edit.To.ID, err = r.store.Write(gitstore.Blob, bytes.ReplaceAll(after, lf, crlf))
	}
	return edit, err
}

// CheckPortable returns why a fleet cannot work on the project, or nil.
func (r *Trees) CheckPortable(ctx context.Context, head events.Tree) error { return nil }

func reversible(edit gitstore.Edit) bool {
	return edit.From.Mode != gitstore.Opaque && edit.To.Mode != gitstore.Opaque
}

func reversed(edit gitstore.Edit) gitstore.Edit {
	return gitstore.Edit{Path: edit.Path, From: edit.To, To: edit.From}
}

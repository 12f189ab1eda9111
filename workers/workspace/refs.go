package workspace

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

const stashRef = "refs/stash"

// ref is a branch, tag or note, or one entry of the stash.
type ref struct {
	Name, ID string
	// Message is a stash entry's.
	Message string
	// Elsewhere marks a branch that another worktree has checked out, and may move as it likes.
	Elsewhere bool
}

// key tells a ref from the others of its repository.
func (r ref) key() string {
	if r.Name == stashRef {
		return r.Name + "@" + r.ID[:min(len(r.ID), 12)]
	}
	return r.Name
}

// repoState is a repository at one moment.
type repoState struct {
	Repo userRepo
	// Dir is "" for the project's own repository, and a nested one's folder with a slash.
	Dir string
	// Hooks are the folders that git runs hooks from.
	Hooks []string
	Refs  []ref
}

func (r userRepo) refs(ctx context.Context, c *cache) ([]ref, error) {
	stashLog := filepath.Join(r.Common, "logs", stashRef)
	files := []string{filepath.Join(r.Common, "packed-refs"), filepath.Join(r.Common, "HEAD"), filepath.Join(r.Common, "reftable", "tables.list")}
	for _, sub := range []string{"refs/heads", "refs/tags", "refs/notes", "worktrees"} {
		_ = filepath.WalkDir(filepath.Join(r.Common, sub), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && (sub != "worktrees" || entry.Name() == "HEAD") {
				files = append(files, path)
			}
			return nil
		})
	}
	out, err := r.ask(ctx, c, r.git(), files, "for-each-ref",
		"--format=%(objectname) %(refname) %(HEAD)%(if)%(worktreepath)%(then)+%(end)", "refs/heads", "refs/tags", "refs/notes")
	if err != nil {
		return nil, err
	}
	var refs []ref
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			refs = append(refs, ref{ID: fields[0], Name: fields[1], Elsewhere: slices.Contains(fields[2:], "+")})
		}
	}
	files = []string{stashLog, filepath.Join(r.Common, "reftable", "tables.list")}
	if stampAt(files[0]) == (stamp{}) && stampAt(files[1]) == (stamp{}) {
		return refs, nil
	}
	files = append(files, filepath.Join(r.Common, stashRef))
	out, err = r.ask(ctx, c, r.git(), files, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", stashRef, "--")
	for _, line := range slices.Backward(slices.Collect(strings.Lines(string(out)))) {
		id, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs = append(refs, ref{Name: stashRef, ID: id, Message: message})
	}
	return refs, err
}

// lostRef is a ref that was deleted, or moved so that it no longer reaches its old commit.
type lostRef struct {
	repo userRepo
	// path names it for people.
	path string
	was  ref
	// now is "" for a deleted ref.
	now string
	// repoGone means that the whole repository went, and path is its .git.
	repoGone bool
}

func lostRefs(ctx context.Context, before, after []repoState) ([]lostRef, error) {
	var lost []lostRef
	for _, old := range before {
		i := slices.IndexFunc(after, func(s repoState) bool { return s.Dir == old.Dir && s.Repo == old.Repo })
		if i < 0 {
			lost = append(lost, lostRef{repo: old.Repo, path: old.Dir + ".git", repoGone: true})
			continue
		}
		current := map[string]ref{}
		for _, r := range after[i].Refs {
			current[r.key()] = r
		}
		for _, was := range old.Refs {
			now := current[was.key()]
			kept := now.ID == was.ID || now.ID != "" && was.Elsewhere
			if !kept && now.ID != "" {
				var err error
				if kept, err = old.Repo.git().Holds(ctx, "merge-base", "--is-ancestor", was.ID, now.ID); err != nil {
					return nil, err
				}
			}
			if !kept {
				lost = append(lost, lostRef{repo: old.Repo, path: old.Dir + was.key(), was: was, now: now.ID})
			}
		}
	}
	return lost, nil
}

// restorable reports whether the repository still holds what the ref pointed at.
func (l lostRef) restorable(ctx context.Context) (bool, error) {
	if exists := l.repo.exists(); l.repoGone || !exists {
		return exists, nil // a worktree or submodule may have lost only its .git file
	}
	return l.repo.git().Holds(ctx, "cat-file", "-e", l.was.ID)
}

func (l lostRef) restore(ctx context.Context) error {
	args := []string{"update-ref", "-m", "loopx turn undo", l.was.Name, l.was.ID, l.now}
	if l.was.Name == stashRef {
		args = []string{"update-ref", "--create-reflog", "-m", l.was.Message + " ", stashRef, l.was.ID}
	}
	_, err := l.repo.git().Run(ctx, nil, args...)
	return err
}

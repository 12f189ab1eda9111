package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"loopx/events"
	"loopx/workers/privacy"
	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// Look is the person's directory at one moment.
type Look struct {
	// Tree holds the files that git tracks or would add, less untracked ones that look like secrets.
	Tree events.Tree
	// Commit is the one that the directory is on, or "". Branch is as Trees.Branch gives it.
	Commit, Branch string
}

// Look records the directory. like is an earlier tree of it, or zero. Where trees travel, a new
// untracked file that holds one of the secrets is left out.
func (r *Trees) Look(ctx context.Context, like events.Tree, secrets []privacy.Secret) (look Look, err error) {
	if r.Project == "" {
		return look, errors.New("the project's directory is not on this machine")
	}
	err = r.with(ctx, nil, func([]gitstore.ID) error {
		r.Forget()
		look, err = r.look(ctx, like, secrets)
		return err
	})
	return look, err
}

func (r *Trees) look(ctx context.Context, like events.Tree, secrets []privacy.Secret) (Look, error) {
	look := Look{Branch: r.Branch()}
	s, err := r.survey(ctx)
	if err != nil {
		return look, err
	}
	if user, _, ok := repoAround(r.Project); ok {
		look.Commit, err = user.headCommit(ctx, s.answers)
		if err != nil {
			return look, err
		}
	}
	id := s.tree()
	if r.Travel && len(secrets) > 0 {
		id, err = r.withhold(ctx, s, like, secrets)
		if err != nil {
			return look, err
		}
	}
	if id.String() == like.ID && (like.Pack != "") == r.Travel && !like.Snapshot && r.store.Sound(id) {
		look.Tree = like
		return look, nil
	}
	look.Tree, err = r.keep(ctx, id, like)
	return look, err
}

// withhold returns the project's tree less the untracked files that would take a secret off this machine.
// One that like holds stays as it is there.
func (r *Trees) withhold(
	ctx context.Context, s *survey, like events.Tree, secrets []privacy.Secret,
) (gitstore.ID, error) {
	earlier, err := r.load(ctx, like)
	if err != nil {
		earlier = gitstore.ID{} // it only spares work
	}
	edits, err := r.store.Diff(earlier, s.tree())
	if err != nil {
		return gitstore.ID{}, err
	}
	v := s.view(ctx, s.top)
	edits = slices.DeleteFunc(edits, func(edit gitstore.Edit) bool {
		dir, _ := path.Split(s.prefix + edit.Path)
		return v.folder(dir).tracks(s.prefix + edit.Path)
	})
	if err := v.err(); err != nil {
		return gitstore.ID{}, err
	}
	hits, err := secretsIn(r.store, edits, secrets)
	if err != nil {
		return gitstore.ID{}, err
	}
	suspects := map[string]bool{}
	for _, file := range slices.Concat(slices.Collect(maps.Values(hits))...) {
		suspects[file] = true
	}
	rest, err := r.without(s.tree(), edits, suspects)
	if err != nil {
		return gitstore.ID{}, err
	}
	leaking, err := notCommitted(r.store, rest, hits)
	if err != nil {
		return gitstore.ID{}, err
	}
	if err := r.noteWithheld(slices.Sorted(maps.Keys(leaking))); err != nil {
		return gitstore.ID{}, err
	}
	return r.without(s.tree(), edits, leaking)
}

// without takes back those of the edits that led to a tree which are at the given paths.
func (r *Trees) without(tree gitstore.ID, edits []gitstore.Edit, paths map[string]bool) (gitstore.ID, error) {
	var back []gitstore.Edit
	for _, edit := range edits {
		if paths[edit.Path] {
			back = append(back, gitstore.Edit{Path: edit.Path, From: edit.To, To: edit.From})
		}
	}
	if len(back) == 0 {
		return tree, nil
	}
	return r.store.Apply(tree, back)
}

// withheldFile names the files that the goal's last look left out, which reach its copies as extras.
func (r *Trees) withheldFile() string {
	return filepath.Join(r.state, "withheld", folderName(r.GoalID))
}

func (r *Trees) noteWithheld(files []string) error {
	if len(files) == 0 {
		return os.RemoveAll(r.withheldFile())
	}
	r.tellOnce(fmt.Sprintf("Kept on this machine, for holding a secret's value: %s.", listed(files)))
	return gitstore.WriteFile(r.withheldFile(), []byte(strings.Join(files, "\x00")))
}

func (r *Trees) withheld() []string {
	if r.Project == "" {
		return nil
	}
	return strings.Split(disk.ReadText(r.withheldFile(), 0), "\x00")
}

package workspace

import (
	"context"

	"loopx/events"
	"loopx/workers/privacy"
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
	lock, _, err := r.use(ctx)
	if err != nil {
		return look, err
	}
	defer lock.Close()
	snap := &snapshot{view: newView(Rules{})}
	snap.view.skip(r.Project, append([]string{r.home}, r.Skip...))
	s := &scanner{root: r.Project, cache: &cache{store: r.store, entries: map[string]*cached{}}, view: snap.view, readIgnores: true}
	if user, prefix, ok := repoAround(r.Project); ok {
		if err := user.inform(ctx, s.cache, snap.view, prefix, ""); err != nil {
			return look, err
		}
		look.Commit = HeadCommit(ctx, r.Project)
	}
	if snap.files, err = s.scan(ctx); err != nil {
		return look, err
	}
	id, err := newSieve(r.store, func(v *view, file string, _ gitstore.Node) bool { return v.private(file) }).project(snap)
	if err != nil {
		return look, err
	}
	look.Branch = r.Branch()
	look.Tree, err = r.keep(ctx, id, like)
	return look, err
}

package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// Checkout is a tree written out for one attempt. Its .git is for the agent: nothing here reads or runs it.
type Copy struct {
	Dir string

	repo       *Trees
	use        Use
	tree       events.Tree
	id         gitstore.ID
	files      []string
	cacheInUse *flock.Flock
	lock       *flock.Flock

	cache *cache
	// view and prepared are the ignore rules and the folder when the turn's work began.
	view     *view
	prepared gitstore.ID
}

// Use says what a copy is wanted for.
type Use struct {
	// Check asks for a copy in which no agent has ever worked.
	Check bool
	// SetupInput reports whether a change to a file calls for the setup. It is nil if there is no setup.
	SetupInput func(file string) bool
	// Setup is the person's own --setup, or "". A copy in which that line has never run needs it.
	Setup string
}

// Place says where a copy is, for whoever confines the commands that run in it.
type Place struct {
	// Dir is the project in the copy, where commands run.
	Dir string
	// Top is the copy of the folder Original: the repository's top, or the project outside git.
	// Original is "" where the person's directory is not at hand.
	Top, Original string
	// Shared holds what the copy leans on, which commands may read and not change. It may lie in Original or LOOPX_HOME.
	Shared []string
	// Ledger is the file in which the processes started here are noted.
	Ledger string
}

// Place returns where the copy is.
func (c *Copy) Place() Place { return Place{Dir: c.Dir, Top: c.Dir, Original: c.repo.Project} }

// NeedsSetup reports whether the copy's dependencies were made for other inputs than its tree's.
// Prepared ends that.
func (c *Copy) NeedsSetup() bool { return c.use.Setup != "" }

// Alone reports whether no other copy of the project is in use.
func (c *Copy) Alone() bool { return true }

// Copy returns a copy of the project that holds a tree. Close gives it back.
func (r *Trees) Copy(ctx context.Context, tree events.Tree, use Use) (*Copy, error) {
	trimCaches(r.home, cacheBytes, time.Now())
	inUse, ids, err := r.use(ctx, tree)
	if err != nil {
		return nil, err
	}
	c := &Copy{repo: r, use: use, tree: tree, id: ids[0], cacheInUse: inUse, cache: &cache{store: r.store, entries: map[string]*cached{}}}
	if c.Dir, c.lock, err = claimCheckout(r.home); err != nil {
		inUse.Close()
		return nil, err
	}
	writing, writeCtx := errgroup.WithContext(ctx)
	writing.SetLimit(1 + runtime.GOMAXPROCS(0))
	writing.Go(func() error { return c.writeGitDir(writeCtx) })
	walkErr := c.writeFiles(writeCtx, writing)
	if err = cmp.Or(writing.Wait(), walkErr); err == nil {
		err = c.Prepared(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("check out %s: %w", tree.ID, err), c.Close())
	}
	return c, nil
}

// writeFiles makes every folder and file anew, so no name can lead through a symlink even where case is ignored.
// The files go to writing in runs, since a goroutine for each would cost more than the file.
func (c *Copy) writeFiles(ctx context.Context, writing *errgroup.Group) error {
	const run = 64
	var files []gitstore.Edit
	w := writer{c.Dir, c.repo.store}
	if err := w.store.Walk(c.id, func(file string, node gitstore.Node) (bool, error) {
		if node.Mode == gitstore.Dir {
			return true, errors.Join(ctx.Err(), os.Mkdir(filepath.Join(c.Dir, file), 0o755))
		}
		c.files, files = append(c.files, file), append(files, gitstore.Edit{Path: file, To: node})
		return false, nil
	}); err != nil {
		return err
	}
	for some := range slices.Chunk(files, run) {
		writing.Go(func() error {
			for _, file := range some {
				if err := cmp.Or(ctx.Err(), w.create(filepath.Join(c.Dir, file.Path), file.To)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return nil
}

// writeGitDir gives the checkout a repository with one commit and its own copy of the objects.
func (c *Copy) writeGitDir(ctx context.Context) error {
	store, own := c.repo.store, gitstore.Store{Dir: filepath.Join(c.Dir, ".git")}
	commit, err := store.WriteCommit(c.id, nil, time.Now(), "The project before this turn")
	if err != nil {
		return err
	}
	objects, err := store.Reach(c.id, gitstore.Set{})
	if err != nil {
		return err
	}
	if err := errors.Join(own.Init(), os.Mkdir(own.Dir+"/objects/pack", 0o700)); err != nil {
		return err
	}
	for name, content := range map[string]string{
		"refs/heads/main": commit.String() + "\n",
		"info/exclude":    builtinIgnores + "/" + transcripts + "\n",
		"info/attributes": "* -text -filter -ident -working-tree-encoding\n",
		"config": "[core]\n\trepositoryformatversion = 0\n\tbare = false\n[user]\n\tname = loopx\n\temail = loopx@localhost\n" +
			"[commit]\n\tgpgsign = false\n[gc]\n\tauto = 0\n",
	} {
		if err := gitstore.WriteFile(filepath.Join(own.Dir, name), []byte(content)); err != nil {
			return err
		}
	}
	_, err = store.Git().Run(ctx, gitstore.Lines(append(objects, commit)),
		"pack-objects", "--quiet", "--window=0", "--compression=0", own.Dir+"/objects/pack/pack")
	if err == nil {
		_, err = gitstore.Git{Dir: own.Dir, WorkTree: c.Dir}.Run(ctx, nil, "read-tree", "HEAD")
	}
	return err
}

// Prepared marks the folder as it now stands, after setup, as the point where the turn's work begins.
func (c *Copy) Prepared(ctx context.Context) (err error) {
	c.view = newView(Rules{})
	c.view.addTracked(c.files)
	c.prepared, err = c.scan(ctx, true)
	return err
}

func (c *Copy) scan(ctx context.Context, readIgnores bool) (gitstore.ID, error) {
	if _, err := os.Stat(c.Dir); err != nil {
		return gitstore.ID{}, fmt.Errorf("the checkout is gone: %w", err)
	}
	id, err := (&scanner{root: c.Dir, cache: c.cache, view: c.view, readIgnores: readIgnores, keepIgnored: true}).scan(ctx)
	return id, errors.Join(err, c.cache.save())
}

// Close removes the folder.
func (c *Copy) Close() error {
	return errors.Join(removeCheckout(c.Dir), c.lock.Close(), c.cacheInUse.Close())
}

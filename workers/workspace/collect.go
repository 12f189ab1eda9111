package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

const (
	// busPrefix starts the name of a file that says that goals of a bus have trees in a project's store.
	busPrefix = "bus-"
	// pinsFolder has a folder for each goal, with an empty file for each tree that the goal has made.
	// A pin holds the tree until an event names it.
	pinsFolder = "pins"
	pinAge     = 24 * time.Hour
	// collectWait bounds the wait for a moment at which no goal has the store in use.
	collectWait = 5 * time.Second
)

// ErrInUse means that a project's trees cannot be freed now.
var ErrInUse = errors.New("a running goal is using the project's trees")

func (r *Trees) pin(id gitstore.ID) error {
	if r.state == "" {
		return nil
	}
	if r.BusID != "" {
		if err := gitstore.Touch(filepath.Join(r.state, busPrefix+r.BusID)); err != nil {
			return err
		}
	}
	return gitstore.Touch(filepath.Join(r.state, pinsFolder, folderName(r.GoalID), id.String()))
}

// Needs says which of a project's trees must stay.
type Needs struct {
	Trees []events.Tree
	// Finished names the goals that need no other tree. What any other goal has made lately stays too.
	Finished []string
}

// Stored reports whether this machine has ever kept a tree of the project.
func (r *Trees) Stored() bool {
	_, err := os.Stat(r.store.Dir)
	return err == nil
}

// Collect returns how many bytes of the project's store nobody needs, and with remove frees them.
// It leaves alone a store that goals of another bus share.
func (r *Trees) Collect(ctx context.Context, needs Needs, remove bool) (int64, error) {
	if !r.Stored() || r.sharedWithOtherBus() {
		return 0, nil
	}
	lock := flock.New(r.store.Dir + lockSuffix)
	defer lock.Close()
	if remove {
		wait, cancel := context.WithTimeoutCause(ctx, collectWait, ErrInUse)
		defer cancel()
		if _, err := lock.TryLockContext(wait, lockPoll); err != nil {
			return 0, cmp.Or(context.Cause(wait), err)
		}
	}
	if remove {
		for _, goalID := range needs.Finished {
			os.Remove(r.progressFile(goalID))
		}
		os.RemoveAll(filepath.Join(r.store.Dir, notesFolder))
	}
	roots, err := r.pinned(needs.Finished, remove)
	if err != nil {
		return 0, err
	}
	for _, tree := range needs.Trees {
		// What is not whole here can be fetched again if it has a pack.
		if id, err := gitstore.ParseID(tree.ID); err == nil && (tree.Pack == "" || r.store.Sound(id)) {
			roots = append(roots, id)
		}
	}
	live := gitstore.Set{}
	for _, root := range roots {
		if !r.store.Has(root) {
			continue
		}
		if _, err := r.store.Reach(root, live); err != nil {
			return 0, err
		}
	}
	return r.store.Sweep(live, remove)
}

func (r *Trees) sharedWithOtherBus() bool {
	entries, _ := os.ReadDir(r.state) // the store in it was just seen
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		bus, isMarker := strings.CutPrefix(entry.Name(), busPrefix)
		return isMarker && bus != r.BusID
	})
}

// pinned returns the trees whose pins still count. With remove, it drops the other pins.
func (r *Trees) pinned(finished []string, remove bool) ([]gitstore.ID, error) {
	over := map[string]bool{}
	for _, goalID := range finished {
		over[folderName(goalID)] = true
	}
	folder := filepath.Join(r.state, pinsFolder)
	pins, err := fs.Glob(os.DirFS(folder), "*/*")
	if err != nil {
		return nil, err
	}
	var trees []gitstore.ID
	for _, pin := range pins {
		goal, name, _ := strings.Cut(pin, "/")
		info, err := os.Lstat(filepath.Join(folder, pin))
		if err != nil {
			return nil, err
		}
		id, err := gitstore.ParseID(name)
		if err == nil && !over[goal] && time.Since(info.ModTime()) < pinAge {
			trees = append(trees, id)
		} else if remove {
			os.Remove(filepath.Join(folder, pin))
			os.Remove(filepath.Join(folder, goal)) // refused unless it is empty
		}
	}
	return trees, nil
}

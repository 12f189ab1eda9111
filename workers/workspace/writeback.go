package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// writeAttempts bounds how often a write-back starts again because a file was saved under it.
const writeAttempts = 5

// Written is what a write-back did, or why it did nothing.
type Written struct {
	// Paths are those that the work changes, whether or not an interrupted write-back had got to them.
	Paths []string
	// Conflicts are the paths at which the person's edits stand in the way.
	Conflicts []string
}

// Lock waits until no other goal or process writes to the directory or takes it in.
// It clears away what a write-back that was killed has left there.
func (r *Trees) Lock(ctx context.Context) (io.Closer, error) {
	if r.state == "" {
		return io.NopCloser(nil), nil
	}
	if err := os.MkdirAll(r.state, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(r.state, "lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("lock %s: %w", r.Project, err)
	}
	if err := r.recoverJournal(); err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

// WriteBack merges work into the directory, all of it or none. The caller holds the lock.
// After a crash it may be called again with the same work, or with more.
func (r *Trees) WriteBack(ctx context.Context, work events.Span) (written Written, err error) {
	if _, err := os.Stat(r.Project); err != nil {
		return written, fmt.Errorf("the project: %w", err)
	}
	if err := r.recoverJournal(); err != nil {
		return written, err
	}
	err = r.with(ctx, []events.Tree{work.From, work.To}, func(ids []gitstore.ID) error {
		written, err = r.writeBack(ctx, ids[0], ids[1])
		return err
	})
	if err != nil {
		return written, fmt.Errorf("write the work to %s: %w", r.Project, err)
	}
	return written, nil
}

func (r *Trees) writeBack(ctx context.Context, from, to gitstore.ID) (written Written, err error) {
	edits, err := r.store.Diff(from, to)
	if err != nil {
		return written, err
	}
	for _, edit := range edits {
		written.Paths = append(written.Paths, edit.Path)
	}
	for range writeAttempts {
		swaps, conflicts, err := r.planSwaps(ctx, from, to, edits)
		written.Conflicts = conflicts
		if err != nil || len(conflicts) > 0 || len(swaps) == 0 {
			return written, err
		}
		j := &journal{Goal: r.GoalID, From: from, Swaps: swaps, trees: r}
		raced, err := j.run(ctx)
		if err != nil || raced == "" {
			return written, err
		}
		written.Conflicts = []string{raced}
	}
	return written, nil
}

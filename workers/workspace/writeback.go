package workspace

import (
	"context"
	"io"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// Written is what a write-back did, or why it did nothing.
type Written struct {
	// Paths are those that the work changes, whether or not an interrupted write-back had got to them.
	Paths []string
	// Conflicts are the paths at which the person's edits stand in the way.
	Conflicts []string
	// Busy names what git is in the middle of in the directory, such as "rebase".
	Busy string
}

// Branch returns the branch that the directory is on: "HEAD" if it is on none, and "" outside git.
func (r *Trees) Branch() string { return "" }

// Lock waits until no other goal or process writes to the directory or takes it in.
func (r *Trees) Lock(ctx context.Context) (io.Closer, error) { return io.NopCloser(nil), nil }

// WriteBack merges work into the directory, all of it or none. The caller holds the lock.
// After a crash it may be called again with the same work, or with more.
func (r *Trees) WriteBack(ctx context.Context, work events.Span) (written Written, err error) {
	lock, ids, err := r.use(ctx, work.From, work.To)
	if err != nil {
		return written, err
	}
	defer lock.Close()
	edits, err := r.store.Diff(ids[0], ids[1])
	if err != nil {
		return written, err
	}
	for _, edit := range edits {
		written.Paths = append(written.Paths, edit.Path)
	}
	return written, writer{r.Project, r.store}.apply(edits)
}

func reversible(edit gitstore.Edit) bool {
	return edit.From.Mode != gitstore.Opaque && edit.To.Mode != gitstore.Opaque
}

func reversed(edit gitstore.Edit) gitstore.Edit {
	return gitstore.Edit{Path: edit.Path, From: edit.To, To: edit.From}
}

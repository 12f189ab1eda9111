package disk

import (
	"context"
	"fmt"
	"sync/atomic"

	"loopx/workers/workspace/gitstore"
)

// Mirror makes a folder match a listing, at the cost of the difference.
//
// A wanted entry that has an inode is copied from the same path in Source, and one that is Large becomes a link to
// there. Any other, and a tree's file that Source no longer holds, comes from Store. A wanted .git is left alone.
type Mirror struct {
	Root, Source string
	Store        gitstore.Store
	// Keep reports whether something that no tree claims stays as it is. parent is the folder as it was.
	// rewritten, given for folders only, says that a tree's file beside it was written or removed.
	Keep func(dir string, parent, have *Entry, rewritten bool) bool
	// Omit reports whether a wanted extra folder is not worth copying.
	Omit func(parent, want *Entry) bool
	// Written counts files as they are made.
	Written *atomic.Int64
}

type mirroring struct {
	Mirror
	crew crew
	// copiedExtra is set once an extra has been copied.
	copiedExtra atomic.Bool
	// freshen makes a tree's file count as wrong if it is older than the wanted one.
	freshen bool
}

// Update changes Root, which is as have lists it, and returns its new listing.
func (m Mirror) Update(ctx context.Context, have, want *Entry) (*Entry, error) {
	run := &mirroring{Mirror: m, crew: newCrew()}
	now := &Entry{}
	if err := run.folder(ctx, "", have, want, now); err != nil {
		return nil, err
	}
	if len(have.Children) == 0 || !run.copiedExtra.Load() {
		return now, nil
	}
	// An extra may be built from older sources than the files that stayed, and yet be newer than they are.
	run.freshen = true
	fresh := &Entry{}
	return fresh, run.folder(ctx, "", now, want, fresh)
}

// folder updates one folder, which exists, and lists it in now. have is nil for one that was just made.
func (m *mirroring) folder(ctx context.Context, dir string, have, want, now *Entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	at := &handle{root: m.Root, dir: dir}
	defer at.close()
	*now = Entry{Name: want.Name, Extra: want.Extra}
	if have != nil {
		now.Stamp = have.Stamp
	}
	steps, err := m.clear(at, have, want)
	if err != nil {
		return err
	}
	now.Children = make([]Entry, len(steps))
	if err := m.fill(ctx, at, steps, now.Children); err != nil {
		return err
	}
	now.sum()
	if now.Mode != want.Mode || want.Extra && want.Inode != 0 && now.Mtime != want.Mtime {
		if err := at.open(); err != nil {
			return err
		}
	}
	return at.finish(want, now)
}

// sum drops the children that could not be made, and counts the rest.
func (e *Entry) sum() {
	kept := 0
	e.Count = 1
	for i := range e.Children {
		child := &e.Children[i]
		if child.Name == "" {
			continue
		}
		e.Count += child.Count
		e.Bytes += child.Bytes
		if kept != i {
			e.Children[kept] = *child
		}
		kept++
	}
	e.Children = e.Children[:kept]
}

// step is one name in a folder: what stays there, and what it must become. With no want, have is right as it is.
type step struct{ have, want *Entry }

// clear removes from a folder what is wrong, and returns what is left to do, in order.
func (m *mirroring) clear(at *handle, parent, wanted *Entry) ([]step, error) {
	rewritten := false
	for have, want := range pairs(parent, wanted) {
		inTree := have != nil && !have.Extra && have.GitMode() != 0 || want != nil && !want.Extra && want.GitMode() != 0
		rewritten = rewritten || inTree && !m.right(have, want)
	}
	steps := make([]step, 0, len(wanted.Children))
	for have, want := range pairs(parent, wanted) {
		if want != nil && want.Name == Git || have != nil && have.Name == Git && at.dir == "" {
			steps = append(steps, step{have: &Entry{Name: Git}})
			continue
		}
		if want != nil && !m.worthMaking(wanted, want) {
			want = nil
		}
		switch {
		case have == nil:
		case (want == nil || want.Extra) && m.Keep(at.dir, parent, have, rewritten), m.right(have, want):
			want = nil
		case have.IsDir() && !have.Closed && want.Folder() && !want.Large:
		default:
			if err := at.remove(have.Name); err != nil {
				return nil, err
			}
			have = nil
		}
		if have != nil || want != nil {
			steps = append(steps, step{have, want})
		}
	}
	return steps, nil
}

func (m *mirroring) worthMaking(parent, want *Entry) bool {
	if want.IsDir() {
		return !want.Closed && (!want.Extra || !m.Omit(parent, want))
	}
	return want.GitMode() != 0
}

// right reports whether a file, or the link to something large, is as wanted.
func (m *mirroring) right(have, want *Entry) bool {
	switch {
	case have == nil || want == nil || have.IsDir() || have.ID.IsZero():
		return false
	case want.Large:
		return have.ID == sharedID
	case have.ID != want.ID || have.Extra != want.Extra || have.GitMode() != want.GitMode():
		return false
	case have.GitMode() == gitstore.Symlink:
		return true
	}
	return have.Mode&0o777 == want.Mode&0o777 && (!m.freshen || want.Extra || have.Mtime >= want.Mtime)
}

// fill takes the steps. Everything is made anew, so no name leads through a symlink even where case is ignored.
func (m *mirroring) fill(ctx context.Context, at *handle, steps []step, now []Entry) error {
	for i, step := range steps {
		if step.want == nil {
			now[i] = *step.have
		} else if step.have == nil {
			if err := m.make(ctx, at, step.want, &now[i]); err != nil {
				return fmt.Errorf("make %q: %w", at.dir+step.want.Name, err)
			}
		}
	}
	tasks := tasks{crew: m.crew}
	for i, step := range steps {
		if step.want.Folder() && !step.want.Large {
			tasks.do(func() error { return m.folder(ctx, at.dir+step.want.Name+"/", step.have, step.want, &now[i]) })
		}
	}
	return tasks.wait()
}

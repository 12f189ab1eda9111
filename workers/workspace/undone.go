package workspace

import (
	"cmp"
	"context"
	"slices"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// undoneFile follows a file through the goal's steps. An undo gives the user back their uncommitted part of it,
// which a turn may have removed, and the branch must not get that.
type undoneFile struct {
	// committed is the file on the branch, and held is set while that lacks an edit which does not apply.
	committed gitstore.Node
	held      bool
	// own is the file with the goal's work alone.
	own gitstore.Node
	// theirs holds edits that take out the parts that a step has removed.
	theirs []gitstore.Edit
}

// withoutTheirs takes the user's uncommitted parts out of the undos among the changes. commits lead to the base.
func (d *delivery) withoutTheirs(ctx context.Context, commits []marked) error {
	undone := map[string]*undoneFile{}
	for _, change := range d.changes {
		for _, edit := range change.edits {
			if change.Undoes {
				undone[edit.Path] = &undoneFile{committed: d.origin[edit.Path], own: d.origin[edit.Path]}
			}
		}
	}
	if len(undone) == 0 {
		return nil
	}
	if err := d.followHeld(ctx, undone, commits); err != nil {
		return err
	}
	restart(undone, d.base)
	for _, change := range d.changes {
		if err := d.follow(ctx, undone, change); err != nil {
			return err
		}
	}
	return nil
}

// followHeld follows the steps that the commits hold, each from its commit's parent.
func (d *delivery) followHeld(ctx context.Context, undone map[string]*undoneFile, commits []marked) error {
	parents := map[events.Digest]string{}
	for _, commit := range commits {
		parents[cmp.Or(commit.first, commit.last)] = commit.parent
	}
	var unread string
	for _, step := range d.Steps[:len(d.Steps)-len(d.changes)] {
		unread = cmp.Or(parents[step.Hash], unread)
		edits, err := d.editsOf(ctx, step)
		if err != nil {
			return err
		}
		edits = slices.DeleteFunc(edits, func(edit gitstore.Edit) bool { return undone[edit.Path] == nil })
		if len(edits) > 0 && unread != "" {
			before, err := d.filesOf(ctx, unread)
			if err != nil {
				return err
			}
			restart(undone, before)
			unread = ""
		}
		earlier := change{Step: step, edits: edits}
		if err := d.convert(ctx, &earlier); err != nil {
			return err
		}
		if err := d.follow(ctx, undone, earlier); err != nil {
			return err
		}
	}
	return nil
}

func restart(undone map[string]*undoneFile, committed files) {
	for name, file := range undone {
		file.committed = committed[name]
		file.held = false
	}
}

// follow notes what a change removes of the user's parts. It takes those out of an undo's edits.
func (d *delivery) follow(ctx context.Context, undone map[string]*undoneFile, change change) (err error) {
	for i := range change.edits {
		edit := &change.edits[i]
		file := undone[edit.Path]
		if file == nil {
			continue
		}
		if change.Undoes {
			*edit, err = d.without(ctx, *edit, file.theirs)
			if err != nil {
				return err
			}
		}
		if err := d.followEdit(ctx, file, *edit); err != nil {
			return err
		}
	}
	return nil
}

func (d *delivery) followEdit(ctx context.Context, file *undoneFile, edit gitstore.Edit) error {
	own, err := d.fit(ctx, file.own, edit)
	if err != nil {
		return err
	}
	file.own = own.result
	committed, err := d.fit(ctx, file.committed, edit)
	if err != nil {
		return err
	}
	file.held = !committed.applies || file.held && edit.To != file.committed
	if file.held {
		return nil
	}
	if !own.keeps && !committed.keeps {
		file.theirs = append(file.theirs, gitstore.Edit{Path: edit.Path, From: edit.From, To: file.committed})
	}
	file.committed = committed.result
	return nil
}

// fitting is how an edit goes on another version of its file.
type fitting struct {
	// result is that version as it was, unless the edit applies.
	result  gitstore.Node
	applies bool
	// keeps is set if the edit leaves alone all in which the two versions differ.
	keeps bool
}

func (d *delivery) fit(ctx context.Context, other gitstore.Node, edit gitstore.Edit) (fitting, error) {
	result, applies, err := d.merge(ctx, other, edit)
	if err != nil || !applies {
		return fitting{result: other}, err
	}
	back, clean, err := d.merge(ctx, result, gitstore.Edit{Path: edit.Path, From: other, To: edit.From})
	return fitting{result: result, applies: true, keeps: clean && back == edit.To}, err
}

// without takes the user's parts out of both ends of an edit, the newest first.
func (d *delivery) without(ctx context.Context, edit gitstore.Edit, theirs []gitstore.Edit) (gitstore.Edit, error) {
	for _, part := range slices.Backward(theirs) {
		for _, node := range []*gitstore.Node{&edit.From, &edit.To} {
			stripped, applies, err := d.merge(ctx, *node, part)
			if err != nil {
				return edit, err
			}
			if applies {
				*node = stripped
			}
		}
	}
	return edit, nil
}

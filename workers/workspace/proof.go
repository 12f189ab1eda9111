package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// proof is what, added to an exported tree, hashes to the snapshot that it came from. It holds names
// and ids, and no content.
type proof struct {
	// Root is the snapshot's top folder, and Edits lead from the exported tree to its files.
	Root  gitstore.Entries
	Edits []gitstore.Edit
}

// Confirm checks that every file of an exported tree was in the snapshot, with the same content.
// It returns the snapshot's files that the tree lacks.
func (r *Trees) Confirm(ctx context.Context, snapshot, exported events.Tree, rawProof []byte) (leftOut []string, err error) {
	lock, ids, err := r.use(ctx, exported)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	refusal := fmt.Errorf("tree %.12s is not a copy of snapshot %.12s", exported.ID, snapshot.ID)
	var p proof
	if err := msgpack.Unmarshal(rawProof, &p); err != nil || p.Root == nil ||
		slices.ContainsFunc(p.Edits, func(edit gitstore.Edit) bool { return len(edit.Path) > 4096 }) {
		return nil, errors.Join(refusal, err)
	}
	files, err := r.store.Apply(ids[0], p.Edits)
	if err != nil {
		return nil, errors.Join(refusal, err)
	}
	p.Root["files"] = gitstore.Folder(files)
	if id, err := r.store.WriteTree(p.Root); err != nil || id.String() != snapshot.ID {
		return nil, errors.Join(refusal, err)
	}
	// Now that files is known to be the snapshot's, the real difference counts, not the one that was given.
	edits, err := r.store.Diff(ids[0], files)
	if err != nil {
		return nil, errors.Join(refusal, err)
	}
	for _, edit := range edits {
		if !edit.From.Exists() {
			leftOut = append(leftOut, edit.Path)
		} else if edit.From != canonical(edit.To) {
			return nil, fmt.Errorf("%w: %q differs", refusal, edit.Path)
		}
	}
	return leftOut, nil
}

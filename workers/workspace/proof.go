package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/events"
	"loopx/workers/privacy"
	"loopx/workers/workspace/gitstore"
)

// Export writes a tree that has no pack to blobs, as its difference from parent: an earlier result, or zero.
// The result is that very tree. For a snapshot it is the project's files, less those that look like secrets,
// and comes with what Confirm needs. It tells of the files that look like secrets, or hold one of these.
func (r *Trees) Export(
	ctx context.Context, tree, parent events.Tree, blobs BlobWriter, secrets []privacy.Secret,
) (exported events.Tree, rawProof []byte, err error) {
	lock, ids, err := r.use(ctx, tree)
	if err != nil {
		return events.Tree{}, nil, err
	}
	defer lock.Close()
	id := ids[0]
	if tree.Snapshot {
		id, rawProof, err = r.prove(tree, id)
		if err != nil {
			return events.Tree{}, nil, err
		}
	}
	parentID, _ := gitstore.ParseID(parent.ID) // zero if there is none
	if err := verify(r.store, id, parentID); err != nil {
		return events.Tree{}, nil, err
	}
	if err := r.tellSecrets(id, parentID, secrets); err != nil {
		return events.Tree{}, nil, err
	}
	exported, err = upload(ctx, r.store, blobs, id, parent, "")
	return exported, rawProof, err
}

// tellSecrets names the files of a tree, new since old, that look like secrets or hold one's value.
func (r *Trees) tellSecrets(id, old gitstore.ID, secrets []privacy.Secret) error {
	edits, err := r.store.Diff(old, id)
	if err != nil {
		return err
	}
	hits, err := secretsIn(r.store, edits, secrets)
	if err != nil {
		return err
	}
	var named []string
	for _, edit := range edits {
		if edit.To.Exists() && privacy.SecretFile(edit.Path) {
			named = append(named, edit.Path)
		}
	}
	if len(named) > 0 {
		r.tell("the export holds files of the project that look like secrets: " + listed(named))
	}
	holding := slices.Concat(slices.Collect(maps.Values(hits))...)
	if len(holding) > 0 {
		slices.Sort(holding)
		r.tell("the export holds files of the project with a secret's value: " + listed(slices.Compact(holding)))
	}
	return nil
}

// secretFiles returns the edits that remove from a tree the files which look like secrets.
func secretFiles(store gitstore.Store, id gitstore.ID) (edits []gitstore.Edit, err error) {
	err = store.Walk(id, func(file string, node gitstore.Node) (bool, error) {
		if node.Mode != gitstore.Dir && privacy.SecretFile(file) {
			edits = append(edits, gitstore.Edit{Path: file, From: node})
		}
		return true, nil
	})
	return edits, err
}

// prove returns what is exported of a snapshot's project files, and its proof.
func (r *Trees) prove(snapshot events.Tree, files gitstore.ID) (gitstore.ID, []byte, error) {
	secrets, err := secretFiles(r.store, files)
	if err != nil {
		return gitstore.ID{}, nil, err
	}
	exported, err := r.store.Apply(files, secrets)
	if err != nil {
		return gitstore.ID{}, nil, err
	}
	id, err := gitstore.ParseID(snapshot.ID)
	if err != nil {
		return gitstore.ID{}, nil, err
	}
	root, err := r.store.ReadTree(id)
	if err != nil {
		return gitstore.ID{}, nil, err
	}
	edits, err := r.store.Diff(exported, root["files"].ID)
	if err != nil {
		return gitstore.ID{}, nil, err
	}
	var raw bytes.Buffer
	err = msgpack.NewEncoder(&raw).SetSortMapKeys(true).Encode(proof{root, edits})
	return exported, raw.Bytes(), err
}

// proof is what, added to an exported tree, hashes to the snapshot that it came from. It holds names
// and ids, and no content.
type proof struct {
	// Root is the snapshot's top folder, and Edits lead from the exported tree to its files.
	Root  gitstore.Entries
	Edits []gitstore.Edit
}

// Confirm checks that every file of an exported tree was in the snapshot, with the same content.
// It returns the snapshot's files that the tree lacks.
func (r *Trees) Confirm(
	ctx context.Context, snapshot, exported events.Tree, rawProof []byte,
) (leftOut []string, err error) {
	lock, ids, err := r.use(ctx, exported)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	refusal := fmt.Errorf("tree %.12s is not a copy of snapshot %.12s", exported.ID, snapshot.ID)
	if err := events.CheckNesting(rawProof); err != nil {
		return nil, errors.Join(refusal, err)
	}
	var p proof
	if err := msgpack.Unmarshal(rawProof, &p); err != nil {
		return nil, errors.Join(refusal, err)
	}
	if p.Root == nil || slices.ContainsFunc(p.Edits, func(edit gitstore.Edit) bool { return len(edit.Path) > 4096 }) {
		return nil, refusal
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
		} else if edit.From.ID != edit.To.ID || edit.From.Mode != edit.To.Mode.Canonical() {
			return nil, fmt.Errorf("%w: %q differs", refusal, edit.Path)
		}
	}
	return leftOut, nil
}

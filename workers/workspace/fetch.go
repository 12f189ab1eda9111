package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// notesFolder has a note for each blob that the store has had.
const notesFolder = "fetched"

// fetch brings a tree that is not Sound into the store, and vouches for it once it is known to be safe to write out.
// It costs only what differs from the nearest tree of its chain that the store has.
func (r *Trees) fetch(ctx context.Context, tree events.Tree) (gitstore.ID, error) {
	id, err := gitstore.ParseID(tree.ID)
	if err != nil {
		return id, err
	}
	err = r.download(ctx, tree, id, r.noted)
	if !errors.Is(err, gitstore.ErrMissing) && !gitstore.Refused(err) {
		return id, err
	}
	// A power cut may have damaged objects, which git takes to be there as long as their files are.
	if err := r.store.Heal(); err != nil {
		return id, err
	}
	err = r.download(ctx, tree, id, func(events.Digest) (gitstore.ID, bool) { return gitstore.ID{}, false })
	if errors.Is(err, gitstore.ErrMissing) {
		return id, fmt.Errorf("blob %s does not hold all of its tree: %w", tree.Pack, err)
	}
	return id, err
}

// notes reports whether the store is said to have a blob's objects, and returns its tree if that is known.
type notes func(events.Digest) (gitstore.ID, bool)

// download unpacks a tree's chain of blobs, as far back as one that the store is said to have.
func (r *Trees) download(ctx context.Context, tree events.Tree, id gitstore.ID, has notes) error {
	var fetched []events.Tree
	var like gitstore.ID
	for digest := tree.Pack; digest != ""; {
		if nearest, found := has(digest); found {
			like = nearest
			break
		}
		header, err := unpack(ctx, r.store, r.Blobs, digest)
		if err != nil {
			return err
		}
		if digest == tree.Pack && header.tree != tree.ID {
			return fmt.Errorf("blob %s holds tree %q, not %s", digest, header.tree, tree.ID)
		}
		if err := r.fetchParts(ctx, header.parts, has); err != nil {
			return err
		}
		fetched = append(fetched, events.Tree{ID: header.tree, Pack: digest})
		digest = header.parent
	}
	for _, tree := range slices.Backward(fetched) {
		if err := r.note(tree); err != nil {
			return err
		}
	}
	if !r.store.Sound(like) {
		like = gitstore.ID{}
	}
	if err := verify(r.store, id, like); err != nil {
		return err
	}
	return r.store.Secure(id, like)
}

// note records that the store has had a blob's objects. It only saves work, and vouches for nothing.
func (r *Trees) note(tree events.Tree) error {
	return gitstore.WriteFile(r.notePath(tree.Pack), []byte(tree.ID))
}

// noted reports whether a blob has a note, and returns its tree if the note says.
func (r *Trees) noted(digest events.Digest) (gitstore.ID, bool) {
	text, err := os.ReadFile(r.notePath(digest))
	id, _ := gitstore.ParseID(string(text))
	return id, err == nil
}

func (r *Trees) notePath(digest events.Digest) string {
	return filepath.Join(r.store.Dir, notesFolder, folderName(string(digest)))
}

package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// A pack blob is the line "loopx-pack-1 <tree> <parent's blob>", then a git pack of the objects
// that the parent's tree lacks. The first of a chain names no parent.
const packMagic = "loopx-pack-1"

type packBlob struct {
	tree   string
	parent events.Digest
	pack   []byte
}

func readPack(ctx context.Context, blobs Blobs, digest events.Digest) (packBlob, error) {
	raw, err := blobs.Blob(ctx, digest)
	if err != nil {
		return packBlob{}, fmt.Errorf("read the tree in blob %s: %w", digest, err)
	}
	blob, ok := parsePack(raw)
	if !ok || events.DigestOf(raw) != digest {
		return packBlob{}, fmt.Errorf("blob %s does not hold a tree", digest)
	}
	return blob, nil
}

func parsePack(raw []byte) (packBlob, bool) {
	line, pack, _ := bytes.Cut(raw, []byte("\n"))
	fields := strings.SplitN(string(line), " ", 3)
	if len(fields) != 3 || fields[0] != packMagic {
		return packBlob{}, false
	}
	return packBlob{fields[1], events.Digest(fields[2]), pack}, true
}

// upload stores a tree as its difference from parent, which is in the store, or zero.
func upload(ctx context.Context, store gitstore.Store, blobs Blobs, id gitstore.ID, parent events.Tree) (events.Tree, error) {
	id, err := store.Root(id)
	if err != nil || id.String() == parent.ID {
		return parent, err
	}
	// What no other machine would accept must not become a goal's head.
	parentID, _ := gitstore.ParseID(parent.ID) // zero if there is none
	if err := verify(store, id, parentID); err != nil {
		return events.Tree{}, err
	}
	fresh, err := store.Added(id, parentID)
	if err != nil {
		return events.Tree{}, err
	}
	var size int64
	for _, object := range fresh {
		size += store.Size(object)
	}
	if size > maxUpload {
		return events.Tree{}, fmt.Errorf("the new files hold more than %d MiB: list data and build output in .gitignore", maxUpload>>20)
	}
	var pack bytes.Buffer
	if err := store.Git().Pack(ctx, &pack, fresh); err != nil {
		return events.Tree{}, err
	}
	digest, err := blobs.PutBlob(ctx, append(fmt.Appendf(nil, "%s %s %s\n", packMagic, id, parent.Pack), pack.Bytes()...))
	if err != nil {
		return events.Tree{}, fmt.Errorf("upload the tree: %w", err)
	}
	return events.Tree{ID: id.String(), Pack: digest}, nil
}

// fetch makes sure that the cache holds all of a tree, and that the tree is safe to write out.
func (r *Trees) fetch(ctx context.Context, tree events.Tree) (gitstore.ID, error) {
	id, err := gitstore.ParseID(tree.ID)
	if err != nil {
		return id, err
	} else if tree.Pack == "" {
		return id, fmt.Errorf("%w: tree %s was never uploaded", ErrNoSnapshot, id)
	}
	// The second round is for a cache that has lost objects which its notes say it has.
	for _, trustNotes := range []bool{true, false} {
		if err = r.download(ctx, tree, trustNotes); err != nil {
			return id, err
		}
		if err = verify(r.store, id, gitstore.ID{}); !errors.Is(err, gitstore.ErrMissing) {
			return id, err
		}
	}
	return id, fmt.Errorf("blob %s does not hold all of its tree: %w", tree.Pack, err)
}

// note is a file that says the cache holds a blob's tree.
func (r *Trees) note(digest events.Digest) string {
	return filepath.Join(r.store.Dir, "fetched", folderName(string(digest)))
}

func (r *Trees) download(ctx context.Context, tree events.Tree, trustNotes bool) error {
	var fetched []events.Digest
	for digest := tree.Pack; digest != ""; {
		if _, err := os.Stat(r.note(digest)); err == nil && trustNotes {
			break
		}
		blob, err := readPack(ctx, r.blobs, digest)
		if err != nil {
			return err
		}
		if digest == tree.Pack && blob.tree != tree.ID {
			return fmt.Errorf("blob %s holds tree %q, not %s", digest, blob.tree, tree.ID)
		}
		if err := r.store.Git().Unpack(ctx, bytes.NewReader(blob.pack)); err != nil {
			return fmt.Errorf("blob %s: %w", digest, err)
		}
		fetched, digest = append(fetched, digest), blob.parent
	}
	for _, digest := range slices.Backward(fetched) {
		if err := gitstore.WriteFile(r.note(digest), nil); err != nil {
			return err
		}
	}
	return nil
}

// verify checks that a tree is whole, of bounded size, and holds only plain files, symlinks and folders.
// It passes over what the tree shares with a sound one.
func verify(store gitstore.Store, id, sound gitstore.ID) error {
	const maxPath = 4096
	count := 0
	return store.WalkNew(id, sound, func(file string, node gitstore.Node) (bool, error) {
		count++
		switch {
		case count > 2*maxFiles || len(file) > maxPath:
			return false, fmt.Errorf("tree %s is refused: it is too large or too deep", id)
		case isGitDir(filepath.Base(file)):
			return false, fmt.Errorf("tree %s is refused: it holds %q", id, file)
		case !slices.Contains([]gitstore.Mode{gitstore.Dir, gitstore.File, gitstore.Executable, gitstore.Symlink}, node.Mode):
			return false, fmt.Errorf("tree %s is refused: %q is a submodule or has an odd mode", id, file)
		case !store.Has(node.ID):
			return false, fmt.Errorf("%w (the content of %q)", gitstore.ErrMissing, file)
		}
		return true, nil
	})
}

// isGitDir reports whether some file system would take the name for ".git".
func isGitDir(name string) bool {
	name = strings.Map(func(c rune) rune {
		if unicode.Is(unicode.Cf, c) { // HFS+ skips these
			return -1
		}
		return unicode.ToLower(c)
	}, name)
	if end := strings.IndexAny(name, `:\`); end >= 0 {
		name = name[:end]
	}
	name = strings.TrimRight(name, ". ")
	return name == ".git" || name == "git~1"
}

// PackParent returns the blob that a pack leans on, or "". It needs only the pack's first line.
func PackParent(start []byte) events.Digest {
	blob, _ := parsePack(start)
	return blob.parent
}

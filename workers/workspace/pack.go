package workspace

import (
	"bufio"
	"context"
	"fmt"
	"io"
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

type packHeader struct {
	tree   string
	parent events.Digest
}

func parsePackHeader(start []byte) (packHeader, bool) {
	line, _, _ := strings.Cut(string(start), "\n")
	fields := strings.SplitN(line, " ", 3)
	if len(fields) != 3 || fields[0] != packMagic {
		return packHeader{}, false
	}
	return packHeader{fields[1], events.Digest(fields[2])}, true
}

// PackParent returns the blob that a pack leans on, or "". It needs only the pack's first line.
func PackParent(start []byte) events.Digest {
	header, _ := parsePackHeader(start)
	return header.parent
}

// upload stores a verified tree as its difference from parent, which is in the store, or zero.
func upload(
	ctx context.Context, store gitstore.Store, blobs BlobWriter, id gitstore.ID, parent events.Tree,
) (events.Tree, error) {
	id, err := store.Root(id)
	if err != nil {
		return events.Tree{}, err
	}
	if parent.Pack == "" {
		parent = events.Tree{} // no reader could get it
	}
	if id.String() == parent.ID {
		return parent, nil
	}
	fresh, err := objectsToSend(store, id, parent)
	if err != nil {
		return events.Tree{}, err
	}
	// A blob is named by its digest, which is known only at the end of the pack.
	spool, err := os.CreateTemp(store.Dir, "pack-")
	if err != nil {
		return events.Tree{}, err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return events.Tree{}, err
	}
	if _, err := fmt.Fprintf(spool, "%s %s %s\n", packMagic, id, parent.Pack); err != nil {
		return events.Tree{}, err
	}
	if err := store.Git().Pack(ctx, spool, fresh); err != nil {
		return events.Tree{}, err
	}
	size, err := spool.Seek(0, io.SeekEnd)
	if err != nil {
		return events.Tree{}, err
	}
	digest, err := blobs.PutBlobFrom(ctx, io.NewSectionReader(spool, 0, size))
	if err != nil {
		return events.Tree{}, fmt.Errorf("upload the tree: %w", err)
	}
	return events.Tree{ID: id.String(), Pack: digest}, nil
}

func objectsToSend(store gitstore.Store, id gitstore.ID, parent events.Tree) ([]gitstore.ID, error) {
	parentID, _ := gitstore.ParseID(parent.ID) // zero if there is none
	fresh, err := store.Added(id, parentID)
	if err != nil {
		return nil, err
	}
	var size int64
	for _, object := range fresh {
		size += store.Size(object)
	}
	if size > maxUpload {
		return nil, fmt.Errorf("the new files hold more than %d MiB: list data and build output in .gitignore",
			maxUpload>>20)
	}
	return fresh, nil
}

// unpack puts a blob's objects in the store. Those of a damaged copy do no harm, as each is named by its content.
func unpack(ctx context.Context, store gitstore.Store, blobs Blobs, digest events.Digest) (packHeader, error) {
	var header packHeader
	err := blobs.ReadBlob(ctx, digest, func(content io.Reader, _ int64) error {
		pack := bufio.NewReader(content)
		line, _ := pack.ReadSlice('\n') // a failure to read is for ReadBlob to report
		parsed, isPack := parsePackHeader(line)
		if !isPack {
			return fmt.Errorf("blob %s does not hold a tree", digest)
		}
		header = parsed
		return store.Git().Unpack(ctx, pack)
	})
	if err != nil {
		return packHeader{}, fmt.Errorf("read a tree: %w", err)
	}
	return header, nil
}

// verify checks that a tree is whole, of bounded size, and holds only plain files, symlinks and folders.
// It passes over what the tree shares with a sound one.
func verify(store gitstore.Store, id, sound gitstore.ID) error {
	const maxPath = 4096
	modes := []gitstore.Mode{gitstore.Dir, gitstore.File, gitstore.Executable, gitstore.Symlink}
	count := 0
	return store.WalkNew(id, sound, func(file string, node gitstore.Node) (bool, error) {
		count++
		switch {
		case count > 2*maxFiles || len(file) > maxPath:
			return false, fmt.Errorf("tree %s is refused: it is too large or too deep", id)
		case isGitDir(filepath.Base(file)):
			return false, fmt.Errorf("tree %s is refused: it holds %q", id, file)
		case !slices.Contains(modes, node.Mode):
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

package workspace

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// A goal's first tree travels in parts, each a plain git pack of a run of its files. Content decides where a run
// ends, so a later goal on a project that has changed a little makes mostly the same parts, which the bus has.
// No goal leans on another, and none carries a file that is not its own.
const (
	leastPartSize = 64 << 10
	maxParts      = 512
	parallelParts = 8
)

// split returns the objects of a tree's parts.
func split(store gitstore.Store, tree gitstore.ID) ([][]gitstore.ID, error) {
	// A folder changes with any file under it, so folders are kept apart from files.
	var files []gitstore.ID
	folders := []gitstore.ID{tree}
	sizes := map[gitstore.ID]int64{tree: store.Size(tree)}
	err := store.Walk(tree, func(_ string, node gitstore.Node) (bool, error) {
		if _, seen := sizes[node.ID]; seen {
			return false, nil
		}
		sizes[node.ID] = store.Size(node.ID)
		if node.Mode == gitstore.Dir {
			folders = append(folders, node.ID)
		} else {
			files = append(files, node.ID)
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	for size := int64(leastPartSize); ; size *= 4 {
		parts := slices.Concat(cut(files, sizes, size), cut(folders, sizes, size))
		if len(parts) <= maxParts {
			return parts, nil
		}
	}
}

// cut ends a run after an object with a chance in proportion to its size, for which its id is the die.
// An object of a whole part's size stands alone.
func cut(objects []gitstore.ID, sizes map[gitstore.ID]int64, partSize int64) (runs [][]gitstore.ID) {
	ended := true
	for _, id := range objects {
		if ended || sizes[id] >= partSize {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], id)
		ended = int64(binary.BigEndian.Uint32(id[:]))%partSize < sizes[id]
	}
	return runs
}

func uploadParts(
	ctx context.Context, store gitstore.Store, blobs BlobWriter, tree gitstore.ID,
) ([]events.Digest, error) {
	parts, err := split(store, tree)
	if err != nil {
		return nil, err
	}
	digests := make([]events.Digest, len(parts))
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(parallelParts)
	for i, objects := range parts {
		puts.Go(func() (err error) {
			digests[i], err = putPack(ctx, store, blobs, "", objects)
			return err
		})
	}
	return digests, puts.Wait()
}

// fetchParts puts in the store the parts that it is not said to have.
func (r *Trees) fetchParts(ctx context.Context, parts []events.Digest, has notes) error {
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelParts)
	for _, part := range parts {
		if _, found := has(part); found {
			continue
		}
		reads.Go(func() error {
			err := r.Blobs.ReadBlob(ctx, part, func(pack io.Reader, size int64) error {
				return r.store.Unpack(ctx, pack, size)
			})
			if err != nil {
				return fmt.Errorf("read a tree: %w", err)
			}
			return r.note(events.Tree{Pack: part})
		})
	}
	return reads.Wait()
}

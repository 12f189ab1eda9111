package replay

import (
	"context"
	"slices"

	"loopx/aggregates/store"
	"loopx/events"
)

// purgeParts erases the parts that hold the files of a goal's first tree, less those that the first tree of
// another goal lists too. It returns those other trees.
func purgeParts(ctx context.Context, s *store.Store, first events.Digest, parentOf ParentOf) ([]Blob, error) {
	sweeper := NewSweeper(s, parentOf)
	parts, err := sweeper.parents(ctx, first)
	if err != nil || len(parts) == 0 {
		return nil, err
	}
	var sharing []Blob
	err = s.Bus.OwnBlobs(ctx, func(ctx context.Context) error {
		freed, others, err := sweeper.goals(ctx, nil)
		if err != nil {
			return err
		}
		shared := map[events.Digest]bool{}
		for _, head := range slices.Concat(freed, others) {
			tree := Blob{Digest: head.Origin.Pack, Kind: Tree, Version: 1}
			if tree.Digest == first || slices.Contains(sharing, tree) {
				continue
			}
			theirs, err := sweeper.parents(ctx, tree.Digest)
			if err != nil {
				return err
			}
			for _, part := range theirs {
				shared[part] = true
			}
			if slices.ContainsFunc(theirs, func(part events.Digest) bool { return slices.Contains(parts, part) }) {
				sharing = append(sharing, tree)
			}
		}
		for _, part := range parts {
			if shared[part] {
				continue
			}
			if err := s.Bus.PurgeBlob(ctx, part); err != nil {
				return err
			}
		}
		return nil
	})
	return sharing, err
}

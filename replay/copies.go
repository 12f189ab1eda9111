package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"loopx/bus"
	"loopx/events"
)

// Copy carries a tree that the log names without a pack, for where that is not at hand. It is that very tree,
// with the same id. Only a snapshot's copy is another tree: whoever uses it first checks Proof, which ties the two.
type Copy struct {
	// Of is the id that the log names.
	Of    string        `json:"snapshot"`
	Tree  events.Tree   `json:"tree"`
	Proof events.Digest `json:"proof,omitempty"`
}

// Copies is a list of copies, which is stored as JSON.
type Copies []Copy

// Of returns the copy of a tree, or nil.
func (c Copies) Of(treeID string) *Copy {
	if i := slices.IndexFunc(c, func(one Copy) bool { return one.Of == treeID }); i >= 0 {
		return &c[i]
	}
	return nil
}

func (c Copies) originals() map[string]bool {
	set := make(map[string]bool, len(c))
	for _, one := range c {
		set[one.Of] = true
	}
	return set
}

// blobs returns the packs and proofs. A proof is read as a pack that has no parent.
func (c Copies) blobs() (blobs []Blob) {
	for _, one := range c {
		blobs = append(blobs, Blob{Digest: one.Tree.Pack, Kind: Tree})
		if one.Proof != "" {
			blobs = append(blobs, Blob{Digest: one.Proof, Kind: Tree})
		}
	}
	return blobs
}

// CopiesOn returns the copies that imports of a goal have brought to this bus.
func CopiesOn(ctx context.Context, b *bus.Bus, goalID string) (all Copies, err error) {
	imports, err := payloads(ctx, b, goalID, &events.GoalImported{})
	if err != nil {
		return nil, err
	}
	for _, imported := range imports {
		list, err := b.Blob(ctx, imported.Copies)
		if gone(err) {
			continue // that import brought none, or was to another bus
		}
		if err != nil {
			return nil, err
		}
		var copies Copies
		if err := json.Unmarshal(list, &copies); err != nil {
			return nil, fmt.Errorf("read the list of imported trees: %w", err)
		}
		known := all.originals()
		all = append(all, slices.DeleteFunc(copies, func(one Copy) bool { return known[one.Of] })...)
	}
	return all, nil
}

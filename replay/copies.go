package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"loopx/bus"
	"loopx/events"
)

// Copy stands for an in-place snapshot where that is not at hand. The log does not vouch for it:
// whoever uses the tree first checks Proof, which ties it to the snapshot's id.
type Copy struct {
	Snapshot string        `json:"snapshot"`
	Tree     events.Tree   `json:"tree"`
	Proof    events.Digest `json:"proof"`
}

// Copies is a list of copies, which is stored as JSON.
type Copies []Copy

// Of returns the copy of a snapshot, or nil.
func (c Copies) Of(snapshot string) *Copy {
	if i := slices.IndexFunc(c, func(one Copy) bool { return one.Snapshot == snapshot }); i >= 0 {
		return &c[i]
	}
	return nil
}

func (c Copies) snapshots() map[string]bool {
	set := make(map[string]bool, len(c))
	for _, one := range c {
		set[one.Snapshot] = true
	}
	return set
}

// blobs returns the packs and proofs. A proof is read as a pack that has no parent.
func (c Copies) blobs() (blobs []Blob) {
	for _, one := range c {
		blobs = append(blobs, Blob{Digest: one.Tree.Pack, Kind: Tree}, Blob{Digest: one.Proof, Kind: Tree})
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
		var copies Copies
		if err == nil {
			err = json.Unmarshal(list, &copies)
		}
		if err != nil {
			return nil, fmt.Errorf("read the list of imported trees: %w", err)
		}
		known := all.snapshots()
		all = append(all, slices.DeleteFunc(copies, func(one Copy) bool { return known[one.Snapshot] })...)
	}
	return all, nil
}

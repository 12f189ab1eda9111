package bus

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"loopx/bus/internal/blocks"
	"loopx/bus/internal/files"
)

// salvageReplica is for a cluster that has no whole replica left. It copies the most that one node has had of
// each stream to a home that has no store, and salvages that. The node's own files stay as they are.
func (v vault) salvageReplica(ctx context.Context, home string, settle Settler) (Loss, error) {
	to, release, err := seize(ctx, home)
	if err != nil {
		return Loss{}, err
	}
	defer release()
	if _, err := os.Stat(filepath.Join(to.dir, storeFolder)); err == nil {
		return Loss{}, fmt.Errorf("a node of a cluster mends itself from its peers when it starts. If none of them "+
			"is whole, this copies its goals to a new LOOPX_HOME, so name one: %s has a store already", home)
	}
	// Half a copy would pass for a whole store.
	stage := vault{dir: filepath.Join(to.dir, "copying")}
	if err := os.RemoveAll(stage.dir); err != nil {
		return Loss{}, err
	}
	defer os.RemoveAll(stage.dir)
	for _, stream := range v.streams() {
		longest, err := v.longest(stream.Name())
		if err != nil {
			return Loss{}, err
		}
		for _, block := range longest {
			content, err := block.Read()
			if err != nil {
				return Loss{}, err
			}
			// The settings are those of a cluster, so they stay behind.
			if err := files.Write(stage.stream(stream.Name()).Block(block.Number).Path, content); err != nil {
				return Loss{}, err
			}
		}
	}
	if err := os.Rename(filepath.Join(stage.dir, storeFolder), filepath.Join(to.dir, storeFolder)); err != nil {
		return Loss{}, fmt.Errorf("take the store from %s: %w", v.dir, err)
	}
	return to.salvage(ctx, settle)
}

// longest returns the blocks of a stream as it is, or as it was before it was cut back, whichever got further.
func (v vault) longest(name string) ([]blocks.Block, error) {
	present, err := v.stream(name).Blocks()
	if err != nil {
		return nil, err
	}
	longest := present
	folders, _ := filepath.Glob(filepath.Join(v.dir, keptFolder, "*")) // The pattern is well formed.
	for _, folder := range folders {
		kept, err := vault{dir: folder}.stream(name).Blocks()
		if err != nil {
			return nil, err
		}
		if lastSequence(kept) > lastSequence(longest) {
			replaced := func(block blocks.Block) bool {
				return slices.ContainsFunc(kept, func(other blocks.Block) bool { return other.Number == block.Number })
			}
			longest = append(slices.DeleteFunc(slices.Clone(present), replaced), kept...)
			slices.SortFunc(longest, func(a, b blocks.Block) int { return a.Number - b.Number })
		}
	}
	return longest, nil
}

func lastSequence(stream []blocks.Block) (last uint64) {
	for _, block := range slices.Backward(stream) {
		content, _ := block.Read() // If it matters, the copy meets the same error.
		for piece := range block.Pieces(content) {
			last = max(last, piece.Sequence)
		}
		if last > 0 {
			break
		}
	}
	return last
}

package bus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"loopx/bus/internal/blocks"
	"loopx/bus/internal/files"
)

// A repair rewrites a vault's damaged files so that the server reads all that is intact in them.
// The files that it changes are first kept, as they were, in another folder. It is safe to repeat.
type repair struct {
	vault
	kept      string
	successor logID
	// reached is the sequence up to which the log is filled, so that none is ever used twice.
	reached uint64
	// mended counts the records that had one flipped bit.
	mended int
}

func (r *repair) run(ctx context.Context, flaws []Flaw) error {
	for _, stream := range r.streams() {
		flawed := slices.ContainsFunc(flaws, func(flaw Flaw) bool { return flaw.Stream == stream.Name() })
		if !flawed {
			continue
		}
		if err := r.mendStream(ctx, stream); err != nil {
			return fmt.Errorf("mend %s: %w", stream.Dir, err)
		}
	}
	return nil
}

func (r *repair) mendStream(ctx context.Context, stream blocks.Stream) error {
	stale := stream.Derived()
	if _, sound := stream.Metadata(); !sound {
		// A stream that is made anew takes in the blocks that it finds.
		stale = append(stale, stream.SettingsFiles()...)
	}
	for _, path := range stale {
		if err := r.setAside(path, r.kept); err != nil {
			return err
		}
	}
	found, err := stream.Blocks()
	if err != nil {
		return err
	}
	if len(found) == 0 {
		found = append(found, stream.Block(1))
	}
	w := &blockWriter{}
	if stream.Name() == LogStream {
		w.placeholder = Subject{placeholder.GoalID, placeholder.Type, string(r.successor)}.wire()
	}
	for i, block := range found {
		content, err := block.Read()
		if err != nil {
			return err
		}
		if err := r.mendBlock(ctx, w, block, content); err != nil {
			return err
		}
		if i == len(found)-1 {
			if w.broken {
				w.fill(block, w.last+1)
			}
			w.fill(block, r.reached)
		}
		if err := r.replace(block.Path, content, w.content); err != nil {
			return err
		}
	}
	return nil
}

// A blockWriter gathers the content of one block after another.
type blockWriter struct {
	content []byte
	last    uint64
	// broken says that at least one message was lost after last.
	broken bool
	// placeholder is set for the log, which has a message at every sequence.
	placeholder string
}

func (w *blockWriter) fill(block blocks.Block, through uint64) {
	for w.placeholder != "" && w.last < through {
		w.last++
		w.content = append(w.content, block.Empty(w.last, w.placeholder)...)
	}
}

func (r *repair) mendBlock(ctx context.Context, w *blockWriter, block blocks.Block, content []byte) error {
	w.content = nil
	for piece := range block.Pieces(content) {
		if piece.Kind == blocks.Unreadable {
			if err := ctx.Err(); err != nil {
				return err
			}
			mended, ok := block.Mend(piece)
			if !ok {
				w.broken = !block.Torn(piece)
				continue
			}
			piece = mended
			r.mended++
		}
		if piece.Kind != blocks.Message && w.placeholder != "" {
			continue
		}
		w.fill(block, piece.Sequence-1)
		w.content = append(w.content, piece.Raw...)
		w.last = max(w.last, piece.Sequence)
		w.broken = false
	}
	return nil
}

func (r *repair) replace(path string, was, content []byte) error {
	if slices.Equal(was, content) {
		return nil
	}
	kept := filepath.Join(r.kept, r.relative(path))
	if _, err := os.Stat(kept); errors.Is(err, fs.ErrNotExist) && len(was) > 0 {
		if err := files.Write(kept, was); err != nil {
			return err
		}
	}
	return files.Write(path, content)
}

// mendBit puts a flaw right if it is one flipped bit, and changes nothing else.
func (r *repair) mendBit(flaw Flaw) error {
	found, i, err := r.blockOf(flaw)
	if err != nil || i < 0 {
		return err
	}
	content, err := found[i].Read()
	if err != nil {
		return err
	}
	for piece := range found[i].Pieces(content) {
		if piece.Offset != flaw.offset || piece.Kind != blocks.Unreadable {
			continue
		}
		if mended, ok := found[i].Mend(piece); ok {
			whole := slices.Concat(content[:piece.Offset], mended.Raw, content[piece.Offset+len(piece.Raw):])
			return r.replace(found[i].Path, content, whole)
		}
	}
	return nil
}

// blockOf returns the blocks of a flaw's stream, and the index of the one that has it, or -1.
func (r *repair) blockOf(flaw Flaw) ([]blocks.Block, int, error) {
	found, err := r.stream(flaw.Stream).Blocks()
	hasFlaw := func(block blocks.Block) bool { return r.relative(block.Path) == flaw.File }
	return found, slices.IndexFunc(found, hasFlaw), err
}

// cutBack leaves of a replica's stream what comes before a flaw. Its peers have the rest, and if a power cut has
// harmed all of them at once, so do their Raft logs.
func (r *repair) cutBack(flaw Flaw) error {
	stream := r.stream(flaw.Stream)
	found, first, err := r.blockOf(flaw)
	if err != nil {
		return err
	}
	if _, sound := stream.Metadata(); !sound || first < 0 {
		return r.setAside(stream.Dir, r.kept)
	}
	later := stream.Derived()
	for _, block := range slices.Backward(found[first+1:]) {
		later = append(later, block.Path)
	}
	for _, path := range later {
		if err := r.setAside(path, r.kept); err != nil {
			return err
		}
	}
	content, err := found[first].Read()
	if err != nil {
		return err
	}
	return r.replace(found[first].Path, content, content[:flaw.offset])
}

// setAside moves a part of the store, if it is there, to the same place under another folder.
func (v vault) setAside(path, folder string) error {
	return files.SetAside(path, filepath.Join(folder, v.relative(path)))
}

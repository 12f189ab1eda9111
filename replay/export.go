package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/projections/words"
)

// BlobWriter takes the packs and proofs of an export.
type BlobWriter interface {
	PutBlobFrom(ctx context.Context, content *io.SectionReader) (events.Digest, error)
}

// ExportOptions says what an export carries beyond the log, its texts and the trees that the goal needs.
type ExportOptions struct {
	WithTrees bool
	ParentOf  ParentOf
	// Copy packs trees that have no pack. It passes over those that are not on this machine.
	Copy func(ctx context.Context, trees []LocalTree, to BlobWriter) (Copies, error)
	// Progress, if set, is told how many of the events have been written.
	Progress func(done, total int)
}

// LocalTree is a judged tree that stayed on its machine, with the runner that names its directory.
type LocalTree struct {
	Tree   events.Tree
	Runner *events.Runner
}

// Exported is the verification of the file that was written. Its warnings say what the file lacks.
type Exported struct {
	Report
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

// Export writes a goal to a file that only its owner can read, whole or not at all.
func Export(ctx context.Context, b *bus.Bus, head *store.Head, name string, options ExportOptions) (Exported, error) {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return Exported{}, fmt.Errorf("%s is not a regular file: give the name of a file to write", name)
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".loopx-export-*")
	if err != nil {
		return Exported{}, fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err)) // less the temporary name
	}
	defer os.Remove(file.Name())
	defer file.Close()

	x := exporter{ExportOptions: options, bus: b, head: head, writer: newWriter(file), forest: newForest()}
	if err := x.write(ctx); err != nil {
		return Exported{}, err
	}
	// A backup is worth only what can be read back from it.
	archive, err := NewArchive(file, x.written.count)
	if err != nil {
		return Exported{}, fmt.Errorf("%s: %w", name, err)
	}
	report, err := archive.Verify(ctx, Verification{ParentOf: options.ParentOf})
	if err != nil {
		return Exported{}, err
	}
	if err := file.Sync(); err != nil {
		return Exported{}, err
	}
	report.Warnings = x.warnings
	return Exported{report, name, x.written.count}, os.Rename(file.Name(), name)
}

type exporter struct {
	ExportOptions
	*writer
	forest
	bus      *bus.Bus
	head     *store.Head
	purged   map[events.Digest]bool
	judged   judgedTrees
	warnings []string

	// batch and texts are the run of events that is yet to be written, after the version done.
	batch batch
	texts []events.Digest
	done  uint64
}

func (x *exporter) write(ctx context.Context) (err error) {
	x.purged, err = purgedOn(ctx, x.bus, x.head.ID)
	if err != nil {
		return err
	}
	manifest := Manifest{formatName, formatVersion, x.head.ID, x.head.Version, x.head.Hash, x.WithTrees}
	if err := x.addManifest(manifest); err != nil {
		return err
	}
	strays := 0
	_, err = Walk(ctx, x.bus, x.head, Point{}, func(step Step) error {
		if len(step.Faults) > 0 && step.Faults[0].Kind == store.BrokenChain {
			strays++
		}
		return x.take(ctx, step)
	})
	if err != nil {
		return err
	}
	if strays > 0 {
		x.warnf("stray messages on the bus are no part of the chain, and were left out (%d): `%s` names them", strays,
			words.Command(x.head.ID, "audit verify"))
	}
	if err := x.flush(ctx); err != nil {
		return err
	}
	if err := x.addTrees(ctx); err != nil {
		return err
	}
	return x.finish()
}

func (x *exporter) warnf(format string, args ...any) {
	x.warnings = append(x.warnings, fmt.Sprintf(format, args...))
}

func (x *exporter) take(ctx context.Context, step Step) error {
	if !x.batch.fits(step.Messages) {
		if err := x.flush(ctx); err != nil {
			return err
		}
	}
	x.batch.add(step.Messages)
	for _, e := range step.Events {
		for _, blob := range x.sift(e) {
			x.texts = append(x.texts, blob.Digest)
		}
		if x.WithTrees && !x.head.Settings.Isolated {
			x.judged.note(e, step.Head.Goal, x.purged)
		}
	}
	return nil
}

// flush writes the run of events, and then its texts. One that is gone is left for verification to name.
func (x *exporter) flush(ctx context.Context) error {
	if err := x.addEvents(x.done+1, x.batch.messages); err != nil {
		return err
	}
	slices.Sort(x.texts)
	texts := slices.DeleteFunc(slices.Compact(x.texts), func(digest events.Digest) bool { return x.purged[digest] })
	for digests := range slices.Chunk(texts, parallelFetches) {
		if err := x.addTexts(ctx, digests); err != nil {
			return err
		}
	}
	x.done += uint64(len(x.batch.messages))
	x.batch = batch{}
	x.texts = nil
	if x.Progress != nil {
		x.Progress(int(x.done), int(x.head.Version))
	}
	return nil
}

// addTexts fetches the small texts all at once, and then streams the large ones in their turn.
func (x *exporter) addTexts(ctx context.Context, digests []events.Digest) error {
	texts := make([]text, len(digests))
	fetches, fetchCtx := errgroup.WithContext(ctx)
	for i, digest := range digests {
		fetches.Go(func() (err error) {
			texts[i], err = fetchText(fetchCtx, x.bus, digest)
			return err
		})
	}
	if err := fetches.Wait(); err != nil {
		return err
	}
	for i, text := range texts {
		var err error
		switch {
		case text.large:
			_, err = x.addFromBus(ctx, x.bus, blobsFolder, digests[i])
		case text.content != nil:
			err = x.add(blobsFolder+string(digests[i]), text.content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// text has no content if it is large, or gone.
type text struct {
	content []byte
	large   bool
}

func fetchText(ctx context.Context, b *bus.Bus, digest events.Digest) (found text, err error) {
	const maxSmall = 512 << 10
	err = b.ReadBlob(ctx, digest, func(content io.Reader, size int64) error {
		found = text{large: size > maxSmall}
		if found.large {
			return nil
		}
		found.content = make([]byte, size)
		_, err := io.ReadFull(content, found.content)
		return err
	})
	if gone(err) {
		return text{}, nil
	}
	return found, err
}

func (x *exporter) addTrees(ctx context.Context) (err error) {
	trees, rest := x.split(x.head.Goal)
	if x.head.Freed {
		x.warnf("the goal's trees were freed by `loopx gc`, so the export has none")
	}
	var copies Copies
	if x.WithTrees {
		copies, err = CopiesOn(ctx, x.bus, x.head.ID)
		if err != nil {
			return err
		}
		trees = slices.Concat(trees, rest, copies.blobs())
	}
	err = trail{}.follow(trees, func(pack Blob) ([]events.Digest, error) {
		if x.purged[pack.Digest] {
			return nil, nil
		}
		start, err := x.addFromBus(ctx, x.bus, treesFolder, pack.Digest)
		x.trees[pack.Digest] = start != nil
		return x.ParentOf(start), err
	})
	if err != nil {
		return err
	}
	return x.addCopies(ctx, copies)
}

// addCopies adds this machine's trees to the copies that came by import, and lists them all.
func (x *exporter) addCopies(ctx context.Context, copies Copies) error {
	if n := x.judged.withheld; n > 0 {
		x.warnf("judged trees that may hold a secret, which a turn wrote or which was purged, were left out (%d)", n)
	}
	have := copies.originals()
	wanted := slices.DeleteFunc(x.judged.trees, func(local LocalTree) bool { return have[local.Tree.ID] })
	if len(wanted) > 0 {
		made, err := x.Copy(ctx, wanted, x.writer)
		if err != nil {
			return err
		}
		copies = append(copies, made...)
		if len(made) < len(wanted) {
			x.warnf("%d of %d judged trees are not on this machine, or were freed by `loopx gc`", len(wanted)-len(made),
				len(wanted))
		}
	}
	var packs []events.Tree
	var proven Copies
	for _, one := range copies {
		if one.Proof == "" {
			packs = append(packs, one.Tree)
		} else {
			proven = append(proven, one)
		}
	}
	if err := addList(x.writer, packsEntry, packs); err != nil {
		return err
	}
	return addList(x.writer, copiesEntry, proven)
}

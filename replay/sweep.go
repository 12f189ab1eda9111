package replay

import (
	"context"
	"io"
	"maps"
	"slices"

	"loopx/aggregates/store"
	"loopx/events"
)

// Sweeper finds and frees the packs on a bus that only freed goals need.
type Sweeper struct {
	store    *store.Store
	parentOf ParentOf
	// packs holds those that have been read whole.
	packs map[events.Digest]storedPack
}

type storedPack struct {
	size    int64
	parents []events.Digest
}

// NewSweeper returns the sweeper of a store's bus.
func NewSweeper(s *store.Store, parentOf ParentOf) *Sweeper {
	return &Sweeper{store: s, parentOf: parentOf, packs: map[events.Digest]storedPack{}}
}

// Unneeded is packs that no goal needs.
type Unneeded struct {
	Bytes int64
	// named holds those that a log names. The rest can be found only through them.
	named, rest []events.Digest
}

// Empty reports whether there is nothing to free.
func (u Unneeded) Empty() bool { return len(u.named)+len(u.rest) == 0 }

// Find returns what nobody would need if these goals were freed, beside those that are.
func (s *Sweeper) Find(ctx context.Context, toFree []string) (Unneeded, error) {
	freed, others, err := s.goals(ctx, toFree)
	if err != nil || len(freed) == 0 {
		return Unneeded{}, err
	}
	stored, err := s.store.Bus.StoredBlobs(ctx)
	if err != nil {
		return Unneeded{}, err
	}
	named, spare, err := s.packsOf(ctx, freed, stored)
	if err != nil || len(spare) == 0 {
		return Unneeded{}, err
	}
	_, needed, err := s.packsOf(ctx, others, stored)
	if err != nil {
		return Unneeded{}, err
	}
	var found Unneeded
	for digest := range spare {
		if needed[digest] {
			continue
		}
		found.Bytes += s.packs[digest].size
		if _, isNamed := named[digest]; isNamed {
			found.named = append(found.named, digest)
		} else {
			found.rest = append(found.rest, digest)
		}
	}
	return found, nil
}

// Sweep frees what only freed goals need. It belongs inside bus.OwnBlobs, and a repeat finishes one that was cut short.
func (s *Sweeper) Sweep(ctx context.Context) (Unneeded, error) {
	// worthABlock is the least that pays for writing a block of padding.
	const worthABlock = 1 << 20
	b := s.store.Bus
	found, err := s.Find(ctx, nil)
	if err != nil {
		return found, err
	}
	if found.Bytes >= worthABlock {
		if err := b.CloseBlock(ctx); err != nil {
			return found, err
		}
	}
	if err := b.FreeBlobs(ctx, found.rest); err != nil {
		return found, err
	}
	return found, b.FreeBlobs(ctx, found.named)
}

// goals parts all goals, half imported ones too, into the freed and the others.
func (s *Sweeper) goals(ctx context.Context, toFree []string) (freed, others []*store.Head, err error) {
	ids, err := s.store.Bus.Goals(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return !events.ValidID(id) }) {
		head, err := s.store.Peek(ctx, id, 0)
		switch {
		case err != nil:
			return nil, nil, err
		case head.Freed || slices.Contains(toFree, id):
			freed = append(freed, head)
		case head.Exists():
			others = append(others, head)
		}
	}
	return freed, others, nil
}

// packsOf returns the packs that the goals name, and those of them that are stored, with all that they lean on.
func (s *Sweeper) packsOf(
	ctx context.Context, heads []*store.Head, stored map[events.Digest]bool,
) (named map[events.Digest]Blob, all trail, err error) {
	trees := newForest()
	for _, head := range heads {
		if err := s.noteTrees(ctx, head, trees); err != nil {
			return nil, nil, err
		}
	}
	all = trail{}
	err = all.follow(slices.Collect(maps.Values(trees.named)), func(pack Blob) ([]events.Digest, error) {
		if !stored[pack.Digest] {
			return nil, nil
		}
		return s.parents(ctx, pack.Digest)
	})
	maps.DeleteFunc(all, func(digest events.Digest, _ bool) bool { return !stored[digest] })
	return trees.named, all, err
}

func (s *Sweeper) noteTrees(ctx context.Context, head *store.Head, trees forest) error {
	if !head.Settings.Isolated {
		copies, err := CopiesOn(ctx, s.store.Bus, head.ID)
		for _, blob := range copies.blobs() {
			trees.named[blob.Digest] = blob
		}
		return err
	}
	_, err := Walk(ctx, s.store.Bus, head, Point{}, func(step Step) error {
		for _, e := range step.Events {
			trees.sift(e)
		}
		return nil
	})
	return err
}

// parents reads all of a pack, since only its digest says that its first line is true.
func (s *Sweeper) parents(ctx context.Context, digest events.Digest) ([]events.Digest, error) {
	pack, known := s.packs[digest]
	if known {
		return pack.parents, nil
	}
	err := s.store.Bus.ReadBlob(ctx, digest, func(content io.Reader, size int64) error {
		start, err := startOf(content)
		pack = storedPack{size, s.parentOf(start)}
		return err
	})
	if gone(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s.packs[digest] = pack
	return pack.parents, nil
}

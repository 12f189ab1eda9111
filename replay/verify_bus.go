package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// recentBlobs is how many digests are remembered, so that an output which every turn repeats is read seldom.
const recentBlobs = 4096

// Verify checks a goal on the bus from its first event: the chain, the rules and the blobs.
// An error means that it could not be checked.
func Verify(ctx context.Context, b *bus.Bus, goalID string, options Verification) (Report, error) {
	v := newVerifier(goalID, options)
	err := v.readBus(ctx, b)
	switch {
	case err != nil:
		return Report{}, err
	case v.head.Importing:
		return Report{}, aggregates.ImportUnended(goalID)
	case !v.head.Exists() && v.report.Sound():
		return Report{}, aggregates.NoGoal(goalID)
	}
	copies, err := CopiesOn(ctx, b, goalID)
	if err != nil {
		return Report{}, err
	}
	err = v.checkTrees(copies, true, func(digest events.Digest) ([]byte, error) { return startOn(ctx, b, digest) })
	if err != nil {
		return Report{}, err
	}
	for _, purge := range v.report.Purged {
		if err := b.CheckBlob(ctx, purge.Digest); err == nil {
			const warning = "blob %s was purged but is stored: `loopx audit purge %[1]s` erases it"
			v.report.Warnings = append(v.report.Warnings, fmt.Sprintf(warning, purge.Digest.Short()))
		}
	}
	return v.conclude(), nil
}

// readBus folds the log while the texts that it names are fetched.
func (v *verifier) readBus(ctx context.Context, b *bus.Bus) error {
	wanted := make(chan Blob, 16*parallelFetches)
	fetches, fetchCtx := errgroup.WithContext(ctx)
	for range parallelFetches {
		fetches.Go(func() error {
			for blob := range wanted {
				if err := b.CheckBlob(fetchCtx, blob.Digest); gone(err) {
					v.miss(blob, errors.Is(err, bus.ErrBlobDamaged))
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	recent := map[events.Digest]bool{}
	look := func(blob Blob) {
		if recent[blob.Digest] {
			return
		}
		if len(recent) == recentBlobs {
			clear(recent)
		}
		recent[blob.Digest] = true
		select {
		case wanted <- blob:
		case <-fetchCtx.Done():
		}
	}
	_, err := v.head.Fold(b.Read(ctx, v.head.ID, 0), store.ToEnd, func(step Step) error {
		v.take(step, look)
		return fetchCtx.Err()
	})
	close(wanted)
	failedFetch := fetches.Wait()
	return cmp.Or(failedFetch, err)
}

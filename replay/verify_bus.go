package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
)

// recentBlobs is how many digests are remembered, so that an output which every turn repeats is read seldom.
const recentBlobs = 4096

// Verify checks a goal on the bus from its first event: the chain, the rules and the blobs.
// An error means that it could not be checked.
func Verify(ctx context.Context, b *bus.Bus, goalID string, options Verification) (Report, error) {
	v := newVerifier(goalID, options)
	importing, err := v.readBus(ctx, b)
	switch {
	case err != nil:
		return Report{}, err
	case importing:
		return Report{}, unfinishedImport(goalID)
	case !v.goal.Exists() && v.report.Sound():
		return Report{}, aggregates.NoGoal(goalID)
	}
	copies, err := CopiesOn(ctx, b, goalID)
	if err == nil {
		err = v.checkTrees(copies, true, func(digest events.Digest) ([]byte, error) { return b.Blob(ctx, digest) })
	}
	if err != nil {
		return Report{}, err
	}
	for _, purge := range v.report.Purged {
		if _, err := b.Blob(ctx, purge.Digest); err == nil {
			v.report.Warnings = append(v.report.Warnings, fmt.Sprintf("blob %s was purged but is stored: `loopx audit purge %[1]s` erases it", purge.Digest.Short()))
		}
	}
	return v.conclude(), nil
}

func unfinishedImport(goalID string) error {
	return fmt.Errorf("%w: the import of %s has not finished: if it was interrupted, run `loopx audit import` again", aggregates.ErrNoGoal, goalID)
}

// readBus folds the log while the texts that it names are fetched.
func (v *verifier) readBus(ctx context.Context, b *bus.Bus) (importing bool, err error) {
	wanted := make(chan Blob, 16*parallelFetches)
	fetches, fetchCtx := errgroup.WithContext(ctx)
	for range parallelFetches {
		fetches.Go(func() error {
			for blob := range wanted {
				if _, err := b.Blob(fetchCtx, blob.Digest); gone(err) {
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
	err = v.advance(b.Read(ctx, v.goal.ID, 0), Point{}, func(step Step) error {
		if n := len(step.Messages); n > 0 {
			importing = step.Messages[n-1].Staged
		}
		v.take(step, look)
		return fetchCtx.Err()
	})
	close(wanted)
	return importing, cmp.Or(fetches.Wait(), err)
}

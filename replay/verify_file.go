package replay

import (
	"context"
	"errors"
	"io"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

var errStray = errors.New("the chain is broken")

// Verify checks an export as the function of that name checks a bus, and needs none.
// It stops at the first break in the chain, since nothing after that can be trusted.
func (a *Archive) Verify(ctx context.Context, options Verification) (Report, error) {
	v := newVerifier(a.GoalID, options)
	buffer := make([]byte, 64<<10)
	log := a.log(ctx, func(entry blobEntry) error {
		content := newTally()
		if _, err := io.CopyBuffer(content, entry, buffer); err != nil {
			return damaged("blob %s cannot be read (%v)", entry.digest.Short(), err)
		}
		if content.digest() == entry.digest {
			delete(v.unseen, entry.digest)
			return nil
		}
		if blob, named := v.unseen[entry.digest]; named {
			return damaged("the %s of event %d, blob %s, does not match its digest", blob.Kind, blob.Version,
				entry.digest.Short())
		}
		return damaged("blob %s does not match its digest", entry.digest.Short())
	})
	_, err := v.head.Fold(v.inBatches(log), store.ToEnd, func(step Step) error {
		v.take(step, func(blob Blob) { v.miss(blob, false) })
		if len(step.Faults) > 0 && step.Faults[0].Kind == store.BrokenChain {
			return errStray
		}
		return nil
	})
	if v.head.Version == a.Version && v.head.Hash != a.Head {
		v.faultf(store.BrokenChain, a.Version,
			"event %d, the last, does not have the hash that the export was written with", a.Version)
	}
	switch {
	case errors.Is(err, errDamaged):
		v.faultf(DamagedFile, 0, "%v", err)
		return v.summary(), nil
	case errors.Is(err, errStray):
		return v.summary(), nil
	case err != nil:
		return Report{}, err
	case v.head.Version != a.Version || !v.head.Exists():
		v.faultf(store.BrokenChain, min(v.head.Version, a.Version)+1,
			"the export was written with %d events, and holds %d", a.Version, v.head.Version)
	}
	if err := v.checkTrees(a.Copies, a.WithTrees, a.startOf); err != nil {
		return Report{}, err
	}
	return v.conclude(), nil
}

func (a *Archive) startOf(digest events.Digest) ([]byte, error) {
	pack, err := a.find(digest)
	if err != nil {
		return nil, err
	}
	return startOf(pack)
}

// inBatches ends a log at a decision that is too long for any bus, before it is gathered in memory.
func (v *verifier) inBatches(log store.Log) store.Log {
	return func(yield func(bus.Message, error) bool) {
		for message, err := range log {
			if message.Sequence > v.head.Sequence+bus.MaxBatch {
				err = damaged("the decision that begins with event %d has more than %d events", v.head.Sequence+1,
					bus.MaxBatch)
			}
			if !yield(message, err) {
				return
			}
		}
	}
}

package replay

import (
	"context"
	"errors"
	"io"

	"loopx/bus"
	"loopx/events"
)

// Verify checks an export as the function of that name checks a bus, and needs none.
// It stops at the first break in the chain, since nothing after that can be trusted.
func (a *Archive) Verify(ctx context.Context, options Verification) (Report, error) {
	v, buffer := newVerifier(a.GoalID, options), make([]byte, 64<<10)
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
			return damaged("the %s of event %d, blob %s, does not match its digest", blob.Kind, blob.Version, entry.digest.Short())
		}
		return damaged("blob %s does not match its digest", entry.digest.Short())
	})
	err := v.advance(v.inBatches(log), Point{}, func(step Step) error {
		v.take(step, func(blob Blob) { v.miss(blob, false) })
		if len(step.Faults) > 0 && step.Faults[0].Kind == BrokenChain {
			return errEnough
		}
		return nil
	})
	if v.goal.Version == a.Version && v.hash != a.Head {
		v.fault(faultf(BrokenChain, a.Version, "event %d, the last, does not have the hash that the export was written with", a.Version))
	}
	switch {
	case errors.Is(err, errDamaged):
		v.fault(Fault{Kind: DamagedFile, Message: err.Error()})
		return v.summary(), nil
	case errors.Is(err, errEnough):
		return v.summary(), nil
	case err != nil:
		return Report{}, err
	case v.goal.Version != a.Version || !v.goal.Exists():
		v.fault(faultf(BrokenChain, min(v.goal.Version, a.Version)+1, "the export was written with %d events, and holds %d", a.Version, v.goal.Version))
	}
	if err := v.checkTrees(a.Copies, a.WithTrees, func(digest events.Digest) ([]byte, error) { return a.read(digest, packStart) }); err != nil {
		return Report{}, err
	}
	return v.conclude(), nil
}

// inBatches ends a log at a decision that is too long for any bus, before it is gathered in memory.
func (v *verifier) inBatches(log Log) Log {
	return func(yield func(bus.Message, error) bool) {
		for message, err := range log {
			if message.Sequence > v.sequence+bus.MaxBatch {
				err = damaged("the decision that begins with event %d has more than %d events", v.sequence+1, bus.MaxBatch)
			}
			if !yield(message, err) {
				return
			}
		}
	}
}

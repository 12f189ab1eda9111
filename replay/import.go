package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// ImportOptions says how to import.
type ImportOptions struct {
	Verification
	Actor string
	// KeepFaults lets in a log whose chain is whole, although it breaks rules or has lost blobs.
	KeepFaults bool
	// Progress, if set, is told how many of the events are on the bus.
	Progress func(done, total int)
}

// Imported is the verification of an export, and what its import did.
type Imported struct {
	Report
	// Added counts the events that the bus did not have.
	Added uint64 `json:"added"`
	// Changed is false if the bus already had the goal, with all that the file holds.
	Changed bool `json:"changed"`
}

var errChanged = errors.New("the file changed while it was being imported")

// importTries bounds how often an import starts over because another writer came between.
const importTries = 20

// Import verifies an export and restores it. No reader sees the goal until all of it is there,
// and an import that was interrupted goes on where it stopped.
func Import(ctx context.Context, s *store.Store, a *Archive, options ImportOptions) (Imported, error) {
	report, err := a.Verify(ctx, options.Verification)
	if err != nil {
		return Imported{}, err
	}
	if err := options.refusal(report); err != nil {
		return Imported{}, err
	}
	m := importer{ImportOptions: options, store: s, archive: a, result: Imported{Report: report}}
	err = s.Bus.KeepBlobs(ctx, func() (err error) {
		for range importTries {
			err = m.restore(ctx)
			if !errors.Is(err, bus.ErrConflict) && !errors.Is(err, bus.ErrUncertain) {
				break
			}
		}
		return err
	})
	return m.result, err
}

func (o ImportOptions) refusal(report Report) error {
	switch {
	case report.Sound() || o.KeepFaults && !report.unreadable:
		return nil
	case report.unreadable:
		return fmt.Errorf("nothing was imported, because the export does not verify: %s", report.Faults[0].Message)
	default:
		return fmt.Errorf("nothing was imported, because the goal does not verify: %s "+
			"(--keep-faults restores it as it is)", report.Faults[0].Message)
	}
}

type importer struct {
	ImportOptions
	store   *store.Store
	archive *Archive
	result  Imported
}

func (m *importer) restore(ctx context.Context) error {
	a := m.archive
	head, err := m.store.Peek(ctx, a.GoalID, 0)
	if err != nil {
		return err
	}
	if err := m.checkSameLog(ctx, head); err != nil {
		return err
	}
	if err := m.putBlobs(ctx); err != nil {
		return err
	}
	copies, err := m.putCopies(ctx)
	if err != nil {
		return err
	}
	if head.Version >= a.Version && !head.Importing && copies == "" {
		return nil
	}
	if err := m.stage(ctx, head); err != nil {
		return err
	}
	change, err := m.store.Decide(ctx, a.GoalID, m.Actor, func(d *aggregates.Draft) error {
		if d.Goal.Version > max(a.Version, head.Version) {
			return bus.ErrConflict // another import of the goal went further, or has finished
		}
		if d.Goal.Version < a.Version {
			return bus.ErrUncertain // this state is stale, so the store reads the log and asks again
		}
		return d.Decide(aggregates.FinishImport{Copies: copies})
	})
	m.result.Changed = len(change.Events) > 0
	return err
}

// checkSameLog refuses a goal on the bus unless its log and the export's are one, as far as the shorter goes.
func (m *importer) checkSameLog(ctx context.Context, head *store.Head) error {
	a := m.archive
	shared, err := sharedEvents(LogOf(ctx, m.store.Bus, head), a.Log(ctx), a.GoalID)
	const elsewhere = "nothing was changed: import the file to another bus, such as a new LOOPX_HOME"
	switch {
	case err != nil:
		return err
	case shared == head.Version || shared == a.Version && !head.Importing:
		return nil
	case head.Importing:
		return fmt.Errorf("the import of another export of goal %s has not finished here: "+
			"run it again with that file first", a.GoalID)
	case shared == 0:
		return fmt.Errorf("this bus has a different goal called %s; "+
			"an id is part of every event's hash and cannot be changed, so %s", a.GoalID, elsewhere)
	default:
		return fmt.Errorf("goal %s has gone two ways since version %d: "+
			"here to version %d (an import is an event too), and in the file to %d; "+
			"a log is never rewritten, so %s", a.GoalID, shared, head.Version, a.Version, elsewhere)
	}
}

// sharedEvents returns how many events the bus's log has in common with the file's, which has no strays.
func sharedEvents(onBus, inFile store.Log, goalID string) (shared uint64, err error) {
	next, stop := iter.Pull2(inFile)
	defer stop()
	_, err = store.Start(goalID).Fold(onBus, store.ToEnd, func(step Step) error {
		for _, ours := range step.Messages {
			theirs, err, _ := next()
			if err != nil {
				return err
			}
			if !slices.Equal(ours.Body, theirs.Body) {
				return store.ErrStop
			}
			shared++
		}
		return nil
	})
	return shared, err
}

// putBlobs stores the file's blobs, less those that the goal has purged here.
func (m *importer) putBlobs(ctx context.Context) error {
	// Writes that wait together share one trip to the disk.
	const parallelPuts, bytesInFlight = 512, 16 << 20
	b := m.store.Bus
	purged, err := purgedOn(ctx, b, m.archive.GoalID)
	if err != nil {
		return err
	}
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(parallelPuts)
	room := semaphore.NewWeighted(bytesInFlight)
	err = m.archive.eachBlob(ctx, func(entry blobEntry) error {
		if purged[entry.digest] {
			return nil
		}
		weight := min(entry.size, bytesInFlight/2) // the bus holds only a part of a large blob at a time
		if err := room.Acquire(ctx, weight); err != nil {
			return err
		}
		puts.Go(func() error {
			defer room.Release(weight)
			return m.putBlob(ctx, entry)
		})
		return nil
	})
	failedPut := puts.Wait()
	return cmp.Or(failedPut, err)
}

func (m *importer) putBlob(ctx context.Context, entry blobEntry) error {
	if err := m.store.Bus.CheckBlob(ctx, entry.digest); !gone(err) {
		return err
	}
	digest, err := m.store.Bus.PutBlobFrom(ctx, io.NewSectionReader(m.archive.file, entry.offset, entry.size))
	if err == nil && digest != entry.digest {
		return errChanged
	}
	return err
}

// putCopies stores the list of the file's copies, and returns "" if the bus knows them all.
func (m *importer) putCopies(ctx context.Context) (events.Digest, error) {
	known, err := CopiesOn(ctx, m.store.Bus, m.archive.GoalID)
	have := known.originals()
	if err != nil || !slices.ContainsFunc(m.archive.Copies, func(one Copy) bool { return !have[one.Of] }) {
		return "", err
	}
	list, err := json.Marshal(m.archive.Copies)
	if err != nil {
		return "", err
	}
	return m.store.Bus.PutBlob(ctx, list)
}

// stage appends the events that follow head, byte for byte, in batches of whole decisions.
func (m *importer) stage(ctx context.Context, head *store.Head) error {
	a := m.archive
	guard, done := head.Guard, head.Version
	var next batch
	flush := func() (err error) {
		if len(next.messages) == 0 {
			return nil
		}
		for i := range next.messages {
			next.messages[i].Staged = true
		}
		guard, err = m.store.Bus.Append(ctx, a.GoalID, guard, next.messages)
		if err != nil {
			return err
		}
		added := uint64(len(next.messages))
		m.result.Added += added
		done += added
		next = batch{}
		if m.Progress != nil {
			m.Progress(int(done), int(a.Version))
		}
		return nil
	}
	end, err := store.Start(a.GoalID).Fold(a.Log(ctx), store.ToEnd, func(step Step) error {
		if step.Head.Version <= head.Version {
			return nil
		}
		if !next.fits(step.Messages) {
			if err := flush(); err != nil {
				return err
			}
		}
		next.add(step.Messages)
		return nil
	})
	if err != nil {
		return err
	}
	if end.Hash != a.Head {
		return errChanged
	}
	return flush()
}

package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"loopx/bus/internal/seen"
)

// SalvageExternal is SalvageHome for a server whose files are out of reach. It mends nothing. It finds what the
// log lacks, has that settled, and gives the log a new id, by which every other machine knows to accept it.
func SalvageExternal(ctx context.Context, options Options, settle Settler) (Loss, error) {
	file := seenFile(options)
	record := file.Read()
	// On a cluster this lets the good replicas prevail first.
	strict, damage := Connect(ctx, options)
	if damage == nil {
		defer strict.Close()
		if err := strict.checkReadable(ctx); err != nil {
			return Loss{}, err
		}
		record = file.Read()
	} else if !errors.Is(damage, ErrDamaged) {
		return Loss{}, damage
	}

	options.Salvaging = true
	options.Home = ""
	b, err := Connect(ctx, options)
	if err != nil {
		return Loss{}, err
	}
	defer b.Close()
	if err := b.require("salvage the log"); err != nil {
		return Loss{}, err
	}
	loss, err := b.lossSince(ctx, record)
	if err != nil || len(loss.Flaws) == 0 {
		return loss, err
	}
	successor := b.witness.log.successor()
	if len(loss.Unseen) > 0 {
		successor = logID(record.Log).successor() // The log that is there may have been made anew.
	}
	b.witness.log = successor
	if err := settle(ctx, b, loss); err != nil {
		return loss, err
	}
	return loss, b.rename(ctx, successor)
}

// checkReadable fails if the server counts a message that it cannot read. Nothing sent over the bus can drop one.
func (b *Bus) checkReadable(ctx context.Context) error {
	for _, err := range b.Scan(ctx, Filter{}, 0) {
		if errors.Is(err, ErrDamaged) {
			return errors.New("the server's files hold a message that it cannot read, which only they can be rid of. " +
				"If `loopx serve --config` runs it, stop it and give salvage that --config. Otherwise move each goal " +
				"that `loopx audit export --goal-id` can read to a new bus, with `loopx audit import`")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lossSince compares the log with a record. Other machines write to it too, so none of its losses is witnessed.
func (b *Bus) lossSince(ctx context.Context, record seen.Record) (Loss, error) {
	loss := noLoss()
	log, err := call(ctx, b, b.findLog)
	if err != nil {
		return loss, err
	}
	info := log.CachedInfo()
	if count := missing(info); count > 0 {
		loss.Flaws = append(loss.Flaws, Flaw{Stream: LogStream, What: fmt.Sprintf("it lacks %d of its messages", count)})
		loss.Events = append(loss.Events, Span{1, info.State.LastSeq})
	}
	if idOf(info).succeeds(logID(record.Log)) {
		record = seen.Record{}
	}
	for goalID, entry := range record.Entries {
		if entry.Digest == "" || goalID == placeholder.GoalID {
			continue
		}
		msg, err := b.getSeen(ctx, LogStream, query{From: entry.Number})
		if err != nil {
			return loss, err
		}
		if fingerprint(msg.Data) != entry.Digest {
			loss.Unseen[goalID] = true
		}
	}
	if len(loss.Unseen) > 0 {
		loss.Flaws = append(loss.Flaws, Flaw{Stream: LogStream, What: "it lacks events that this machine has seen"})
		loss.Events = []Span{{1, max(latestEvent(record).Number, info.State.LastSeq+1)}}
	}
	goals, err := b.goalsWith(ctx, Filter{})
	goals = slices.DeleteFunc(goals, func(goalID string) bool { return goalID == placeholder.GoalID })
	loss.Goals = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(goals, maps.Keys(loss.Unseen)))))
	return loss, err
}

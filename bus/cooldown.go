package bus

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"loopx/events"
)

// coolDownFreshness is how old an answer of CoolingUntil may be.
const coolDownFreshness = 250 * time.Millisecond

// coolDowns remembers, by provider, what the bus last said.
type coolDowns struct {
	known sync.Map // of coolDown
	reads singleflight.Group
}

type coolDown struct {
	until, asked time.Time
	revision     uint64
}

// coolDownName lets a provider have any name.
func coolDownName(provider string) string { return string(events.DigestOf([]byte(provider))) }

// CoolDown asks all workers to leave a provider alone until then. It never shortens a cool-down.
func (b *Bus) CoolDown(ctx context.Context, provider string, until time.Time) error {
	value, err := until.MarshalText()
	if err != nil {
		return err
	}
	for attempt, began := 0, time.Now(); ; attempt++ {
		current, err := b.readCoolDown(ctx, provider)
		if err != nil || !until.After(current.until) {
			return err
		}
		_, err = b.PutRecord(ctx, coolDownBucket, coolDownName(provider), value, current.revision)
		if err == nil {
			b.coolDowns.known.Store(provider, coolDown{until: until, asked: time.Now()})
		}
		if !errors.Is(err, ErrConflict) && !errors.Is(err, ErrUncertain) || time.Since(began) > patience {
			return err
		}
		if err := Sleep(ctx, backOff(attempt)); err != nil {
			return err
		}
	}
}

// CoolingUntil returns when the provider's cool-down ends or ended, or the zero time if it never had one.
func (b *Bus) CoolingUntil(ctx context.Context, provider string) (time.Time, error) {
	if known, ok := b.coolDowns.known.Load(provider); ok && time.Since(known.(coolDown).asked) < coolDownFreshness {
		return known.(coolDown).until, nil
	}
	select {
	case read := <-b.coolDowns.reads.DoChan(provider, func() (any, error) { return b.readCoolDown(b.link.life, provider) }):
		return read.Val.(coolDown).until, read.Err
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
}

func (b *Bus) readCoolDown(ctx context.Context, provider string) (coolDown, error) {
	current := coolDown{asked: time.Now()}
	record, err := b.Record(ctx, coolDownBucket, coolDownName(provider))
	if err != nil && !errors.Is(err, ErrNoRecord) {
		return current, err
	}
	// An absent or unreadable record is no cool-down, and the next one replaces it.
	_ = current.until.UnmarshalText(record.Value)
	current.revision = record.Revision
	b.coolDowns.known.Store(provider, current)
	return current, nil
}

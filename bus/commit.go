package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// groupBytes bounds what writes may share a batch.
	groupBytes = 4 << 20
	// plainLimit is how many lone messages cost less published one by one than as a batch.
	plainLimit = 4
	// For crowdLife after a large batch, the next waits until no write has come for gatherQuiet, or for maxGather.
	crowdLife   = 250 * time.Millisecond
	gatherQuiet = 300 * time.Microsecond
	maxGather   = 5 * time.Millisecond
	// headsLife bounds how long a committer remembers what it wrote.
	headsLife = time.Second
)

// A write is a run of messages to be stored together.
type write struct {
	msgs  []*nats.Msg
	guard string // the subject pattern whose last sequence must be after; empty for none
	after uint64

	ctx  context.Context
	done chan struct{}
	last uint64
	err  error
}

func (w *write) finish(last uint64, err error) {
	w.last = last
	w.err = err
	close(w.done)
}

func (w *write) size() (bytes int) {
	for _, msg := range w.msgs {
		bytes += len(msg.Data)
	}
	return bytes
}

// A committer writes to one stream. An atomic batch costs about the same whatever its size,
// so the writes that arrive during one batch share the next.
type committer struct {
	bus *Bus

	mu      sync.Mutex
	waiting []*write
	running bool

	// heads holds the last sequence lately written under each guard. It refuses a stale write before
	// that can fail a shared batch. Only the goroutine in run touches it.
	heads      map[string]uint64
	headsSince time.Time
	// crowded is when it last stored a large batch.
	crowded time.Time
}

func (c *committer) commit(ctx context.Context, w *write) (uint64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	w.ctx = ctx
	w.done = make(chan struct{})
	c.mu.Lock()
	c.waiting = append(c.waiting, w)
	if !c.running {
		c.running = true
		go c.run()
	}
	c.mu.Unlock()
	select {
	case <-w.done:
		return w.last, w.err
	case <-ctx.Done():
		return 0, fmt.Errorf("%w: %w", ErrUncertain, ctx.Err())
	}
}

func (c *committer) run() {
	for {
		if time.Since(c.crowded) < crowdLife {
			c.gather()
		}
		group := c.nextGroup()
		if len(group) == 0 {
			return
		}
		c.store(group)
		for _, w := range group {
			if w.guard != "" && w.last > 0 {
				c.heads[w.guard] = w.last
			}
		}
		if len(group) > plainLimit {
			c.crowded = time.Now()
		}
	}
}

// gather waits for as long as writes keep coming. The server makes and deletes a store for each batch,
// and the roles' batches take turns there, so under load a few large ones are faster than many small.
func (c *committer) gather() {
	for began, before := time.Now(), -1; time.Since(began) < maxGather; time.Sleep(gatherQuiet) {
		c.mu.Lock()
		waiting := len(c.waiting)
		c.mu.Unlock()
		if waiting == before {
			return
		}
		before = waiting
	}
}

// nextGroup takes the writes for one batch. A guard cannot see the earlier messages of its own batch,
// so a batch holds at most one write for each guard.
func (c *committer) nextGroup() (group []*write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.headsSince) > headsLife {
		c.heads = map[string]uint64{}
		c.headsSince = time.Now()
	}
	guards := map[string]bool{}
	var count, bytes int
	c.waiting = slices.DeleteFunc(c.waiting, func(w *write) bool {
		switch {
		case w.ctx.Err() != nil:
			w.finish(0, w.ctx.Err())
		case w.after < c.heads[w.guard]:
			w.finish(0, ErrConflict)
		case guards[w.guard], count > 0 && (count+len(w.msgs) > MaxBatch || bytes+w.size() > groupBytes):
			return false
		default:
			group = append(group, w)
			guards[w.guard] = w.guard != ""
			count += len(w.msgs)
			bytes += w.size()
		}
		return true
	})
	c.running = len(group) > 0
	return group
}

// store finishes every write of the group.
func (c *committer) store(group []*write) {
	var msgs []*nats.Msg
	for _, w := range group {
		msgs = append(msgs, w.msgs...)
	}
	if len(group) > 1 && len(group) == len(msgs) && len(group) <= plainLimit {
		c.storeApart(group, 1)
		return
	}
	last, err := c.bus.publish(c.bus.link.life, msgs)
	switch {
	case err == nil:
		sequence := last - uint64(len(msgs))
		for _, w := range group {
			sequence += uint64(len(w.msgs))
			w.finish(sequence, nil)
		}
	case errors.Is(err, ErrConflict) && len(group) > 1:
		c.storeUnrefused(group)
	default:
		for _, w := range group {
			w.finish(0, err)
		}
	}
}

func (c *committer) storeApart(group []*write, size int) {
	var parts sync.WaitGroup
	for part := range slices.Chunk(group, size) {
		parts.Go(func() { c.store(part) })
	}
	parts.Wait()
}

// storeUnrefused mends a batch that a guard failed. The server does not say which, but reads
// of the heads do, and cost no disk write.
func (c *committer) storeUnrefused(group []*write) {
	stale := make([]bool, len(group))
	var reads sync.WaitGroup
	for i, w := range group {
		reads.Go(func() {
			head, err := c.bus.head(w.ctx, w.guard)
			stale[i] = err == nil && head != w.after
		})
	}
	reads.Wait()
	var rest []*write
	for i, w := range group {
		if stale[i] {
			w.finish(0, ErrConflict)
		} else {
			rest = append(rest, w)
		}
	}
	if len(rest) == len(group) {
		// The rival write is still in flight, so no read shows it.
		c.storeApart(group, (len(group)+1)/2)
	} else if len(rest) > 0 {
		c.store(rest)
	}
}

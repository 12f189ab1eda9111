package bus

import (
	"context"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"loopx/bus/internal/home"
	"loopx/bus/internal/seen"
)

const (
	// A running server's store is surveyed again after scrubShare times as long as that took, or scrubPause.
	scrubShare = 1000
	scrubPause = 5 * time.Second
)

// check fails if a store is damaged, or half recovered. With flaws, it returns the survey that has them too.
func (v vault) check(ctx context.Context) (*survey, error) {
	if err := v.checkRecovered(); err != nil {
		return nil, err
	}
	found, err := v.survey(ctx)
	if err != nil {
		return nil, err
	}
	return found, found.damage()
}

// admit checks a store before a server is started on it.
func (v vault) admit(ctx context.Context) (*survey, error) {
	found, err := v.check(ctx)
	if err != nil {
		return found, err
	}
	return found, found.dropUnmade()
}

// CheckStore reads every record of the embedded bus's store now. An external server's files are out of reach.
func (b *Bus) CheckStore(ctx context.Context) error {
	if b.embedded == nil {
		return nil
	}
	_, err := checkHome(ctx, b.embedded.home)
	return err
}

// checkHome ends the home's server if its store is damaged, so that nothing more is answered from it.
func checkHome(ctx context.Context, h home.Home) (*survey, error) {
	found, err := homeVault(h).check(ctx)
	if found != nil && err != nil {
		_, _ = h.Stop(ctx) // Otherwise it finds the damage by itself.
	}
	return found, err
}

// dropUnmade clears the way for streams that have yet to be made. A killed server may have left half of one.
func (s *survey) dropUnmade() error {
	for _, stream := range s.unmade {
		if err := os.RemoveAll(stream.Dir); err != nil {
			return err
		}
	}
	return nil
}

// scrub watches the store of a running server, and sends the error that must end it.
func (v vault) scrub(ctx context.Context, n *node) (spoilt <-chan error, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	look := func() error {
		found, err := v.survey(ctx)
		if err != nil {
			return nil //nolint:nilerr // A read that failed is no damage, and the next may work.
		}
		return found.damage()
	}
	beforeCut := func() {
		// Nothing short of this stops the server in time, since it holds the file's lock while it says so.
		if err := look(); err != nil {
			n.log.out.Print("error: ", err)
			os.Exit(1)
		}
	}
	n.log.beforeCut.Store(&beforeCut)
	damage := make(chan error, 1)
	go func() {
		defer close(damage)
		for pause := scrubPause; Sleep(ctx, pause) == nil; {
			began := time.Now()
			v.noteDeleted(n)
			if err := look(); err != nil {
				damage <- err
				return
			}
			pause = max(scrubPause, scrubShare*time.Since(began))
		}
	}()
	return damage, cancel
}

// noteDeleted takes the server's word for how many messages were taken out of the blobs, in case a client has not told.
func (v vault) noteDeleted(n *node) {
	if v.seen == "" {
		return // A fleet's node keeps no record.
	}
	report, err := n.Jsz(&server.JSzOptions{Account: accountOf(Operator), Streams: true})
	record := v.seen.Read()
	if err != nil || len(report.AccountDetails) == 0 {
		return
	}
	for _, stream := range report.AccountDetails[0].Streams {
		deleted := stream.State.LastSeq - stream.State.Msgs
		if stream.Name == blobStream && deleted > record.Entries[seenDeleted].Number {
			_ = v.seen.Add(seen.Entry{Log: record.Log, Name: seenDeleted, Number: deleted})
		}
	}
}

// countErased is for a server that has stopped. If blobs were taken out, it counts those that are left,
// so that the next start can again tell whether any have gone missing.
func (v vault) countErased(ctx context.Context) {
	if _, erased := v.seen.Read().Entries[seenErasing]; !erased {
		return
	}
	if found, err := v.survey(ctx); err == nil && found.damage() == nil {
		_ = found.remember(found.log) // The next start does it, if this cannot.
	}
}

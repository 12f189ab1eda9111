package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// A blob that is stored already is not stored again, so it must not be freed between that look and the event
// that names it. Each side says that it is at work, and then looks for the other. Saying so is a subscription:
// it needs no room on a disk, outlasts a frozen process, and ends with a killed one.
const (
	keepersID    = "keeping blobs"
	collectorsID = "freeing blobs"
	blobLockPoll = 50 * time.Millisecond
)

// KeepBlobs runs work while no blob is being freed. If the connection broke meanwhile, some may have been,
// so it runs work again.
func (b *Bus) KeepBlobs(ctx context.Context, work func() error) error {
	if err := b.require("store a goal's trees"); err != nil {
		return err
	}
	for {
		kept, err := b.tryKeeping(ctx, work)
		if kept || err != nil {
			return err
		}
		if err := Sleep(ctx, blobLockPoll); err != nil {
			return err
		}
	}
}

func (b *Bus) tryKeeping(ctx context.Context, work func() error) (kept bool, err error) {
	session, stop, err := b.announceInSession(ctx, keepersID)
	if err != nil {
		return false, err
	}
	defer stop()
	freeing, err := b.listens(ctx, collectorsID)
	if freeing || err != nil {
		return false, err
	}
	err = work()
	return session.Err() == nil, err
}

// OwnBlobs runs work once nobody keeps the blobs, and holds keepers off. Its context ends with the connection.
func (b *Bus) OwnBlobs(ctx context.Context, work func(context.Context) error) error {
	if err := b.CheckMayFree(); err != nil {
		return err
	}
	session, stop, err := b.announceInSession(ctx, collectorsID)
	if err != nil {
		return err
	}
	defer stop()
	owned, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(session, cancel)()
	err = b.awaitKeepers(owned)
	if err == nil {
		err = work(owned)
	}
	if err != nil && ctx.Err() == nil && session.Err() != nil {
		return errors.New("the connection to the bus broke while blobs were being freed: run the command again")
	}
	return err
}

func (b *Bus) awaitKeepers(ctx context.Context) error {
	// A keeper may be reconnecting, or on a node that has yet to hear of this process.
	for wait := time.Until(b.settled(time.Now())); ; wait = blobLockPoll {
		if err := Sleep(ctx, wait); err != nil {
			return err
		}
		if kept, err := b.listens(ctx, keepersID); !kept || err != nil {
			return err
		}
	}
}

// announceInSession is Announce, with a context that ends when the server may have forgotten it.
func (b *Bus) announceInSession(ctx context.Context, id string) (session context.Context, stop func(), err error) {
	session, err = retry(ctx, func() (context.Context, error) { return b.link.await(ctx) })
	if err != nil {
		return nil, nil, err
	}
	stop, err = b.Announce(id, nil)
	return session, stop, err
}

// listens reports whether an operator has announced id. Unlike Alive, it counts one that does not answer.
func (b *Bus) listens(ctx context.Context, id string) (bool, error) {
	_, err := once(ctx, b, func(ctx context.Context) (*nats.Msg, error) {
		return b.conn.RequestWithContext(ctx, presenceSubject(Operator, aliveTopic(id)), nil)
	})
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return false, nil
	case err == nil, Passing(err):
		return true, nil
	default:
		return false, err
	}
}

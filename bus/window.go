package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// bulkSize is the size from which a transfer tells how fast the link is.
	bulkSize = chunkSize / 4
	// widestWindow keeps a download under the 64 MiB at which a server drops a slow consumer.
	widestWindow = 64
	// A window widens while its transfers are quick, and narrows while they are slow.
	quickTransfer, slowTransfer = time.Second, 2 * time.Second
)

// A window bounds the chunks that travel one way at once to what the link carries in a second or two.
// More would hold up every other request, and overrun the server's write_deadline and its wait for a batch.
type window struct {
	made sync.Once
	free chan struct{}

	mu   sync.Mutex
	size int
}

// transfers is what keeps a connection's large messages out of the way of its small ones.
type transfers struct {
	up, down window
	// aside is the second connection, if Vouch has made one.
	aside atomic.Pointer[nats.Conn]
}

func (w *window) open() {
	w.free = make(chan struct{}, widestWindow)
	w.free <- struct{}{}
	w.size = 1
}

// paced runs a transfer, which returns the bytes that it moved, when the window has room for it.
func (b *Bus) paced(ctx context.Context, w *window, transfer func() (int, error)) error {
	session, err := b.link.await(ctx)
	if err != nil {
		return err
	}
	w.made.Do(w.open)
	select {
	case <-w.free:
	case <-ctx.Done():
		return ctx.Err()
	case <-session.Done():
		return b.explain(ctx, errNoAnswer)
	}
	began := time.Now()
	bytes, err := transfer()
	w.leave(time.Since(began), err == nil && bytes >= bulkSize)
	return err
}

// pacedIfBulk lets a transfer of a small size pass the window.
func (b *Bus) pacedIfBulk(ctx context.Context, w *window, size int, transfer func() (int, error)) error {
	if size >= bulkSize {
		return b.paced(ctx, w, transfer)
	}
	_, err := transfer()
	return err
}

func (w *window) leave(took time.Duration, carried bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if took > slowTransfer && w.size > 1 {
		w.size--
		w.dropUnused()
		return
	}
	// Only a full window has shown that the link carries it.
	if carried && took < quickTransfer && len(w.free) == 0 && w.size < widestWindow {
		w.size++
		w.free <- struct{}{}
	}
	w.free <- struct{}{}
}

func (w *window) dropUnused() {
	for w.size > 1 {
		select {
		case <-w.free:
			w.size--
		default:
			return
		}
	}
}

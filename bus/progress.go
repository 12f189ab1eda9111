package bus

import (
	"context"
	"net"
	"time"
)

const (
	// never is the deadline of a request. The library wants one, or sets its own.
	never = 365 * 24 * time.Hour
	// progressTick is how often the socket is looked at while an answer is late.
	progressTick = 250 * time.Millisecond
	// transferSize is the backlog from which its shrinking counts as progress. The machine of a frozen
	// server still takes in pings and requests.
	transferSize = 2 << 10
)

// afterSilence calls expire once the server has had limit in which to answer what was sent so far, unless stop
// is called first. The time that the request and its answer spend behind other bytes does not count.
// Its argument is errNoAnswer if the link stood still for answerTimeout, or broke, and otherwise nil.
func (b *Bus) afterSilence(limit time.Duration, expire func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	// Nearly every answer comes before this, and costs no ping.
	early := min(limit/4, progressTick)
	timer := time.AfterFunc(early, func() {
		err := b.sitOut(ctx, early, limit-early)
		if ctx.Err() == nil {
			expire(err)
		}
	})
	return func() {
		timer.Stop()
		cancel()
	}
}

// sitOut waits between two pings. The first pong shows that the server has the request,
// and the second that everything which it sent meanwhile has come.
func (b *Bus) sitOut(ctx context.Context, waited, left time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, never)
	defer cancel()
	if err := b.roundTrip(ctx, answerTimeout-waited); err != nil {
		return err
	}
	if err := Sleep(ctx, left); err != nil {
		return err
	}
	return b.roundTrip(ctx, answerTimeout)
}

// roundTrip waits for a pong, unless the link stands still for limit.
func (b *Bus) roundTrip(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pong := make(chan error, 1)
	go func() {
		pong <- b.conn.FlushWithContext(ctx) // A write that is stuck holds it up, whatever ctx says.
		cancel()
	}()
	if b.standsStill(ctx, limit) || <-pong != nil {
		return errNoAnswer
	}
	return nil
}

// standsStill returns true once nothing has moved on the link for limit, or false when ctx ends.
// It counts ticks, so that a pause of this process is not blamed on the link.
func (b *Bus) standsStill(ctx context.Context, limit time.Duration) bool {
	var g gauge
	if b.sentinel != nil { // The embedded server is never behind a slow link.
		g.wire = &b.sentinel.wire
	}
	g.moved()
	for still := time.Duration(0); still < limit; {
		if Sleep(ctx, progressTick) != nil {
			return false
		}
		still += progressTick
		if g.moved() {
			still = 0
		}
	}
	return true
}

// A gauge holds the last reading of a wire.
type gauge struct {
	wire           *wire
	signs          uint64
	backlog, taken int64
}

// moved reports whether bytes have crossed the link since the last reading. The server says nothing during
// an upload, so there the sign is what its machine has acknowledged. The sentinel goes by that too.
func (g *gauge) moved() bool {
	if g.wire == nil {
		return false
	}
	last := *g
	written := int64(g.wire.written.Load())
	g.backlog = unacknowledged(g.wire.socket.Load().Conn)
	g.taken = written - g.backlog
	if last.backlog >= transferSize && g.taken > last.taken {
		g.wire.signs.Add(1)
	}
	g.signs = g.wire.signs.Load()
	return g.signs != last.signs
}

// unacknowledged returns how many of the bytes written to conn have not reached its other end.
func unacknowledged(conn net.Conn) (bytes int64) {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return 0
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		queued, _ := sendQueue(int(fd))
		bytes = int64(max(queued, 0))
	})
	return bytes
}

package bus

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// A wire dials external servers, and counts what its socket carries. Unlike the library's methods, its own
// never wait for a write that is stuck.
type wire struct {
	socket atomic.Pointer[socket]
	// written counts bytes. signs grows whenever the other end is known to have done something.
	written, signs atomic.Uint64
}

type socket struct {
	net.Conn
	wire *wire
}

func (w *wire) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, nats.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	s := &socket{conn, w}
	w.socket.Store(s)
	return s, nil
}

// cut closes the socket, which makes the library connect again.
func (w *wire) cut() {
	if s := w.socket.Load(); s != nil {
		_ = s.Close()
	}
}

func (w *wire) address() string { return w.socket.Load().RemoteAddr().String() }

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.wire.signs.Add(1)
	}
	return n, err
}

func (s *socket) Write(p []byte) (total int, err error) {
	const piece, waited = 32 << 10, 20 * time.Millisecond
	for total < len(p) && err == nil {
		began := time.Now()
		var n int
		n, err = s.Conn.Write(p[total:min(total+piece, len(p))])
		total += n
		s.wire.written.Add(uint64(n))
		// The kernel takes a write at once whether or not anyone listens. One that had to wait got room.
		if n > 0 && time.Since(began) > waited {
			s.wire.signs.Add(1)
		}
	}
	return total, err
}

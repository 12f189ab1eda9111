package bustest

import (
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Link is a TCP proxy to a server on loopback, which can be slowed, stalled and cut.
type Link struct {
	// URL is the server's, by way of the link.
	URL string
	// Up and Down count the bytes towards the server and from it, and Dials the connections.
	Up, Down, Dials atomic.Int64

	mu           sync.Mutex
	rate         int
	stalled, cut bool
	// busy holds, for each direction's counter, the time until which that direction is taken.
	busy  map[*atomic.Int64]time.Time
	conns []net.Conn
}

// NewLink returns a link to the server at a URL, which lasts until the test ends.
func NewLink(t testing.TB, server string) *Link {
	t.Helper()
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	target := address.Host
	address.Host = listener.Addr().String()
	l := &Link{URL: address.String(), busy: map[*atomic.Int64]time.Time{}}
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.join(client, target)
		}
	}()
	return l
}

// Throttle has all connections share so many bytes a second each way. Zero is no limit.
func (l *Link) Throttle(rate int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rate = rate
}

// Stall drops every byte until Mend, and tells neither side.
func (l *Link) Stall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stalled = true
}

// Cut closes every connection, and each new one until Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = true
	l.closeAll()
}

// Mend lets new connections through.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeAll() // They have lost bytes.
	l.cut = false
	l.stalled = false
}

func (l *Link) closeAll() {
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.conns = nil
}

func (l *Link) join(client net.Conn, target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		_ = client.Close()
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	l.Dials.Add(1)
	l.conns = append(l.conns, client, server)
	go l.carry(client, server, &l.Up)
	go l.carry(server, client, &l.Down)
}

func (l *Link) carry(from, to net.Conn, direction *atomic.Int64) {
	defer to.Close()
	// A real link holds little, so the sender feels it.
	_ = from.(*net.TCPConn).SetReadBuffer(32 << 10)
	packet := make([]byte, 4<<10)
	for {
		n, err := from.Read(packet)
		if err != nil {
			return
		}
		arrival, lost := l.book(direction, n)
		if lost {
			continue
		}
		time.Sleep(time.Until(arrival))
		direction.Add(int64(n))
		if _, err := to.Write(packet[:n]); err != nil {
			return
		}
	}
}

// book returns when so many bytes will have crossed the link.
func (l *Link) book(direction *atomic.Int64, bytes int) (arrival time.Time, lost bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	arrival = time.Now()
	if l.rate == 0 {
		return arrival, l.stalled
	}
	if l.busy[direction].After(arrival) {
		arrival = l.busy[direction]
	}
	arrival = arrival.Add(time.Duration(bytes) * time.Second / time.Duration(l.rate))
	l.busy[direction] = arrival
	return arrival, l.stalled
}

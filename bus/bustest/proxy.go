package bustest

import (
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy is a link to a server on loopback that can be slowed, stalled and cut.
type Proxy struct {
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

// NewProxy returns a link to the server at a URL, which lasts until the test ends.
func NewProxy(t testing.TB, server string) *Proxy {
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
	p := &Proxy{URL: address.String(), busy: map[*atomic.Int64]time.Time{}}
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.join(client, target)
		}
	}()
	return p
}

// Throttle has all connections share so many bytes a second each way. Zero is no limit.
func (p *Proxy) Throttle(rate int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rate = rate
}

// Stall drops every byte until Mend, and tells neither side.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalled = true
}

// Cut closes every connection, and each new one until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
	p.closeAll()
}

// Mend lets new connections through.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeAll() // They have lost bytes.
	p.cut = false
	p.stalled = false
}

func (p *Proxy) closeAll() {
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}

func (p *Proxy) join(client net.Conn, target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut {
		_ = client.Close()
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	p.Dials.Add(1)
	p.conns = append(p.conns, client, server)
	go p.carry(client, server, &p.Up)
	go p.carry(server, client, &p.Down)
}

func (p *Proxy) carry(from, to net.Conn, direction *atomic.Int64) {
	defer to.Close()
	// A real link holds little, so the sender feels it.
	_ = from.(*net.TCPConn).SetReadBuffer(32 << 10)
	packet := make([]byte, 4<<10)
	for {
		n, err := from.Read(packet)
		if err != nil {
			return
		}
		arrival, lost := p.book(direction, n)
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
func (p *Proxy) book(direction *atomic.Int64, bytes int) (arrival time.Time, lost bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	arrival = time.Now()
	if p.rate == 0 {
		return arrival, p.stalled
	}
	if p.busy[direction].After(arrival) {
		arrival = p.busy[direction]
	}
	arrival = arrival.Add(time.Duration(bytes) * time.Second / time.Duration(p.rate))
	p.busy[direction] = arrival
	return arrival, p.stalled
}

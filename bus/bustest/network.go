package bustest

import (
	"net"
	"sync"
	"testing"
)

// A Cable is a set of TCP proxies on loopback that can be cut together. While it is cut it carries nothing and
// closes nothing, like a network that drops packets.
type Cable struct {
	mu sync.Mutex
	// mended is closed unless the cable is cut.
	mended chan struct{}
}

// NewCable returns a cable that carries.
func NewCable() *Cable {
	c := &Cable{mended: make(chan struct{})}
	close(c.mended)
	return c
}

// Cut stops all traffic. It must not be cut already.
func (c *Cable) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mended = make(chan struct{})
}

// Mend ends a cut.
func (c *Cable) Mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.mended)
}

func (c *Cable) whole() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.mended
}

// Proxy returns an address that leads to another, through cables, until the test ends.
func Proxy(t testing.TB, to string, cables ...*Cable) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{to: to, cables: cables, ended: make(chan struct{})}
	t.Cleanup(func() {
		close(p.ended)
		listener.Close()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(conn)
		}
	}()
	return listener.Addr().String()
}

type proxy struct {
	to     string
	cables []*Cable
	ended  chan struct{}
}

func (p *proxy) serve(near net.Conn) {
	defer near.Close()
	p.wait()
	far, err := net.Dial("tcp", p.to)
	if err != nil {
		return
	}
	defer far.Close()
	closed := make(chan struct{}, 2)
	go p.carry(near, far, closed)
	go p.carry(far, near, closed)
	select {
	case <-closed:
	case <-p.ended:
	}
}

func (p *proxy) carry(from, to net.Conn, closed chan<- struct{}) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		p.wait()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			closed <- struct{}{}
			return
		}
	}
}

func (p *proxy) wait() {
	for _, cable := range p.cables {
		select {
		case <-cable.whole():
		case <-p.ended:
		}
	}
}

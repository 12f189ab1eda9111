package bus

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
)

// Vouch answers Alive(id) on a second connection too, until stop is called, and renews leases there.
// On the first, both wait behind any transfer. It does its best: without it a fast link works as well.
func (b *Bus) Vouch(id string) (stop func()) {
	if b.sentinel == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(b.link.life)
	v := &voucher{bus: b, id: id}
	go func() {
		for ctx.Err() == nil {
			if err := v.serve(ctx); err != nil {
				_ = Sleep(ctx, frozenAfter)
			}
		}
	}()
	return func() {
		cancel()
		v.answering.Lock()
		defer v.answering.Unlock()
	}
}

type voucher struct {
	bus *Bus
	id  string
	// answering is held while the second connection is open, but not while it is dialled.
	answering sync.Mutex
}

// serve keeps a second connection to the server of the first, until either breaks.
func (v *voucher) serve(ctx context.Context) error {
	b := v.bus
	session, err := b.link.await(ctx)
	if err != nil {
		return err
	}
	broken := make(chan struct{})
	conn, err := b.dialAside(func() { close(broken) })
	if err != nil {
		return err
	}
	v.answering.Lock()
	defer v.answering.Unlock()
	defer conn.Close()
	if err := ctx.Err(); err != nil {
		return err
	}
	body, _ := json.Marshal(Member{ID: v.id}) // It is a plain struct.
	_, err = conn.Subscribe(presenceSubject(b.role, aliveTopic(v.id)), func(msg *nats.Msg) { _ = msg.Respond(body) })
	if err != nil {
		return err
	}
	b.transfers.aside.Store(conn)
	select {
	case <-ctx.Done():
	case <-session.Done():
	case <-broken:
		return errNoAnswer
	}
	return nil
}

// dialAside connects with the first connection's login, and none of its handlers.
func (b *Bus) dialAside(closed func()) (*nats.Conn, error) {
	url := b.conn.ConnectedUrl()
	if url == "" {
		return nil, errNoAnswer // The library would take that for its default address.
	}
	return nats.Connect(url, slices.Concat(b.sentinel.login, []nats.Option{
		nats.Name(b.conn.Opts.Name + " (liveness)"),
		nats.NoReconnect(),
		nats.PingInterval(frozenAfter),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.ClosedHandler(func(*nats.Conn) { closed() }),
	})...)
}

// renewAside is a delivery's InProgress on the second connection. It reports false if there is none.
func (b *Bus) renewAside(ackSubject string) bool {
	conn := b.transfers.aside.Load()
	return conn != nil && conn.Publish(ackSubject, []byte("+WPI")) == nil
}

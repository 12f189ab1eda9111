package bus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"loopx/bus/internal/home"
)

// spareRoom is the disk space that writes leave free, so that the server can still start and be read.
const spareRoom = 8 << 20

// embeddedDialer reaches the home's server through its door, starting it if need be, on every (re)connect.
type embeddedDialer struct {
	home  home.Home
	knock func(home.Home, context.Context) (home.Pass, error)
	life  context.Context
	pass  atomic.Pointer[home.Pass]
	// unused marks a pass that Connect has fetched and no dial has spent.
	unused atomic.Bool
}

func (b *Bus) connectEmbedded(ctx context.Context, options Options) error {
	if options.Creds != "" {
		return errors.New("--creds is for an external bus: give --server too, or leave both out")
	}
	open, knock := home.Open, home.Home.Enter
	if options.Guest {
		open, knock = home.At, home.Home.Visit
	}
	h, err := open(options.Home)
	if err = errors.Join(err, home.HideMemory()); err != nil {
		return err
	}
	d := &embeddedDialer{home: h, knock: knock, life: b.link.life}
	b.embedded = d
	login := nats.UserInfoHandler(func() (string, string) { return string(Operator), d.pass.Load().OperatorSecret })
	// The server may end between the door and the login.
	for attempt := 0; ; attempt++ {
		if err := d.enter(ctx); err != nil {
			return err
		}
		d.unused.Store(true)
		err := b.dial("nats://127.0.0.1", options.Name, nats.SetCustomDialer(d), nats.SkipHostLookup(), nats.Timeout(answerTimeout), login)
		if err == nil {
			return nil
		}
		if attempt == 10 || Sleep(ctx, backOff(attempt)) != nil {
			return fmt.Errorf("connect to the embedded bus (its log is %s): %w", h.LogFile(), err)
		}
	}
}

func (d *embeddedDialer) enter(ctx context.Context) error {
	pass, err := d.knock(d.home, ctx)
	if err == nil {
		d.pass.Store(&pass)
	}
	return err
}

// Dial implements nats.CustomDialer.
func (d *embeddedDialer) Dial(_, _ string) (net.Conn, error) {
	if !d.unused.Swap(false) {
		if err := d.enter(d.life); err != nil {
			return nil, err
		}
	}
	return net.DialTimeout("tcp", d.pass.Load().Address(), 2*time.Second)
}

// checkRoom refuses a write before it fills the embedded server's disk. A nil dialer has nothing to check.
func (d *embeddedDialer) checkRoom(msgs []*nats.Msg) error {
	if d == nil {
		return nil
	}
	// A batch is on disk twice until it is committed.
	return d.home.CheckRoom(spareRoom + 2*uint64((&write{msgs: msgs}).size()))
}

// SubscriberAccess returns a read-only login to the embedded bus, for any NATS client.
// It stays the same across restarts, unless another program has taken the port.
func (b *Bus) SubscriberAccess() (url, user, password string, ok bool) {
	if b.embedded == nil {
		return "", "", "", false
	}
	pass := b.embedded.pass.Load()
	return pass.URL(), string(Subscriber), pass.SubscriberSecret, true
}

// Stop ends the home's server and waits until it has gone. A process that is still connected starts another.
func Stop(ctx context.Context, dir string) (wasRunning bool, err error) {
	h, err := home.At(dir)
	if err != nil {
		return false, err
	}
	return h.Stop(ctx)
}

// RunHelper must come first in main, and in TestMain. If this process was started as the
// background server, it serves and exits. Otherwise it returns.
func RunHelper() {
	home.RunIfServer(func(ctx context.Context, dir string, ready func()) error {
		return Serve(ctx, ServeOptions{Home: dir, Idle: DefaultIdle, Ready: func(string) { ready() }})
	})
}

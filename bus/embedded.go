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

// embeddedDialer reaches the home's server through its socket, starting it if need be, on every (re)connect.
type embeddedDialer struct {
	home      home.Home
	findLogin func(home.Home, context.Context) (home.Login, error)
	link      *link
	login     atomic.Pointer[home.Login]
	// unused marks a login that Connect has fetched and no dial has spent.
	unused atomic.Bool
}

func (b *Bus) connectEmbedded(ctx context.Context, options Options) error {
	if options.Creds != "" {
		return errors.New("--creds is for an external bus: give --server too, or leave both out")
	}
	if err := home.HideMemory(); err != nil {
		return err
	}
	open := home.Open
	findLogin := home.Home.EnsureServer
	if options.Guest {
		open = home.At
		findLogin = home.Home.FindServer
	}
	h, err := open(options.Home)
	if err != nil {
		return err
	}
	d := &embeddedDialer{home: h, findLogin: findLogin, link: b.link}
	b.embedded = d
	user := nats.UserInfoHandler(func() (string, string) { return string(Operator), d.login.Load().OperatorSecret })
	// The server may end between handing out the login and being dialled.
	for attempt := 0; ; attempt++ {
		if err := d.refreshLogin(ctx); err != nil {
			return err
		}
		d.unused.Store(true)
		err := b.dial("nats://127.0.0.1", options.Name,
			nats.SetCustomDialer(d), nats.SkipHostLookup(), nats.Timeout(answerTimeout), user)
		if err == nil {
			b.witness.log = logID(d.login.Load().LogID)
			b.witness.allStreams = true
			return nil
		}
		if attempt == 10 || Sleep(ctx, backOff(attempt)) != nil {
			return fmt.Errorf("connect to the embedded bus (its log is %s): %w", h.LogFile(), err)
		}
	}
}

func (d *embeddedDialer) refreshLogin(ctx context.Context) error {
	login, err := d.findLogin(d.home, ctx)
	if err == nil {
		d.login.Store(&login)
	}
	return err
}

// loginAgain ends the link if the log is no longer the one that this process knows.
func (d *embeddedDialer) loginAgain() error {
	known := d.login.Load().LogID
	err := d.refreshLogin(d.link.life)
	if err == nil && d.login.Load().LogID != known {
		err = errReplaced
	}
	if errors.Is(err, ErrDamaged) || errors.Is(err, errReplaced) {
		d.link.end(err)
	}
	return err
}

// Dial implements nats.CustomDialer.
func (d *embeddedDialer) Dial(_, _ string) (net.Conn, error) {
	if !d.unused.Swap(false) {
		if err := d.loginAgain(); err != nil {
			return nil, err
		}
	}
	return net.DialTimeout("tcp", d.login.Load().Address(), 2*time.Second)
}

// SubscriberAccess returns a read-only login to the embedded bus, for any NATS client.
// It stays the same across restarts, unless another program has taken the port.
func (b *Bus) SubscriberAccess() (url, user, password string, ok bool) {
	if b.embedded == nil {
		return "", "", "", false
	}
	login := b.embedded.login.Load()
	return login.URL(), string(Subscriber), login.SubscriberSecret, true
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
		go LimitMemory(ctx)
		return Serve(ctx, ServeOptions{Home: dir, Idle: DefaultIdle, Ready: func(string) { ready() }})
	})
}

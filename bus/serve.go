package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"loopx/bus/internal/conf"
	"loopx/bus/internal/home"
)

// DefaultIdle is how long the background server outlives its last client.
const DefaultIdle = 5 * time.Minute

var errStoreFailed = errors.New("the store failed")

// ServeOptions configure the embedded server.
type ServeOptions struct {
	Home string
	// Idle ends the server when it has had no client for this long. Zero means never.
	Idle time.Duration
	// Ready, if set, is called once, when the server takes clients.
	Ready func(url string)
}

// Serve runs the embedded server until ctx ends, Stop is called, it has been idle, or its home is deleted.
// It fails with ErrRunning if the home already has a server.
func Serve(ctx context.Context, options ServeOptions) error {
	h, err := home.Open(options.Home)
	if err != nil {
		return err
	}
	socket, err := h.Listen(ctx)
	if err != nil {
		return err
	}
	defer socket.Close()
	for {
		// JetStream takes no writes after one has failed, as on a full disk, until it is restarted.
		if err := serveOnce(ctx, h, socket, options); !errors.Is(err, errStoreFailed) {
			return err
		}
		options.Ready = nil
	}
}

func serveOnce(ctx context.Context, h home.Home, socket *home.Socket, options ServeOptions) error {
	h.KeepRoom()
	v := homeVault(h)
	found, err := v.admit(ctx)
	if err != nil {
		return err
	}
	login, err := h.NewLogin()
	if err != nil {
		return err
	}
	login.OperatorSecret = rand.Text()
	node, err := startNode(ctx, embeddedConfig(v.dir, login), h.Log(), false)
	if err != nil {
		return fmt.Errorf("start the embedded bus: %w", err)
	}
	defer v.countErased(context.WithoutCancel(ctx))
	defer node.stop()
	id, err := prepareStreams(ctx, node, login, found)
	if err != nil {
		return errors.Join(err, node.log.lastError())
	}
	// On a full disk the record stays as it is, and the bus must still start.
	_ = found.remember(id)
	spoilt, stopScrubbing := v.scrub(ctx, node)
	defer stopScrubbing()
	defer v.noteDeleted(node)
	login.LogID = string(id)
	login.Started = time.Now()
	pause := socket.Accept(login)
	defer pause()
	if options.Ready != nil {
		options.Ready(login.URL())
	}
	period := time.Second
	if options.Idle > 0 {
		period = min(period, options.Idle)
	}
	checks := time.NewTicker(period)
	defer checks.Stop()
	for used := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-socket.StopRequested():
			return nil
		case err := <-spoilt:
			return err
		case <-node.log.trouble:
		case <-checks.C:
		}
		if socket.WasUsed() || node.NumClients() > 0 {
			used = time.Now()
		}
		if socket.Orphaned() || options.Idle > 0 && time.Since(used) >= options.Idle {
			return nil
		}
		if node.storeFailed() {
			return errStoreFailed
		}
	}
}

func embeddedConfig(storeDir string, login home.Login) []byte {
	config := Access{
		Logins: map[Role]conf.User{
			Operator:   {Name: string(Operator), Password: login.OperatorSecret},
			Subscriber: {Name: string(Subscriber), Password: login.SubscriberSecret},
		},
		// This login is on disk, where a turn can read it.
		NoCursors: true,
	}.Config(storeDir)
	config.Name = "loopx"
	config.Listen = login.Address()
	// The default is a share of the space that was free at the start, which may have been none.
	config.JetStream.MaxStore = 1 << 60
	return config.Text()
}

// joinOwn connects to a server that runs in this process.
func joinOwn(n *node, login home.Login) (*Bus, error) {
	b := newBus(0)
	user := nats.UserInfo(string(Operator), login.OperatorSecret)
	if err := b.dial("", "loopx server", nats.InProcessServer(n.Server), user); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func prepareStreams(ctx context.Context, n *node, login home.Login, found *survey) (logID, error) {
	b, err := joinOwn(n, login)
	if err != nil {
		return "", err
	}
	defer b.Close()
	if len(found.unmade) > 0 {
		if _, err := b.createStreams(ctx, newLogID()); err != nil {
			return "", err
		}
	}
	return b.ensureStreams(ctx)
}

// HideMemory keeps other processes of the same user, such as a turn, from reading this one's memory.
func HideMemory() error { return home.HideMemory() }

// CloseInherited lets a detached process go of the pipes and locks, above descriptor 3, that its caller left open.
func CloseInherited() { home.CloseInherited() }

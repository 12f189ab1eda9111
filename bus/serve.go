package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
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
	login, err := h.NewLogin()
	if err != nil {
		return err
	}
	login.OperatorSecret = rand.Text()
	node, err := startNode(ctx, embeddedConfig(h, login), h.Log(), false)
	if err != nil {
		return fmt.Errorf("start the embedded bus: %w", err)
	}
	defer node.stop()
	id, err := prepareStreams(ctx, node.Server, login)
	if err != nil {
		return errors.Join(err, node.log.lastError())
	}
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

func embeddedConfig(h home.Home, login home.Login) []byte {
	config := Access{
		Logins: map[Role]conf.User{
			Operator:   {Name: string(Operator), Password: login.OperatorSecret},
			Subscriber: {Name: string(Subscriber), Password: login.SubscriberSecret},
		},
		// This login is on disk, where a turn can read it.
		NoCursors: true,
	}.Config(h.StoreDir())
	config.Name = "loopx"
	config.Listen = login.Address()
	// The default is a share of the space that was free at the start, which may have been none.
	config.JetStream.MaxStore = 1 << 60
	return config.Text()
}

func prepareStreams(ctx context.Context, s *server.Server, login home.Login) (logID, error) {
	b := newBus(0)
	defer b.Close()
	user := nats.UserInfo(string(Operator), login.OperatorSecret)
	if err := b.dial("", "loopx server", nats.InProcessServer(s), user); err != nil {
		return "", err
	}
	return b.ensureStreams(ctx)
}

// ServeConfig runs one node of a fleet until ctx ends, logging to stderr. Paths in the file are relative
// to its folder, which becomes the working directory of the process.
func ServeConfig(ctx context.Context, configFile string) error {
	config, err := os.ReadFile(configFile)
	if err != nil {
		return fmt.Errorf("read the server's configuration: %w", err)
	}
	if err := os.Chdir(filepath.Dir(configFile)); err != nil {
		return err
	}
	node, err := startNode(ctx, config, os.Stderr, true)
	if err != nil {
		return fmt.Errorf("start the server of %s: %w", configFile, err)
	}
	defer node.stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-node.log.trouble:
		case <-time.After(5 * time.Second):
		}
		if node.storeFailed() {
			return fmt.Errorf("%w; see that its disk has room, and start the node again: %w",
				errStoreFailed, node.log.lastError())
		}
	}
}

// HideMemory keeps other processes of the same user, such as a turn, from reading this one's memory.
func HideMemory() error { return home.HideMemory() }

// CloseInherited lets a detached process go of the pipes and locks, above descriptor 3, that its caller left open.
func CloseInherited() { home.CloseInherited() }

package home

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

const (
	startLockFile = "start.lock"
	// maxSocketPath is what fits in a socket address on every system.
	maxSocketPath = 100
	// maxStarts bounds how many servers one client starts, should each be ended before it answers.
	maxStarts = 5
)

var (
	errNoServer = errors.New("no server answers")
	errReadOnly = errors.New("this process cannot write to LOOPX_HOME, so it may not act on the bus: " +
		"run loopx outside the sandbox")
)

// EnsureServer returns the login of the home's server, which it starts in the background if there is none.
func (h Home) EnsureServer(ctx context.Context) (Login, error) {
	for starts := 0; ; starts++ {
		login, err := h.ask(ctx, requestLogin)
		if !errors.Is(err, errNoServer) {
			return login, err
		}
		if starts == maxStarts {
			return login, fmt.Errorf("the embedded bus keeps ending as it starts; see %s: %w", h.LogFile(), err)
		}
		if err := h.startOne(ctx); err != nil {
			return login, err
		}
	}
}

// FindServer returns the login of the home's server, and starts none.
func (h Home) FindServer(ctx context.Context) (Login, error) { return h.ask(ctx, requestLogin) }

// startOne starts a server unless another client does so first.
func (h Home) startOne(ctx context.Context) error {
	if _, err := h.checkOutsideTurn(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	lock := flock.New(h.path(startLockFile))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("wait for another command to start the bus: %w", err)
	}
	defer lock.Close()
	if _, err := h.ask(ctx, requestLogin); !errors.Is(err, errNoServer) {
		return err
	}
	return h.spawn(ctx)
}

// Stop ends the home's server, if it has one, and waits until it has gone.
func (h Home) Stop(ctx context.Context) (wasRunning bool, err error) {
	_, err = h.checkOutsideTurn()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = h.ask(ctx, requestStop)
	if errors.Is(err, errNoServer) {
		return false, nil
	}
	return err == nil, err
}

// ask makes one request at the server's socket.
func (h Home) ask(ctx context.Context, request byte) (Login, error) {
	proof, err := os.OpenFile(h.path(lockFile), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return Login{}, errNoServer
	}
	if err != nil {
		return Login{}, fmt.Errorf("%w (%w)", errReadOnly, err)
	}
	defer proof.Close()
	conn, err := h.dial()
	if err != nil {
		return Login{}, fmt.Errorf("%w: %w", errNoServer, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	reply, err := exchange(conn, request, proof)
	switch {
	case ctx.Err() != nil:
		return Login{}, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Login{}, fmt.Errorf("the bus in %s does not answer: end the process %q, and try again",
			h.root, serverName)
	case err != nil:
		return Login{}, fmt.Errorf("%w: %w", errNoServer, err)
	case reply.InsideTurn:
		return Login{}, ErrInsideTurn
	case reply.Refusal != "":
		return Login{}, errors.New(reply.Refusal)
	}
	return reply.Login, nil
}

func (h Home) dial() (*net.UnixConn, error) {
	address, release, err := h.socketAddress()
	if err != nil {
		return nil, err
	}
	defer release()
	return net.DialUnix("unix", nil, address)
}

// exchange sends a request and reads its answer. After a request to stop, it waits until the server has gone.
func exchange(conn *net.UnixConn, request byte, proof *os.File) (reply answer, err error) {
	_ = conn.SetDeadline(time.Now().Add(startTimeout))
	if _, _, err := conn.WriteMsgUnix([]byte{request}, unix.UnixRights(int(proof.Fd())), nil); err != nil {
		return reply, err
	}
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		return reply, err
	}
	if request == requestStop {
		_, err = io.Copy(io.Discard, conn)
	}
	return reply, err
}

// socketAddress returns an address that is short enough for a socket, however long the home's path is.
// It is good until release is called.
func (h Home) socketAddress() (address *net.UnixAddr, release func(), err error) {
	if path := h.path(socketFile); len(path) <= maxSocketPath {
		return &net.UnixAddr{Net: "unix", Name: path}, func() {}, nil
	}
	alias, release, err := shortAlias(h.dir)
	return &net.UnixAddr{Net: "unix", Name: filepath.Join(alias, socketFile)}, release, err
}

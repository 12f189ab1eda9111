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
	// maxStarts bounds how many servers one visitor starts, should each be ended before it answers.
	maxStarts = 5
)

var (
	errNoServer = errors.New("no server answers")
	errReadOnly = errors.New("this process cannot write to LOOPX_HOME, so it may not act on the bus: run loopx outside the sandbox")
)

// Enter returns the pass of the home's server, which it starts in the background if there is none.
func (h Home) Enter(ctx context.Context) (Pass, error) {
	for starts := 0; ; starts++ {
		pass, err := h.knock(ctx, wishEnter)
		if !errors.Is(err, errNoServer) {
			return pass, err
		}
		if starts == maxStarts {
			return pass, fmt.Errorf("the embedded bus keeps ending as it starts; see %s: %w", h.LogFile(), err)
		}
		if err := h.startOne(ctx); err != nil {
			return pass, err
		}
	}
}

// Visit is Enter for a guest, who starts no server.
func (h Home) Visit(ctx context.Context) (Pass, error) { return h.knock(ctx, wishEnter) }

// startOne starts a server unless another visitor does so first.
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
	if _, err := h.knock(ctx, wishEnter); !errors.Is(err, errNoServer) {
		return err
	}
	return h.spawn(ctx)
}

// Stop ends the home's server, if it has one, and waits until it has gone.
func (h Home) Stop(ctx context.Context) (wasRunning bool, err error) {
	if _, err := h.checkOutsideTurn(); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if _, err = h.knock(ctx, wishStop); errors.Is(err, errNoServer) {
		return false, nil
	}
	return err == nil, err
}

func (h Home) knock(ctx context.Context, wish byte) (Pass, error) {
	proof, err := os.OpenFile(h.path(lockFile), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return Pass{}, errNoServer
	} else if err != nil {
		return Pass{}, fmt.Errorf("%w (%w)", errReadOnly, err)
	}
	defer proof.Close()
	var door *net.UnixConn
	err = h.withDoorAddress(func(address *net.UnixAddr) (err error) {
		door, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return Pass{}, fmt.Errorf("%w: %w", errNoServer, err)
	}
	defer door.Close()
	defer context.AfterFunc(ctx, func() { door.Close() })()
	_ = door.SetDeadline(time.Now().Add(startTimeout))
	var reply answer
	if _, _, err = door.WriteMsgUnix([]byte{wish}, unix.UnixRights(int(proof.Fd())), nil); err == nil {
		err = json.NewDecoder(door).Decode(&reply)
	}
	if err == nil && wish == wishStop {
		_, err = io.Copy(io.Discard, door)
	}
	switch {
	case ctx.Err() != nil:
		return Pass{}, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Pass{}, fmt.Errorf("the bus in %s does not answer: end the process %q, and try again", h.root, serverName)
	case err != nil:
		return Pass{}, fmt.Errorf("%w: %w", errNoServer, err)
	case reply.InsideTurn:
		return Pass{}, ErrInsideTurn
	case reply.Refusal != "":
		return Pass{}, errors.New(reply.Refusal)
	}
	return reply.Pass, nil
}

// withDoorAddress gives use an address of the door that is short enough for a socket, however long the home's is.
func (h Home) withDoorAddress(use func(*net.UnixAddr) error) error {
	dir := h.dir
	if len(h.path(doorFile)) > maxSocketPath {
		alias, release, err := shortAlias(h.dir)
		if err != nil {
			return err
		}
		defer release()
		dir = alias
	}
	return use(&net.UnixAddr{Net: "unix", Name: filepath.Join(dir, doorFile)})
}

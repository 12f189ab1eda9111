package home

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

const (
	// The file's name, the requests and the answer are shared with running servers of other versions.
	socketFile = "door"
	lockFile   = "server.lock"

	// A client sends one byte with its proof, and gets one answer in JSON.
	requestLogin byte = 'e'
	requestStop  byte = 's'

	// startTimeout allows for the recovery of a large store.
	startTimeout = 2 * time.Minute
	lockPoll     = 2 * time.Millisecond
)

type answer struct {
	Login      Login  `json:"pass"`
	InsideTurn bool   `json:"inside_turn,omitempty"`
	Refusal    string `json:"refusal,omitempty"`
}

// Socket is the server's side of a unix socket in the home. The kernel says who is at the other end,
// so writers need no credential on disk.
type Socket struct {
	home     Home
	mark     uint64
	lock     *flock.Flock
	locked   os.FileInfo
	listener *net.UnixListener

	used    atomic.Bool
	stop    chan struct{}
	askStop func()
	gone    chan struct{}
}

// Listen locks the home for one server and opens its socket. Clients wait there until Accept.
func (h Home) Listen(ctx context.Context) (*Socket, error) {
	mark, err := h.checkOutsideTurn()
	if err != nil {
		return nil, err
	}
	s := &Socket{
		home: h, mark: mark, lock: flock.New(h.path(lockFile)), stop: make(chan struct{}), gone: make(chan struct{}),
	}
	s.askStop = sync.OnceFunc(func() { close(s.stop) })
	if err := s.takeLock(ctx); err != nil {
		return nil, err
	}
	if err := s.bind(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the bus's socket in %s: %w", h.dir, err), s.lock.Unlock())
	}
	return s, nil
}

func (s *Socket) bind() (err error) {
	s.locked, err = os.Stat(s.lock.Path())
	if err != nil {
		return err
	}
	address, release, err := s.home.socketAddress()
	if err != nil {
		return err
	}
	defer release()
	_ = os.Remove(s.home.path(socketFile)) // A killed server leaves it behind.
	s.listener, err = net.ListenUnix("unix", address)
	if err != nil {
		return err
	}
	s.listener.SetUnlinkOnClose(false) // By then the path may lead to another server's socket.
	return nil
}

// takeLock waits out a server that is ending, but not one that serves.
func (s *Socket) takeLock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		locked, err := s.lock.TryLock()
		if locked || err != nil {
			return err
		}
		if _, err := s.home.ask(ctx, requestLogin); err == nil {
			return ErrRunning
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("another process holds %s: %w", s.lock.Path(), ctx.Err())
		case <-time.After(lockPoll):
		}
	}
}

// Accept hands out the login until the returned function is called.
func (s *Socket) Accept(login Login) (pause func()) {
	_ = s.listener.SetDeadline(time.Time{})
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := s.listener.AcceptUnix()
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return
			}
			if err != nil { // Out of file descriptors, for now.
				time.Sleep(10 * time.Millisecond)
				continue
			}
			go s.receive(client, login)
		}
	})
	return func() {
		_ = s.listener.SetDeadline(time.Now())
		accepting.Wait()
	}
}

func (s *Socket) receive(client *net.UnixConn, login Login) {
	defer client.Close()
	_ = client.SetDeadline(time.Now().Add(10 * time.Second))
	refusal := s.check(client)
	var request [1]byte
	rights := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := client.ReadMsgUnix(request[:], rights)
	if err != nil {
		return
	}
	writable := s.provesWriting(rights[:size])
	if refusal == nil && !writable {
		refusal = errReadOnly
	}
	reply := json.NewEncoder(client)
	if refusal != nil {
		_ = reply.Encode(answer{Refusal: refusal.Error(), InsideTurn: errors.Is(refusal, ErrInsideTurn)})
		return
	}
	s.used.Store(true)
	_ = reply.Encode(answer{Login: login})
	if request[0] == requestStop {
		s.askStop()
		<-s.gone // The client waits for this end to close.
	}
}

// provesWriting reports whether a client sent the lock file, open for writing. A sandbox that keeps
// a process from writing to the home does not keep it from connecting to a socket there.
func (s *Socket) provesWriting(rights []byte) (proven bool) {
	messages, _ := unix.ParseSocketControlMessage(rights)
	for _, message := range messages {
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, descriptor := range descriptors {
			flags, _ := unix.FcntlInt(uintptr(descriptor), unix.F_GETFL, 0)
			file := os.NewFile(uintptr(descriptor), lockFile)
			info, err := file.Stat()
			proven = proven || err == nil && os.SameFile(info, s.locked) && flags&unix.O_ACCMODE == unix.O_WRONLY
			file.Close()
		}
	}
	return proven
}

func (s *Socket) check(client *net.UnixConn) error {
	raw, err := client.SyscallConn()
	if err != nil {
		return err
	}
	var uid int
	var limit uint64
	controlErr := raw.Control(func(fd uintptr) { uid, limit, err = peer(int(fd)) })
	if controlErr != nil || err != nil {
		return fmt.Errorf("the bus cannot tell who this process is: %w", errors.Join(controlErr, err))
	}
	switch {
	case uid != os.Geteuid():
		return errors.New("this bus belongs to another user: set LOOPX_HOME to a folder of your own")
	case limit < s.mark:
		return ErrInsideTurn
	}
	return nil
}

// StopRequested is closed when a client has asked the server to end.
func (s *Socket) StopRequested() <-chan struct{} { return s.stop }

// WasUsed reports whether anyone was given the login since the last call.
func (s *Socket) WasUsed() bool { return s.used.Swap(false) }

// Orphaned reports whether the home was deleted, or replaced, under the server.
func (s *Socket) Orphaned() bool {
	current, err := os.Stat(s.lock.Path())
	return errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(current, s.locked)
}

// Close frees the home for the next server.
func (s *Socket) Close() {
	if !s.Orphaned() {
		_ = os.Remove(s.home.path(socketFile))
	}
	_ = s.listener.Close()
	_ = s.lock.Unlock()
	close(s.gone)
}

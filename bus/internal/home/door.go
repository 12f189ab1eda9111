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
	doorFile = "door"
	lockFile = "server.lock"

	// A visitor sends one byte with its proof, and gets one answer in JSON.
	wishEnter byte = 'e'
	wishStop  byte = 's'

	// startTimeout allows for the recovery of a large store.
	startTimeout = 2 * time.Minute
	lockPoll     = 2 * time.Millisecond
)

type answer struct {
	Pass       Pass   `json:"pass"`
	InsideTurn bool   `json:"inside_turn,omitempty"`
	Refusal    string `json:"refusal,omitempty"`
}

// Door is the server's side of a unix socket in the home. The kernel says who is at the other end,
// so writers need no credential on disk.
type Door struct {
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

// Occupy locks the home for one server and opens its door. Visitors wait there until Admit.
func (h Home) Occupy(ctx context.Context) (*Door, error) {
	mark, err := h.checkOutsideTurn()
	if err != nil {
		return nil, err
	}
	d := &Door{home: h, mark: mark, lock: flock.New(h.path(lockFile)), stop: make(chan struct{}), gone: make(chan struct{})}
	d.askStop = sync.OnceFunc(func() { close(d.stop) })
	if err := d.takeLock(ctx); err != nil {
		return nil, err
	}
	if d.locked, err = os.Stat(d.lock.Path()); err == nil {
		_ = os.Remove(h.path(doorFile)) // A killed server leaves it behind.
		err = h.withDoorAddress(func(address *net.UnixAddr) (err error) {
			d.listener, err = net.ListenUnix("unix", address)
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the bus's socket in %s: %w", h.dir, err), d.lock.Unlock())
	}
	d.listener.SetUnlinkOnClose(false) // By then the path may lead to another server's door.
	return d, nil
}

// takeLock waits out a server that is ending, but not one that serves.
func (d *Door) takeLock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if locked, err := d.lock.TryLock(); locked || err != nil {
			return err
		}
		if _, err := d.home.knock(ctx, wishEnter); err == nil {
			return ErrRunning
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("another process holds %s: %w", d.lock.Path(), ctx.Err())
		case <-time.After(lockPoll):
		}
	}
}

// Admit hands out the pass until the returned function is called.
func (d *Door) Admit(pass Pass) (pause func()) {
	_ = d.listener.SetDeadline(time.Time{})
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			visitor, err := d.listener.AcceptUnix()
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return
			} else if err != nil { // Out of file descriptors, for now.
				time.Sleep(10 * time.Millisecond)
				continue
			}
			go d.receive(visitor, pass)
		}
	})
	return func() {
		_ = d.listener.SetDeadline(time.Now())
		accepting.Wait()
	}
}

func (d *Door) receive(visitor *net.UnixConn, pass Pass) {
	defer visitor.Close()
	_ = visitor.SetDeadline(time.Now().Add(10 * time.Second))
	refusal := d.check(visitor)
	var wish [1]byte
	rights := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := visitor.ReadMsgUnix(wish[:], rights)
	if err != nil {
		return
	}
	if !d.provesWriting(rights[:size]) && refusal == nil {
		refusal = errReadOnly
	}
	reply := json.NewEncoder(visitor)
	if refusal != nil {
		_ = reply.Encode(answer{Refusal: refusal.Error(), InsideTurn: errors.Is(refusal, ErrInsideTurn)})
		return
	}
	d.used.Store(true)
	_ = reply.Encode(answer{Pass: pass})
	if wish[0] == wishStop {
		d.askStop()
		<-d.gone // The visitor waits for this end to close.
	}
}

// provesWriting reports whether a visitor sent the lock file, open for writing. A sandbox that keeps
// a process from writing to the home does not keep it from connecting to a socket there.
func (d *Door) provesWriting(rights []byte) (proven bool) {
	messages, _ := unix.ParseSocketControlMessage(rights)
	for _, message := range messages {
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, descriptor := range descriptors {
			flags, _ := unix.FcntlInt(uintptr(descriptor), unix.F_GETFL, 0)
			file := os.NewFile(uintptr(descriptor), lockFile)
			info, err := file.Stat()
			proven = proven || err == nil && os.SameFile(info, d.locked) && flags&unix.O_ACCMODE == unix.O_WRONLY
			file.Close()
		}
	}
	return proven
}

func (d *Door) check(visitor *net.UnixConn) error {
	raw, err := visitor.SyscallConn()
	if err != nil {
		return err
	}
	var uid int
	var limit uint64
	if controlErr := raw.Control(func(fd uintptr) { uid, limit, err = peer(int(fd)) }); controlErr != nil || err != nil {
		return fmt.Errorf("the bus cannot tell who this process is: %w", errors.Join(controlErr, err))
	}
	switch {
	case uid != os.Geteuid():
		return errors.New("this bus belongs to another user: set LOOPX_HOME to a folder of your own")
	case limit < d.mark:
		return ErrInsideTurn
	}
	return nil
}

// StopRequested is closed when a visitor has asked the server to end.
func (d *Door) StopRequested() <-chan struct{} { return d.stop }

// WasUsed reports whether anyone was admitted since the last call.
func (d *Door) WasUsed() bool { return d.used.Swap(false) }

// Orphaned reports whether the home was deleted, or replaced, under the server.
func (d *Door) Orphaned() bool {
	current, err := os.Stat(d.lock.Path())
	return errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(current, d.locked)
}

// Close frees the home for the next server.
func (d *Door) Close() {
	if !d.Orphaned() {
		_ = os.Remove(d.home.path(doorFile))
	}
	_ = d.listener.Close()
	_ = d.lock.Unlock()
	close(d.gone)
}

package webhooks

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"loopx/bus"
	"loopx/projections/feed"
	"loopx/workers/privacy"
)

// A laptop has no scheduler, so commands start a dispatcher in the background. Two locks in the home
// see to it that there is one, and that it never ends just as a command counts on it.
const (
	// runningLock is held by that dispatcher, which inherits it as lockFD from the command that starts it.
	runningLock = "webhooks.lock"
	lockFD      = 3
	// wantedLock is shared by the commands that may yet append. The dispatcher needs it alone to end.
	wantedLock = "webhooks.wanted"
	lockPoll   = 5 * time.Millisecond

	logFile = "webhooks.log"
	// DefaultIdle is how often the background dispatcher asks whether it is still needed.
	DefaultIdle = 30 * time.Second
)

// networkSettings are the variables that an HTTP client reads.
var networkSettings = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// Waker keeps a dispatcher running beside the embedded bus. It is safe for concurrent use.
type Waker struct {
	home   string
	argv   []string
	wanted *flock.Flock
}

// NewWaker returns the waker of a home. argv is a command that calls RunInBackground.
func NewWaker(home string, argv ...string) *Waker {
	return &Waker{home: home, argv: argv, wanted: flock.New(filepath.Join(home, wantedLock))}
}

// Wake starts the dispatcher, if there is a webhook and none runs. It then stays until this process has ended.
func (w *Waker) Wake(ctx context.Context, b *bus.Bus) error {
	if _, err := w.wanted.TryRLockContext(ctx, lockPoll); err != nil {
		return err
	}
	if hooks, err := b.Records(ctx, bus.Webhooks); err != nil || len(hooks) == 0 {
		return err
	}
	running, err := os.OpenFile(filepath.Join(w.home, runningLock), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer running.Close()
	if err := syscall.Flock(int(running.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return err
	}
	return w.spawn(running)
}

func (w *Waker) spawn(running *os.File) error {
	log, err := os.OpenFile(filepath.Join(w.home, logFile), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	environ := slices.DeleteFunc(privacy.Environment(os.Environ(), nil), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(networkSettings, strings.ToUpper(name))
	})
	dispatcher := &exec.Cmd{
		Path: w.argv[0], Args: w.argv, Dir: "/", Env: append(environ, "LOOPX_HOME="+w.home),
		Stderr: log, ExtraFiles: []*os.File{running}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := dispatcher.Start(); err != nil {
		return err
	}
	go dispatcher.Wait() //nolint:errcheck // Only to reap it.
	return nil
}

// RunInBackground is Run for the process that a Waker started. It also ends when the bus has gone,
// or when it finds, asking once per idle, that nothing is left to deliver and no command wants it.
func (d *Dispatcher) RunInBackground(ctx context.Context, home string, idle time.Duration) error {
	running, wanted := os.NewFile(lockFD, runningLock), flock.New(filepath.Join(home, wantedLock))
	// Commands that wait for the one lock must then find the other free.
	defer wanted.Close()
	defer running.Close()

	d.log.Info("started", "pid", os.Getpid())
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		d.log.Info("ending", "reason", d.awaitEnd(ctx, wanted, idle))
	}()
	return d.Run(ctx)
}

// awaitEnd returns why the dispatcher should end. Unless it was told to, it then holds wanted.
func (d *Dispatcher) awaitEnd(ctx context.Context, wanted *flock.Flock, idle time.Duration) string {
	// A server that restarts itself is back within this time. Commands that run start a killed one again.
	const busGone = time.Second
	for busy, connected := time.Now(), time.Now(); ctx.Err() == nil; feed.Pause(ctx, min(idle, busGone/8)) {
		if d.store.Bus.Connected() {
			connected = time.Now()
		} else if time.Since(connected) >= busGone {
			if alone, err := wanted.TryLock(); alone || err != nil {
				return "the bus has stopped"
			}
		}
		if time.Since(busy) >= idle {
			if d.caughtUp(ctx, wanted) {
				return "nothing is left to deliver"
			}
			busy = time.Now()
		}
	}
	return "told to stop"
}

func (d *Dispatcher) caughtUp(ctx context.Context, wanted *flock.Flock) bool {
	if alone, _ := wanted.TryLock(); !alone {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second) // A command may be waiting for the lock.
	defer cancel()
	hooks, err := List(ctx, d.store.Bus)
	if err == nil && !slices.ContainsFunc(hooks, func(s Status) bool { return s.Lag > 0 }) {
		return true
	}
	_ = wanted.Unlock()
	return false
}

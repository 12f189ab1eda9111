// Package home keeps the embedded bus's folder: who may use it, and the one server that it has.
package home

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	// ErrInsideTurn refuses a process that a host or a check started.
	ErrInsideTurn = errors.New("this command runs inside a governed turn, which " +
		"may not act on the bus that governs it: run it from your own terminal")
	// ErrDamaged begins the error of a server that will not start on its store.
	ErrDamaged = errors.New("the bus's store is damaged")
	// ErrRunning refuses a second server.
	ErrRunning = errors.New("this home's bus is already running: end it with `loopx serve --stop`")
)

const (
	markFile       = "mark"
	subscriberFile = "subscriber.json"
	maxLogSize     = 1 << 20
)

// Home is the bus's folder under LOOPX_HOME.
type Home struct{ root, dir string }

// Login is what a client needs to connect to the server. The socket hands it out.
type Login struct {
	Port             int       `json:"port"`
	SubscriberSecret string    `json:"password"`
	OperatorSecret   string    `json:"operator_secret,omitempty"` // never on disk
	LogID            string    `json:"log_id,omitempty"`
	Started          time.Time `json:"started,omitzero"`
}

// Address is where the server listens.
func (p Login) Address() string { return "127.0.0.1:" + strconv.Itoa(p.Port) }

// URL is Address for a NATS client.
func (p Login) URL() string { return "nats://" + p.Address() }

// At names the folder under root without touching it.
func At(root string) (Home, error) {
	if root == "" {
		return Home{}, errors.New("the embedded bus needs a folder: set LOOPX_HOME")
	}
	root, err := filepath.Abs(root)
	return Home{root, filepath.Join(root, "bus")}, err
}

// Open is At, but creates the folder if need be and closes it to other users.
// It also hides this process's memory, which is about to hold the operator's secret.
func Open(root string) (Home, error) {
	h, err := At(root)
	if err != nil {
		return h, err
	}
	err = errors.Join(HideMemory(), h.prepare())
	closed := errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission)
	if closed && ownLimit() < math.MaxInt64 {
		return h, ErrInsideTurn // a turn's commands bear a mark, and cannot see their home
	}
	if err != nil {
		return h, fmt.Errorf("cannot use %s for the bus; mend that, or set LOOPX_HOME to another folder: %w",
			h.root, err)
	}
	return h, nil
}

func (h Home) prepare() error {
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(h.dir)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return errors.New("it belongs to another user")
	}
	if info.Mode().Perm() != 0o700 {
		if err := os.Chmod(h.dir, 0o700); err != nil {
			return err
		}
	}
	// A symbolic link is made whole or not at all, and only once.
	err = os.Symlink(strconv.FormatUint(ownLimit(), 10), h.path(markFile))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (h Home) path(name string) string { return filepath.Join(h.dir, name) }

// Root is LOOPX_HOME.
func (h Home) Root() string { return h.root }

// StoreDir is where JetStream keeps its files.
func (h Home) StoreDir() string { return h.dir }

// LogFile holds the server's warnings and errors.
func (h Home) LogFile() string { return h.path("server.log") }

// mark returns the hard RLIMIT_LOCKS of whoever made the home. Hosts and checks run with a lower one,
// which their children inherit and cannot raise.
func (h Home) mark() (uint64, error) {
	text, err := os.Readlink(h.path(markFile))
	if err != nil {
		return 0, fmt.Errorf("read the bus's folder: %w", err)
	}
	return strconv.ParseUint(strings.TrimSpace(text), 10, 64)
}

// checkOutsideTurn returns the mark, unless this process is below it.
func (h Home) checkOutsideTurn() (uint64, error) {
	mark, err := h.mark()
	if err == nil && ownLimit() < mark {
		err = ErrInsideTurn
	}
	return mark, err
}

// NewLogin returns the port and the subscribers' password, which stay the same from start to start if they can.
func (h Home) NewLogin() (Login, error) {
	login, saved := h.savedLogin()
	if saved && portIsFree(login) {
		return login, nil
	}
	if !saved {
		login = Login{SubscriberSecret: rand.Text()}
	}
	for range 100 {
		// Below the range from which systems number outgoing connections.
		login.Port = 20000 + mathrand.IntN(12000)
		if portIsFree(login) {
			text, _ := json.Marshal(login)
			return login, os.WriteFile(h.path(subscriberFile), text, 0o600)
		}
	}
	return login, errors.New("the embedded bus cannot listen on any port of 127.0.0.1")
}

func (h Home) savedLogin() (login Login, ok bool) {
	text, err := os.ReadFile(h.path(subscriberFile))
	if err != nil {
		return login, false
	}
	err = json.Unmarshal(text, &login)
	return login, err == nil
}

func portIsFree(login Login) bool {
	listener, err := net.Listen("tcp", login.Address())
	return err == nil && listener.Close() == nil
}

// Log returns a writer to LogFile that starts the file afresh when it has grown large.
func (h Home) Log() io.Writer { return logWriter(h.LogFile()) }

type logWriter string

func (path logWriter) Write(line []byte) (int, error) {
	file, err := path.open()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(line)
}

func (path logWriter) open() (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(string(path)); err == nil && info.Size() > maxLogSize {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(string(path), flags, 0o600)
}

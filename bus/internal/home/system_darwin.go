package home

import (
	"crypto/rand"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// macOS has no RLIMIT_LOCKS, so nothing marks a turn: the socket checks only the user and the proof.

func HideMemory() error { return nil }

func ownLimit() uint64 { return math.MaxUint64 }

func peer(socket int) (uid int, limit uint64, err error) {
	who, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	return int(who.Uid), math.MaxUint64, nil
}

func shortAlias(dir string) (alias string, release func(), err error) {
	alias = "/tmp/loopx-" + rand.Text()
	return alias, func() { os.Remove(alias) }, os.Symlink(dir, alias)
}

func ownProgram() (string, error) { return os.Executable() }

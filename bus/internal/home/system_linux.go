package home

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// HideMemory keeps the user's other processes from tracing this one or reading its memory.
func HideMemory() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

func ownLimit() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) // It fails only for an unknown resource.
	return limit.Max
}

// peer returns the user and the hard RLIMIT_LOCKS of the process at the other end of a socket.
func peer(socket int) (uid int, limit uint64, err error) {
	who, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", who.Pid))
	if err != nil {
		return 0, 0, err
	}
	_, row, _ := strings.Cut(string(limits), "Max file locks")
	var soft, hard string
	if _, err := fmt.Sscan(row, &soft, &hard); err != nil {
		return 0, 0, errors.New("its limit on file locks is not shown in /proc")
	}
	if hard == "unlimited" {
		return int(who.Uid), unix.RLIM_INFINITY, nil
	}
	limit, err = strconv.ParseUint(hard, 10, 64)
	return int(who.Uid), limit, err
}

func shortAlias(dir string) (alias string, release func(), err error) {
	file, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d", file.Fd()), func() { file.Close() }, nil
}

// ownProgram finds this program even if its file has been deleted.
func ownProgram() (string, error) {
	if path, err := os.Executable(); err == nil && unix.Access(path, unix.X_OK) == nil {
		return path, nil
	}
	return "/proc/self/exe", nil
}

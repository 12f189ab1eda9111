package home

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// serverName is argv[0] of the background server.
	serverName = "loopx-bus"
	// reportFD is a pipe that the server closes when it is ready, after writing the reason if it never will be.
	reportFD = 3
)

// canServe says that this program calls RunIfServer. Starting one that does not would run its main again.
var canServe atomic.Bool

// spawn starts the background server, and waits until it is ready or has ended.
func (h Home) spawn(ctx context.Context) error {
	if !canServe.Load() {
		return errors.New("no bus is running, and this program cannot start one: it does not call bus.RunHelper")
	}
	program, err := ownProgram()
	if err != nil {
		return err
	}
	log, err := logWriter(h.LogFile()).open()
	if err != nil {
		return fmt.Errorf("start the embedded bus: %w", err)
	}
	defer log.Close()
	report, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	server := &exec.Cmd{
		Path: program, Args: []string{serverName, h.root}, Dir: "/", Env: []string{},
		Stderr: log, ExtraFiles: []*os.File{reporter}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = server.Start()
	reporter.Close()
	if err != nil {
		return fmt.Errorf("start the embedded bus: %w", err)
	}
	go server.Wait() //nolint:errcheck // Only to reap it.
	defer context.AfterFunc(ctx, func() { report.Close() })()
	failure, _ := io.ReadAll(report)
	if details, isDamage := strings.CutPrefix(string(failure), ErrDamaged.Error()); isDamage {
		return fmt.Errorf("%w%s", ErrDamaged, details)
	}
	if len(failure) > 0 {
		return errors.New(string(failure))
	}
	return ctx.Err()
}

// RunIfServer runs serve and exits, if spawn started this process. Otherwise it returns.
func RunIfServer(serve func(ctx context.Context, root string, ready func()) error) {
	if len(os.Args) != 2 || os.Args[0] != serverName {
		canServe.Store(true)
		return
	}
	CloseInherited()
	report := os.NewFile(reportFD, "report")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx, os.Args[1], func() { report.Close() })
	stop()
	if err != nil && !errors.Is(err, ErrRunning) {
		fmt.Fprint(report, err)
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// CloseInherited lets go of the pipes and locks that the first command's own caller left open.
// What Go opened itself is marked close-on-exec.
func CloseInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > reportFD {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
}

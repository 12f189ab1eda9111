package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"loopx/workers/proc"
)

// stopGrace is how long a process may take to end before it is killed.
const stopGrace = 15 * time.Second

// command returns a command that is interrupted when the bench ends.
func (b *bench) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay, cmd.SysProcAttr = stopGrace, &syscall.SysProcAttr{}
	return cmd
}

// output runs a command that must succeed, and returns what it printed.
func (b *bench) output(cmd *exec.Cmd) string {
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	b.time(cmd)
	return strings.TrimSpace(stdout.String())
}

// time runs a command that must succeed, and returns how long it took from start to exit.
func (b *bench) time(cmd *exec.Cmd) time.Duration {
	said := proc.NewCapture(1000)
	if cmd.Stderr = said; cmd.Stdout == nil {
		cmd.Stdout = said
	}
	started := time.Now()
	if err := cmd.Run(); err != nil {
		b.fatalf("%s %s: %w: %s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, tail(said.Bytes()))
	}
	return time.Since(started)
}

func tail(output []byte) string {
	return strings.TrimSpace(string(output[max(0, len(output)-600):]))
}

// server is a process that runs beside the measurement.
type server struct {
	*process.Process
	logFile string
	exited  chan struct{}
	stop    func()
}

// serve starts a server. It is stopped after whatever is started later, and so may depend on it.
func (b *bench) serve(cmd *exec.Cmd) *server {
	logFile, err := os.CreateTemp(b.dir, filepath.Base(cmd.Path)+"-*.log")
	b.check(err)
	defer logFile.Close()
	ctx, cancel := context.WithCancel(context.Background())
	own := exec.CommandContext(ctx, cmd.Path, cmd.Args[1:]...)
	own.Dir, own.Env, own.Stdout, own.Stderr, own.SysProcAttr = cmd.Dir, cmd.Env, logFile, logFile, cmd.SysProcAttr
	own.SysProcAttr.Setpgid = true // out of Ctrl-C's reach
	own.Cancel, own.WaitDelay = func() error { return own.Process.Signal(os.Interrupt) }, stopGrace

	s := &server{logFile: logFile.Name(), exited: make(chan struct{})}
	s.stop = func() {
		cancel()
		<-s.exited
	}
	b.check(own.Start())
	b.cleanup(s.stop)
	go func() {
		_ = own.Wait() // whoever needs the server notices
		close(s.exited)
	}()
	s.Process = &process.Process{Pid: int32(own.Process.Pid)}
	return s
}

func (s *server) printed() []byte {
	output, _ := os.ReadFile(s.logFile)
	return output
}

// awaitServer calls try until it succeeds, and fails at once if the server exits.
func (b *bench) awaitServer(s *server, name string, try func() error) {
	b.await(name, func() error {
		select {
		case <-s.exited:
			b.fatalf("%s has exited: %s", name, tail(s.printed()))
		default:
		}
		return try()
	})
}

// awaitText waits until a server has printed text.
func (b *bench) awaitText(s *server, name, text string) {
	b.awaitServer(s, name, func() error {
		if output := s.printed(); !bytes.Contains(output, []byte(text)) {
			return fmt.Errorf("it printed only %q", tail(output))
		}
		return nil
	})
}

func (b *bench) resident(s *server) uint64 {
	memory, err := s.MemoryInfo()
	if err != nil {
		b.fatalf("%w: %s", err, tail(s.printed()))
	}
	return memory.RSS
}

func (b *bench) cpuTime(s *server) time.Duration {
	used, err := s.Times()
	b.check(err)
	return time.Duration((used.User + used.System) * float64(time.Second))
}

// peakMemory runs a command and samples its resident memory. The kernel's own figure will not do:
// on Linux a child starts with its parent's peak.
func (b *bench) peakMemory(cmd *exec.Cmd) (peak uint64) {
	b.check(cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for child := (&process.Process{Pid: int32(cmd.Process.Pid)}); ; {
		select {
		case err := <-exited:
			b.check(err)
			return peak
		case <-time.After(2 * time.Millisecond):
			if memory, err := child.MemoryInfo(); err == nil {
				peak = max(peak, memory.RSS)
			}
		}
	}
}

func (b *bench) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	b.check(err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	b.check(err)
	return port
}

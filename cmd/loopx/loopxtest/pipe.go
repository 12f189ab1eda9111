package loopxtest

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Pipe is a named pipe in $WORLD, through which a test and a host's script wait for each other.
type Pipe struct {
	world *World
	path  string
	held  *os.File
}

// Pipe makes $WORLD/name.
func (w *World) Pipe(name string) *Pipe {
	w.T.Helper()
	p := &Pipe{world: w, path: filepath.Join(w.Dir, name)}
	if err := syscall.Mkfifo(p.path, 0o666); err != nil {
		w.T.Fatal(err)
	}
	return p
}

// open blocks until the script opens the other end.
func (p *Pipe) open(flag int) *os.File {
	p.world.T.Helper()
	opened := make(chan *os.File, 1)
	go func() {
		file, _ := os.OpenFile(p.path, flag, 0)
		opened <- file
	}()
	select {
	case file := <-opened:
		p.world.T.Cleanup(func() { file.Close() })
		_ = file.SetDeadline(time.Now().Add(patience))
		return file
	case <-time.After(patience):
		p.world.T.Fatalf("nobody opened %s", p.path)
		return nil
	}
}

// AwaitLine returns once a script has written a line to the pipe.
func (p *Pipe) AwaitLine() {
	p.world.T.Helper()
	p.held = p.open(os.O_RDONLY)
	if _, err := bufio.NewReader(p.held).ReadString('\n'); err != nil {
		p.world.T.Fatal(err)
	}
}

// AwaitWritersGone returns once every process that inherited the pipe has ended. It follows AwaitLine.
func (p *Pipe) AwaitWritersGone() {
	p.world.T.Helper()
	if _, err := io.Copy(io.Discard, p.held); err != nil {
		p.world.T.Fatalf("a process still holds %s: %v", p.path, err)
	}
}

// Release lets a script that reads the pipe go on.
func (p *Pipe) Release() {
	p.world.T.Helper()
	p.open(os.O_WRONLY).Close()
}

package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"time"
)

const (
	// linger bounds the wait for a pipe that some process outside the tree still holds.
	linger = 100 * time.Millisecond
	// maxPipeSize is the most that an unprivileged process can leave unread in a pipe.
	maxPipeSize = 1 << 20
)

// streams copies between a process and those of its streams that are not files. os/exec would
// either wait for ever on a pipe that is held open, or drop output that a slow writer is owed.
type streams struct {
	childEnds []*os.File
	input     *os.File
	outputs   []*os.File
	copying   sync.WaitGroup
}

func (s *streams) connect(cmd *exec.Cmd, spec Spec) (err error) {
	cmd.Stdin, err = s.feed(spec.Stdin)
	if err != nil {
		return err
	}
	cmd.Stdout, err = s.collect(spec.Stdout)
	if err != nil {
		return err
	}
	if spec.Stderr != nil && reflect.ValueOf(spec.Stderr).Comparable() && spec.Stderr == spec.Stdout {
		cmd.Stderr = cmd.Stdout // one pipe keeps the two in order
		return nil
	}
	cmd.Stderr, err = s.collect(spec.Stderr)
	return err
}

func (s *streams) feed(from io.Reader) (io.Reader, error) {
	if _, isFile := from.(*os.File); isFile || from == nil {
		return from, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childEnds = append(s.childEnds, r)
	s.input = w
	go func() { // never waited for, since from may block
		defer w.Close()
		_, _ = io.Copy(w, from)
	}()
	return r, nil
}

func (s *streams) collect(to io.Writer) (io.Writer, error) {
	if _, isFile := to.(*os.File); isFile || to == nil {
		return to, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childEnds = append(s.childEnds, w)
	s.outputs = append(s.outputs, r)
	s.copying.Go(func() {
		defer r.Close()
		if _, err := io.Copy(to, r); errors.Is(err, os.ErrDeadlineExceeded) {
			// The deadline may have passed while to was busy, with output still in the pipe.
			_ = r.SetReadDeadline(time.Now().Add(linger))
			rest, _ := io.ReadAll(io.LimitReader(r, maxPipeSize))
			_, _ = to.Write(rest)
		}
	})
	return w, nil
}

func (s *streams) closeChildEnds() {
	for _, f := range s.childEnds {
		f.Close()
	}
}

// finish delivers the rest of the output, once the tree has ended.
func (s *streams) finish() {
	if s.input != nil {
		s.input.Close()
	}
	for _, r := range s.outputs {
		_ = r.SetReadDeadline(time.Now().Add(linger))
	}
	s.copying.Wait()
}

package proc

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

const (
	// grace is the time between TERM and KILL.
	grace = time.Second
	// patience is how long KILL is repeated. Only a process stuck in the kernel outlasts it.
	patience = 10 * time.Second
)

// end ends every process of the tree. With none left, it costs one search.
func end(t tree) error {
	if alive, err := t.signal(0); err != nil || !alive {
		return err
	}
	_, _ = t.signal(syscall.SIGTERM)
	_, _ = t.signal(syscall.SIGCONT) // a stopped process cannot act on TERM
	if repeat(t, 0, grace) || repeat(t, syscall.SIGKILL, patience) {
		return nil
	}
	return fmt.Errorf("processes with mark %s still run %v after being killed", t.id(), patience)
}

// repeat signals the tree until it is empty, and reports whether that happened in time.
func repeat(t tree, sig syscall.Signal, limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for pause := 500 * time.Microsecond; time.Now().Before(deadline); pause = min(2*pause, 20*time.Millisecond) {
		if alive, err := t.signal(sig); err == nil && !alive {
			return true
		}
		time.Sleep(pause)
	}
	return false
}

// endAll ends, side by side, the trees that ids name. An id that can name none is skipped.
func endAll(ids []string) error {
	results := make(chan error)
	for _, id := range ids {
		go func() {
			var err error
			if t, ok := parseTree(id); ok {
				err = end(t)
			}
			results <- err
		}()
	}
	var err error
	for range ids {
		err = errors.Join(err, <-results)
	}
	return err
}

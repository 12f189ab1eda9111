package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// bench is to a measurement what testing.T is to a test: it has a folder and a context, a failure
// ends it, and it cleans up after itself. Its methods are for one goroutine.
type bench struct {
	options
	ctx context.Context
	dir string
	// source is the product's module, and program the binary that was built from it.
	source, program string
	// countsFlushes is set if the system counts the disk's flushes.
	countsFlushes bool

	cleanups []func()
}

// failure carries an error from Fatal to the scope that it ends.
type failure struct{ error }

// scope runs body on a bench with a new folder, and then removes all that it made.
func (b *bench) scope(name string, body func(*bench)) (err error) {
	inner := *b
	if inner.dir, err = os.MkdirTemp(b.dir, name+"-"); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(b.ctx)
	inner.ctx, inner.cleanups = ctx, nil
	defer func() {
		cancel()
		for _, cleanup := range slices.Backward(inner.cleanups) {
			cleanup()
		}
		err = errors.Join(err, os.RemoveAll(inner.dir))
	}()
	// PostgreSQL may run as another user, who must be able to pass through.
	return errors.Join(os.Chmod(inner.dir, 0o711), catch(func() { body(&inner) }))
}

// catch returns the failure that ended body, if one did.
func catch(body func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	body()
	return nil
}

func (b *bench) Context() context.Context { return b.ctx }
func (b *bench) Helper()                  {}
func (b *bench) Fatal(args ...any)        { b.fatalf("%s", fmt.Sprint(args...)) }

func (b *bench) fatalf(format string, args ...any) { b.check(fmt.Errorf(format, args...)) }

func (b *bench) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// cleanup registers a function to call once the context has ended, the last one first.
func (b *bench) cleanup(f func()) { b.cleanups = append(b.cleanups, f) }

// folder makes a new folder whose name begins with name.
func (b *bench) folder(name string) string {
	dir, err := os.MkdirTemp(b.dir, name+"-")
	b.check(err)
	return dir
}

func (b *bench) write(path, content string) {
	b.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
}

func (b *bench) sleep(d time.Duration) {
	select {
	case <-b.ctx.Done():
		b.check(b.ctx.Err())
	case <-time.After(d):
	}
}

// patience is how long anything may show no progress before the measurement fails.
const patience = time.Minute

// await calls try until it succeeds.
func (b *bench) await(what string, try func() error) {
	for deadline := time.Now().Add(patience); ; b.sleep(time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			b.fatalf("waiting for %s: %w", what, err)
		}
	}
}

// fewRuns is how often the slowest commands, and the rows of the wide table, are repeated.
const fewRuns = 3

// medians calls the trials in turn, once to warm up and then so many times, and returns the median
// of each. Taking turns spreads the machine's drift over all of them.
func medians(times int, trials ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(trials))
	for range times + 1 {
		for i, trial := range trials {
			samples[i] = append(samples[i], trial())
		}
	}
	result := make([]time.Duration, len(trials))
	for i, taken := range samples {
		result[i] = median(taken[1:])
	}
	return result
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

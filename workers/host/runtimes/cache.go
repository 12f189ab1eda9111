// Package runtimes installs what hosts need into loopx's cache: Node, pinned npm packages and tools.
package runtimes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"loopx/workers/host"
	"loopx/workers/proc"
)

const (
	installTimeout = 15 * time.Minute
	lockRetry      = 50 * time.Millisecond
	outputKept     = 2000
)

// ErrNoConda says that nothing here can install from conda-forge.
var ErrNoConda = errors.New("neither micromamba nor conda is on PATH")

// Cache is a folder of installs. Any number of processes may fill it at once, and one that is
// killed leaves nothing that passes for complete.
type Cache struct {
	Dir string
	// Env is the environment of the installers.
	Env []string
	// Progress may be nil.
	Progress func(host.Step)
}

// For returns the cache of a turn.
func For(config host.Config) Cache {
	return Cache{Dir: config.CacheDir, Env: config.Env, Progress: config.Progress}
}

// Conda returns the program on PATH that can fetch Node, if there is one.
func (c Cache) Conda() (string, bool) {
	for _, name := range []string{"micromamba", "conda"} {
		if path, err := proc.LookPath(name, "/", c.Env); err == nil {
			return path, true
		}
	}
	return "", false
}

// fetch installs one package of conda-forge in a folder of the cache, and returns its bin folder.
func (c Cache) fetch(ctx context.Context, folder, spec string, flags ...string) (string, error) {
	conda, found := c.Conda()
	if !found {
		return "", ErrNoConda
	}
	c.report("fetching " + spec + " from conda-forge with " + filepath.Base(conda) + " (first use only)")
	prefix := filepath.Join(c.Dir, folder)
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	create := []string{
		conda, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec,
	}
	_, err := run(ctx, c.Dir, c.Env, append(create, flags...)...)
	return filepath.Join(prefix, "bin"), err
}

// link is the last step of an install, so that a link which leads somewhere means a complete one.
func link(target, path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.Symlink(target, path)
}

// WithTool returns env with program on its PATH. If it is not there, it is fetched on first use,
// in the conda-forge package of the given name.
func (c Cache) WithTool(ctx context.Context, env []string, program, pkg string) ([]string, error) {
	if _, err := proc.LookPath(program, "/", env); err == nil {
		return env, nil
	}
	// The link has a folder to itself, so that nothing else of the package gets on PATH.
	path := filepath.Join(c.Dir, pkg+"-bin", program)
	err := c.once(ctx, path, func() error {
		bin, err := c.fetch(ctx, pkg, pkg)
		if err != nil {
			return err
		}
		return link(filepath.Join(bin, program), path)
	})
	return host.PrependPath(env, filepath.Dir(path)), err
}

// once calls create, under a lock, unless path exists. create must make path last.
func (c Cache) once(ctx context.Context, path string, create func() error) error {
	if exists(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked {
		c.report("waiting for another loopx to finish installing " + filepath.Base(path))
		if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
			return fmt.Errorf("lock %s: %w", lock.Path(), err)
		}
	}
	if exists(path) {
		return nil
	}
	return create()
}

func (c Cache) report(text string) {
	if c.Progress != nil {
		c.Progress(host.Step{Kind: host.StepSetup, Text: text})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// run returns what a command printed. That is also in the error if the command fails.
func run(ctx context.Context, dir string, env []string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	capture := proc.NewCapture(outputKept)
	exit, err := proc.Run(ctx, proc.Spec{Argv: argv, Dir: dir, Env: env, Stdout: capture, Stderr: capture})
	if err := errors.Join(err, ctx.Err()); err != nil {
		return "", err
	}
	output := strings.TrimSpace(string(capture.Bytes()))
	if exit.Code != 0 {
		return "", fmt.Errorf("%s failed (%s): %s", filepath.Base(argv[0]), exit, output)
	}
	return output, nil
}

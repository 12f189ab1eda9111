// Package nodejs installs Node and pinned npm packages into loopx's cache.
package nodejs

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

// ErrNoNode says what to install.
var ErrNoNode = errors.New("dsh needs Node 22.19 or later, with npm: install Node 24 from https://nodejs.org " +
	"and put it on PATH, or install micromamba or conda and loopx will fetch Node itself")

// Cache is a folder of installs. Any number of processes may fill it at once, and one that is
// killed leaves nothing that passes for complete.
type Cache struct {
	Dir string
	// Env is the environment of the installers.
	Env []string
	// Progress may be nil.
	Progress func(host.Step)
}

// Node returns the path of the link to the Node that was chosen, and whether that Node is there.
func (c Cache) Node() (string, bool) {
	link := filepath.Join(c.Dir, "node")
	return link, exists(link)
}

// EnsureNode chooses a Node if none is chosen yet: the one on PATH, else one from conda-forge.
func (c Cache) EnsureNode(ctx context.Context) (string, error) {
	link, _ := c.Node()
	return link, c.once(ctx, link, func() error {
		node, _, err := c.NodeOnPath(ctx)
		if err != nil {
			conda, found := c.Conda()
			if !found {
				return fmt.Errorf("%w (%w)", ErrNoNode, err)
			}
			if node, err = c.fetchNode(ctx, conda); err != nil {
				return fmt.Errorf("%w (%w)", ErrNoNode, err)
			}
		}
		// The link is made last, so it also says that a fetched Node is complete.
		return errors.Join(os.RemoveAll(link), os.Symlink(node, link))
	})
}

// NodeOnPath returns the real path and the version of the Node on PATH, if it is new enough.
func (c Cache) NodeOnPath(ctx context.Context) (path, version string, err error) {
	return c.Inspect(ctx, "node")
}

// Inspect does the same for any Node. The real path sees through the shims of version managers.
func (c Cache) Inspect(ctx context.Context, node string) (path, version string, err error) {
	output, err := run(ctx, "/", c.Env, node, "--no-warnings", "-p", `process.versions.node + " " + process.execPath`)
	if err != nil {
		return "", "", err
	}
	version, path, _ = strings.Cut(output[strings.LastIndex(output, "\n")+1:], " ")
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < 22 || major == 22 && minor < 19 {
		return "", "", fmt.Errorf("%s is version %s", node, version)
	}
	return path, version, nil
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

func (c Cache) fetchNode(ctx context.Context, conda string) (string, error) {
	c.report("fetching Node 24 from conda-forge with " + filepath.Base(conda) + " (first use only)")
	prefix := filepath.Join(c.Dir, "node-24")
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	_, err := run(ctx, c.Dir, c.Env, conda, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "nodejs=24")
	if err != nil {
		return "", err
	}
	path, _, err := c.Inspect(ctx, filepath.Join(prefix, "bin", "node"))
	return path, err
}

// once calls create, under a lock, unless path exists. create must make path last.
func (c Cache) once(ctx context.Context, path string, create func() error) error {
	if exists(path) {
		return nil
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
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
	if err = errors.Join(err, ctx.Err()); err != nil {
		return "", err
	}
	output := strings.TrimSpace(string(capture.Bytes()))
	if exit.Code != 0 {
		return "", fmt.Errorf("%s failed (%s): %s", filepath.Base(argv[0]), exit, output)
	}
	return output, nil
}

package runtimes

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"loopx/workers/host"
)

// ErrNoNode says what to install.
var ErrNoNode = errors.New("dsh needs Node 22.19 or later, with npm: install Node 24 from https://nodejs.org " +
	"and put it on PATH, or install micromamba or conda and loopx will fetch Node itself")

// Node returns the path of the link to the Node that was chosen, and whether that Node is there.
func (c Cache) Node() (string, bool) {
	path := filepath.Join(c.Dir, "node")
	return path, exists(path)
}

// ensureNode chooses a Node if none is chosen yet: the one on PATH, else one from conda-forge.
func (c Cache) ensureNode(ctx context.Context) (string, error) {
	path, _ := c.Node()
	return path, c.once(ctx, path, func() error {
		node, _, unfit := c.Inspect(ctx, "node")
		if unfit == nil {
			return link(node, path)
		}
		node, err := c.fetchNode(ctx)
		if err != nil {
			return fmt.Errorf("%w (%w; %w)", ErrNoNode, unfit, err)
		}
		return link(node, path)
	})
}

func (c Cache) fetchNode(ctx context.Context) (string, error) {
	bin, err := c.fetch(ctx, "node-24", "nodejs=24")
	if err != nil {
		return "", err
	}
	node, _, err := c.Inspect(ctx, filepath.Join(bin, "node"))
	return node, err
}

// Inspect returns the version of a Node that is new enough, and its real path, which sees through
// the shims of version managers.
func (c Cache) Inspect(ctx context.Context, node string) (path, version string, err error) {
	output, err := run(ctx, "/", c.Env, node, "--no-warnings", "-p", `process.versions.node + " " + process.execPath`)
	if err != nil {
		return "", "", err
	}
	version, path, _ = strings.Cut(output[strings.LastIndex(output, "\n")+1:], " ")
	var major, minor int
	_, err = fmt.Sscanf(version, "%d.%d", &major, &minor)
	if err != nil || major < 22 || major == 22 && minor < 19 {
		return "", "", fmt.Errorf("%s is version %s", node, version)
	}
	return path, version, nil
}

// WithNode returns env with the folder of node, and so its npm, first on PATH.
func WithNode(env []string, node string) ([]string, error) {
	node, err := filepath.EvalSymlinks(node)
	return host.PrependPath(env, filepath.Dir(node)), err
}

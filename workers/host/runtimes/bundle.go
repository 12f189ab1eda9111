package runtimes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"loopx/events"
)

// Bundle is a set of npm packages, pinned by a lock file.
type Bundle struct {
	Name string
	// Manifest and Lock are the contents of package.json and package-lock.json.
	Manifest, Lock []byte
}

// Path returns the folder of a bundle, which changes with its pins, and whether it is installed.
func (c Cache) Path(bundle Bundle) (string, bool) {
	dir := filepath.Join(c.Dir, bundle.Name+"-"+events.DigestOf(bundle.Lock).Short())
	return dir, exists(filepath.Join(dir, "node_modules"))
}

// Ensure installs Node and the bundle, where they are missing, and returns the bundle's folder.
// No install script runs.
func (c Cache) Ensure(ctx context.Context, bundle Bundle) (string, error) {
	node, err := c.ensureNode(ctx)
	if err != nil {
		return "", err
	}
	dir, _ := c.Path(bundle)
	if err := c.once(ctx, filepath.Join(dir, "node_modules"), func() error { return c.install(ctx, node, bundle, dir) }); err != nil {
		return "", fmt.Errorf("install %s: %w", bundle.Name, err)
	}
	return dir, nil
}

// install fills a staging folder, and moves the packages into dir only when all are there.
func (c Cache) install(ctx context.Context, node string, bundle Bundle, dir string) error {
	c.report("installing " + bundle.Name + " with npm (first use only)")
	staging := filepath.Join(dir, "staging")
	defer os.RemoveAll(staging)
	env, err := WithNode(c.Env, node)
	err = errors.Join(err, os.RemoveAll(staging), os.Mkdir(staging, 0o700),
		os.WriteFile(filepath.Join(staging, "package.json"), bundle.Manifest, 0o600),
		os.WriteFile(filepath.Join(staging, "package-lock.json"), bundle.Lock, 0o600))
	if err != nil {
		return err
	}
	// The launcher of dsh's sandbox is an optional dependency, which a user's settings may omit.
	_, err = run(ctx, staging, env, "npm", "ci", "--legacy-peer-deps", "--ignore-scripts", "--include=optional",
		"--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")
	if err != nil {
		return err
	}
	c.report("installed " + bundle.Name)
	return os.Rename(filepath.Join(staging, "node_modules"), filepath.Join(dir, "node_modules"))
}

package runtimes

import (
	"context"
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
	install := func() error { return c.install(ctx, node, bundle, dir) }
	if err := c.once(ctx, filepath.Join(dir, "node_modules"), install); err != nil {
		return "", fmt.Errorf("install %s: %w", bundle.Name, err)
	}
	return dir, nil
}

// stage makes dir anew, with what npm needs to install the bundle.
func (b Bundle) stage(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "package.json"), b.Manifest, 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "package-lock.json"), b.Lock, 0o600)
}

// install fills a staging folder, and moves the packages into dir only when all are there.
func (c Cache) install(ctx context.Context, node string, bundle Bundle, dir string) error {
	c.report("installing " + bundle.Name + " with npm (first use only)")
	staging := filepath.Join(dir, "staging")
	defer os.RemoveAll(staging)
	if err := bundle.stage(staging); err != nil {
		return err
	}
	env, err := WithNode(c.Env, node)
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

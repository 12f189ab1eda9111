package runtimes

import (
	"context"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
)

// Program returns the real path of one version of a program of conda-forge that needs no other package.
func (c Cache) Program(ctx context.Context, name, version string) (string, error) {
	folder := name + "-" + version
	path := filepath.Join(c.Dir, folder+"-bin", name)
	err := c.once(ctx, path, func() error {
		bin, err := c.fetch(ctx, folder, name+"="+version, "--no-deps")
		if err != nil {
			return err
		}
		return link(filepath.Join(bin, name), path)
	})
	if err != nil {
		return "", fmt.Errorf("install %s: %w", folder, err)
	}
	return filepath.EvalSymlinks(path)
}

// PackageFile returns the path of one file of an npm package that is too large to unpack whole. integrity is the
// package's hash, as a lock file has it.
func (c Cache) PackageFile(ctx context.Context, spec, integrity, file string) (string, error) {
	path := filepath.Join(c.Dir, "npm-files", spec, file)
	return path, c.once(ctx, path, func() error {
		staging := path + ".staging"
		defer os.RemoveAll(staging)
		if err := os.MkdirAll(staging, 0o700); err != nil {
			return err
		}
		archive, err := run(ctx, staging, c.Env, "npm", "pack", "--no-update-notifier", "--loglevel=error", spec)
		if err != nil {
			return err
		}
		content, err := os.ReadFile(filepath.Join(staging, archive))
		if err != nil {
			return err
		}
		if sum := sha512.Sum512(content); "sha512-"+base64.StdEncoding.EncodeToString(sum[:]) != integrity {
			return fmt.Errorf("%s does not have its pinned hash", spec)
		}
		if _, err := run(ctx, staging, c.Env, "tar", "-xzf", archive, "package/"+file); err != nil {
			return err
		}
		return os.Rename(filepath.Join(staging, "package", file), path)
	})
}

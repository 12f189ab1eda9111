package backup

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"loopx/bus"
	"loopx/events"
	"loopx/workers/workspace"
	"loopx/workers/workspace/gitstore"
)

const (
	// stagingFolder, in the home, takes a backup's files until all of them have been read.
	stagingFolder = "restoring"
	maxManifest   = 64 << 10
)

var errUnreadable = errors.New("it is not a whole backup from `loopx backup`")

// read gives take each entry, and fails unless the file's checksum then holds.
func read(ctx context.Context, file io.Reader, take func(*tar.Header, io.Reader) error) (manifest Manifest, err error) {
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return manifest, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	entries := tar.NewReader(blamed{unpacked})
	for ctx.Err() == nil {
		header, err := entries.Next()
		if errors.Is(err, errUnreadable) {
			return manifest, err
		}
		if err != nil {
			return manifest, fmt.Errorf("%w: it has no manifest", errUnreadable)
		}
		if header.Name == manifestEntry {
			return readManifest(entries, blamed{unpacked})
		}
		if err := take(header, entries); err != nil {
			return manifest, err
		}
	}
	return manifest, ctx.Err()
}

// blamed tells the file's faults from those of the disk that it is unpacked to.
type blamed struct{ io.Reader }

func (b blamed) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return n, err
}

func readManifest(entry, rest io.Reader) (manifest Manifest, err error) {
	if err := json.NewDecoder(io.LimitReader(entry, maxManifest)).Decode(&manifest); err != nil {
		return manifest, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	if _, err := io.Copy(io.Discard, rest); err != nil {
		return manifest, err
	}
	if manifest.FormatVersion > formatVersion {
		return manifest, fmt.Errorf("it has format %d, and was %w", manifest.FormatVersion, events.ErrNewer)
	}
	return manifest, nil
}

// Occupied reports whether a restore would replace a bus's store, or trees, which may be those of another bus's goals.
func Occupied(home string) bool { return hasStore(home) || workspace.HasProjects(home) }

func hasStore(home string) bool {
	_, err := os.Stat(filepath.Join(home, bus.StorePath))
	return err == nil
}

// Restore makes the home what a backup says. What it replaces is kept. Nothing changes unless the file is whole.
func Restore(ctx context.Context, home, name string, settle bus.Settler) (Manifest, bus.Loss, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return Manifest{}, bus.Loss{}, err
	}
	lock, err := Exclude(ctx, home)
	if err != nil {
		return Manifest{}, bus.Loss{}, err
	}
	defer lock.Close()
	staging := filepath.Join(home, stagingFolder)
	defer os.RemoveAll(staging)
	manifest, err := unpack(ctx, name, staging)
	if err != nil {
		return manifest, bus.Loss{}, fmt.Errorf("nothing was restored from %s: %w", name, err)
	}
	loss, err := bus.RestoreHome(ctx, home, func(kept string) error { return swap(home, staging, kept) }, settle)
	return manifest, loss, err
}

func unpack(ctx context.Context, name, staging string) (Manifest, error) {
	file, err := os.Open(name)
	if err != nil {
		return Manifest{}, err
	}
	defer file.Close()
	if err := os.RemoveAll(staging); err != nil {
		return Manifest{}, err
	}
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return Manifest{}, err
	}
	root, err := os.OpenRoot(staging)
	if err != nil {
		return Manifest{}, err
	}
	defer root.Close()
	var written []string
	manifest, err := read(ctx, file, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeSymlink {
			written = append(written, filepath.Join(staging, header.Name))
		}
		return create(root, header, content)
	})
	if err != nil {
		return manifest, err
	}
	if !hasStore(staging) {
		return manifest, errUnreadable
	}
	return manifest, gitstore.Flush(written)
}

// create cannot leave root, whatever the names and links say.
func create(root *os.Root, header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	top, _, _ := strings.Cut(name, "/")
	inStore := strings.HasPrefix(name, bus.StorePath+"/") && header.Typeflag == tar.TypeReg
	if !filepath.IsLocal(name) || slices.Contains(ownParts, top) && !inStore {
		return fmt.Errorf("%w: it holds %.100q", errUnreadable, header.Name)
	}
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, 0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	default:
		return fmt.Errorf("%w: %.100q is not a plain file", errUnreadable, header.Name)
	}
}

// swap moves the staged parts into the home, and those that were there to kept.
func swap(home, staging, kept string) error {
	entries, err := os.ReadDir(staging)
	if err != nil {
		return err
	}
	parts := []string{bus.StorePath}
	for _, entry := range entries {
		if entry.Name() != path.Dir(bus.StorePath) {
			parts = append(parts, entry.Name())
		}
	}
	for _, part := range parts {
		place := filepath.Join(home, part)
		if err := keep(place, filepath.Join(kept, "home", part)); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(staging, part), place); err != nil {
			return err
		}
	}
	return nil
}

func keep(place, kept string) error {
	if _, err := os.Lstat(place); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	return os.Rename(place, kept)
}

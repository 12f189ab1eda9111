// Package backup copies a whole home to one file while it is in use, and puts it back.
//
// The file is a gzipped tar: the bus's store, the home's other files by their paths, and last the manifest.
// The store comes first because whatever its events name was written before them.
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
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"loopx/bus"
	"loopx/events"
	"loopx/workers/workspace"
)

const (
	manifestEntry = "loopx-backup.json"
	formatVersion = 1
)

// Manifest says what a backup holds.
type Manifest struct {
	FormatVersion int         `json:"format_version"`
	Made          events.Time `json:"made"`
	// Sequence is the last of the log.
	Sequence uint64 `json:"sequence"`
}

// ownParts are the home's folders that say nothing of its goals, or that are copied in another way.
var ownParts = []string{"bus", "seen", "cache", "runtimes", stagingFolder}

// Written is a backup that has been made.
type Written struct {
	Manifest
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

// Write makes a backup that only its owner can read, whole or not at all.
func Write(ctx context.Context, home, name string) (Written, error) {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return Written{}, fmt.Errorf("%s is not a regular file: give the name of a file to write", name)
	}
	if inside(home, name) {
		return Written{}, fmt.Errorf("%s is in the home that it would copy: give a file outside %s", name, home)
	}
	file, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)))
	if err != nil {
		return Written{}, fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err)) // less the temporary name
	}
	defer file.Cleanup() //nolint:errcheck // It leaves a temporary file at worst.

	lock := homeLock(home)
	defer lock.Close()
	if _, err := lock.TryRLockContext(ctx, lockPoll); err != nil {
		return Written{}, fmt.Errorf("read the home: %w", err)
	}
	manifest, err := writeTo(ctx, file, home)
	if err != nil {
		return Written{}, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return Written{}, err
	}
	// A backup is worth only what can be read back from it.
	skip := func(*tar.Header, io.Reader) error { return nil }
	if _, err := read(ctx, io.NewSectionReader(file, 0, size), skip); err != nil {
		return Written{}, err
	}
	return Written{manifest, name, size}, file.CloseAtomicallyReplace()
}

func inside(home, name string) bool {
	home, _ = filepath.EvalSymlinks(home)
	dir, _ := filepath.Abs(filepath.Dir(name))
	dir, _ = filepath.EvalSymlinks(dir)
	path, err := filepath.Rel(home, dir)
	return err == nil && filepath.IsLocal(path)
}

func writeTo(ctx context.Context, file io.Writer, home string) (manifest Manifest, err error) {
	packed, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // It fails only for an unknown level.
	w := writer{tar.NewWriter(packed), home}
	manifest = Manifest{FormatVersion: formatVersion, Made: events.At(time.Now())}
	manifest.Sequence, err = bus.CopyStore(ctx, home, w.addContent)
	if err != nil {
		return manifest, err
	}
	parts, err := os.ReadDir(home)
	if err != nil {
		return manifest, err
	}
	for _, part := range parts {
		if err := w.addPart(ctx, part.Name()); err != nil {
			return manifest, err
		}
	}
	text, _ := json.Marshal(manifest) // It is a plain struct.
	if err := w.addContent(manifestEntry, text); err != nil {
		return manifest, err
	}
	if err := w.Close(); err != nil {
		return manifest, err
	}
	return manifest, packed.Close()
}

type writer struct {
	*tar.Writer
	home string
}

func (w writer) addContent(path string, content []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: path, Size: int64(len(content)), Mode: 0o600}); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}

// addPart follows a link at the top of the home, by which a person has moved a folder to another disk, and no other.
func (w writer) addPart(ctx context.Context, name string) error {
	return fs.WalkDir(os.DirFS(w.home), name, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = w.addEntry(ctx, path, entry)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // It was a temporary file.
		}
		return err
	})
}

func (w writer) addEntry(ctx context.Context, path string, entry fs.DirEntry) error {
	leftOut := slices.Contains(ownParts, path) || workspace.Passing(path)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case leftOut && entry.IsDir():
		return fs.SkipDir
	case leftOut:
		return nil
	case entry.IsDir():
		return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o700})
	case entry.Type() == fs.ModeSymlink:
		target, err := os.Readlink(filepath.Join(w.home, path))
		if err != nil {
			return err
		}
		return w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: target})
	case entry.Type().IsRegular():
		return w.addFile(path)
	default:
		return nil
	}
}

func (w writer) addFile(path string) error {
	file, err := os.Open(filepath.Join(w.home, path))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: path, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(w, file, info.Size())
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being copied: try again", file.Name())
	}
	return err
}

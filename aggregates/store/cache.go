package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"loopx/events"
)

// Cache is a folder of files that only save time: each can be rebuilt from the log.
type Cache struct{ dir string }

// CacheRoot returns the folder under home that holds the caches of every bus.
func CacheRoot(home string) string { return filepath.Join(home, "cache") }

// build tells this program from others, whose caches may have another shape or follow other rules.
var build = sync.OnceValue(func() string {
	program, _ := os.Executable()
	info, err := os.Stat(program)
	if err != nil {
		return NewID()
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
})

func checksum(content []byte) []byte {
	sum := sha256.New()
	sum.Write([]byte(build()))
	sum.Write(content)
	return sum.Sum(nil)
}

// ReadCache returns a cached value, unless it is missing, torn, or from another build.
func ReadCache[T any](c Cache, name string) (value T, found bool) {
	file, err := os.ReadFile(filepath.Join(c.dir, name))
	if err != nil || len(file) < sha256.Size || !bytes.Equal(file[:sha256.Size], checksum(file[sha256.Size:])) {
		return value, false
	}
	found = events.Unmarshal(file[sha256.Size:], &value) == nil
	return value, found
}

// WriteCache saves a value if it can. The checksum catches a write that was cut short or overlapped.
func WriteCache[T any](c Cache, name string, value T) {
	content, err := events.Marshal(value)
	if err == nil && os.MkdirAll(c.dir, 0o700) == nil {
		_ = os.WriteFile(filepath.Join(c.dir, name), append(checksum(content), content...), 0o600)
	}
}

// snapshotAfter is how many events it takes for reading them again to cost more than a snapshot.
const snapshotAfter = 24

func snapshotName(goalID string) string { return goalID + ".goal" }

func (s *Store) saveSnapshot(e *entry) {
	if e.head != nil && e.head.Version >= e.saved+snapshotAfter {
		WriteCache(s.Cache, snapshotName(e.goalID), e.head)
		e.saved = e.head.Version
	}
}

// loadSnapshot returns the goal's snapshot if the log still has the event that it ends with,
// and else an empty head.
func (s *Store) loadSnapshot(ctx context.Context, goalID string) (*Head, error) {
	head, found := ReadCache[*Head](s.Cache, snapshotName(goalID))
	if !found {
		return Start(goalID), nil
	}
	for message, err := range s.Bus.Read(ctx, goalID, head.Sequence-1) {
		if err != nil {
			return nil, err
		}
		if message.Sequence == head.Sequence && events.DigestOf(message.Body) == head.Hash {
			head.Reindex()
			return head, nil
		}
		break
	}
	return Start(goalID), nil
}

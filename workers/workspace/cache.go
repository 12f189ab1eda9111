package workspace

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/gitstore"
)

// stamp changes whenever a file does. A program can put mtime back, but not ctime.
type stamp struct{ size, mtime, ctime, inode int64 }

func stampOf(st *unix.Stat_t) stamp {
	return stamp{st.Size, st.Mtim.Nano(), st.Ctim.Nano(), int64(st.Ino)}
}

// stampAt returns the zero stamp for a file that is not there.
func stampAt(path string) stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return stamp{}
	}
	return stampOf(&st)
}

// settled reports whether any write after now must give another stamp. File clocks move in ticks,
// of up to two seconds on file systems that keep no fractions.
func (s stamp) settled(now time.Time) bool {
	tick := 20 * time.Millisecond
	if s.ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return s.ctime < now.Add(-tick).UnixNano()
}

type cached struct {
	stamp stamp
	id    gitstore.ID
	// used is set once the current scan has seen the file.
	used bool
}

// cache spares reading files, and asking git about files, that have not changed. Every id in it is stored.
type cache struct {
	store gitstore.Store
	// path is empty for a cache that lives only in memory.
	path string
	// saved is the stamp of the file that entries came from or went to.
	saved stamp

	mu      sync.RWMutex
	entries map[string]*cached
	dirty   bool
}

func (c *cache) get(key string, s stamp) (gitstore.ID, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry := c.entries[key]
	if entry == nil || entry.stamp != s {
		return gitstore.ID{}, false
	}
	entry.used = true // one goroutine asks for each key
	return entry.id, true
}

func (c *cache) put(key string, s stamp, id gitstore.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[key], c.dirty = &cached{s, id, true}, true
}

// answer returns what ask returned when the files that it depends on were last as they are now.
func (c *cache) answer(question string, files []string, ask func() ([]byte, error)) ([]byte, error) {
	now, settled := time.Now(), true
	var state []byte
	for _, file := range files {
		s := stampAt(file)
		settled = settled && s.settled(now)
		state = fmt.Appendf(state, "%s %v\n", file, s)
	}
	sum := gitstore.Hash(gitstore.Blob, state)
	key, version := "\x00"+question, stamp{inode: int64(binary.LittleEndian.Uint64(sum[:]))}
	if id, ok := c.get(key, version); ok {
		return c.store.Read(gitstore.Blob, id)
	}
	out, err := ask()
	if err != nil || !settled {
		return out, err
	}
	id, err := c.store.Write(gitstore.Blob, out)
	if err == nil {
		c.put(key, version, id)
	}
	return out, err
}

// A record is the key's length, a stamp, an id and the key. A checksum ends the file.
const recordHead = 5*8 + len(gitstore.ID{})

// load catches up with other processes. A damaged file is an empty cache.
func (c *cache) load() {
	current := stampAt(c.path)
	if c.entries != nil && current == c.saved {
		return
	}
	raw, _ := os.ReadFile(c.path)
	c.entries, c.saved = make(map[string]*cached, len(raw)/(recordHead+16)), current
	end := len(raw) - crc32.Size
	if end < 0 || !bytes.Equal(raw[end:], checksum(raw[:end])) {
		return
	}
	for raw = raw[:end]; len(raw) > recordHead; {
		word := func(i int) int64 { return int64(binary.LittleEndian.Uint64(raw[8*i:])) }
		next := recordHead + int(word(0))
		if next < recordHead || next > len(raw) {
			return
		}
		c.entries[string(raw[recordHead:next])] = &cached{stamp: stamp{word(1), word(2), word(3), word(4)}, id: gitstore.ID(raw[5*8:])}
		raw = raw[next:]
	}
}

// forget empties the cache, for every process.
func (c *cache) forget() error {
	c.entries = nil
	return os.RemoveAll(c.path)
}

// save ends a scan: it forgets the files that are gone, and writes the cache if it has learnt anything.
func (c *cache) save() error {
	for key, entry := range c.entries {
		if !entry.used && key[0] != 0 {
			delete(c.entries, key)
		}
		entry.used = false
	}
	if !c.dirty || c.path == "" {
		return nil
	}
	raw := make([]byte, 0, len(c.entries)*(recordHead+48))
	for key, entry := range c.entries {
		s := entry.stamp
		for _, word := range [...]int64{int64(len(key)), s.size, s.mtime, s.ctime, s.inode} {
			raw = binary.LittleEndian.AppendUint64(raw, uint64(word))
		}
		raw = append(append(raw, entry.id[:]...), key...)
	}
	// Renaming over a file makes ext4 write it out first, which a cache is not worth.
	os.Remove(c.path)
	err := gitstore.WriteFile(c.path, append(raw, checksum(raw)...))
	c.dirty, c.saved = false, stampAt(c.path)
	return err
}

func checksum(raw []byte) []byte {
	return binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(raw))
}

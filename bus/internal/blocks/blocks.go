// Package blocks reads the files in which nats-server keeps a stream, and changes none. The server cannot be
// asked instead: it cuts a file off at the first bad record, and destroys the good ones after it.
//
// The format is that of server/filestore.go, without compression or encryption. The tests read what the server
// in go.mod has written, so they fail if a new version changes it.
package blocks

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
)

const (
	settingsFile = "meta.inf"
	sumFile      = "meta.sum"
	keyFile      = "meta.key"
	blocksFolder = "msgs"
	indexFile    = "index.db"
	blockSuffix  = ".blk"
)

// Stream is a stream's folder.
type Stream struct {
	Dir string
	// LooksRight reports whether a message was cut into subject and body at the right place.
	LooksRight func(subject, body []byte) bool
}

// Name returns the stream's name.
func (s Stream) Name() string { return filepath.Base(s.Dir) }

// SettingsFiles returns the files that Metadata reads.
func (s Stream) SettingsFiles() []string {
	return []string{filepath.Join(s.Dir, settingsFile), filepath.Join(s.Dir, sumFile)}
}

// Derived returns the index and the consumers, which the server or its clients make again if they are absent.
func (s Stream) Derived() []string {
	return []string{filepath.Join(s.Dir, blocksFolder, indexFile), filepath.Join(s.Dir, "obs")}
}

// Indexed returns the last sequence in the index that the server writes now and then, or zero if that is not sound.
func (s Stream) Indexed() uint64 {
	const versionSize = 2
	index, _ := os.ReadFile(filepath.Join(s.Dir, blocksFolder, indexFile))
	end := len(index) - checksumSize
	if end < versionSize {
		return 0
	}
	sum := keyedHash(s.Name())
	sum.Write(index[:end])
	if !bytes.Equal(sum.Sum(nil), index[end:]) {
		return 0
	}
	// The messages, their bytes, the first sequence and its time come before it.
	numbers := bytes.NewReader(index[versionSize:end])
	var last uint64
	for range 5 {
		last, _ = binary.ReadUvarint(numbers)
	}
	return last
}

// Metadata returns the stream's metadata. If its settings are not sound, the server passes over the whole stream.
func (s Stream) Metadata() (metadata map[string]string, sound bool) {
	found, sound := s.settings()
	return found.Metadata, sound
}

// Opaque reports whether the stream is encrypted or compressed, so that only its server can read it.
func (s Stream) Opaque() bool {
	if _, err := os.Stat(filepath.Join(s.Dir, keyFile)); err == nil {
		return true
	}
	found, sound := s.settings()
	return sound && cmp.Or(found.Compression, "none") != "none"
}

type settings struct {
	Metadata    map[string]string
	Compression string
}

func (s Stream) settings() (found settings, sound bool) {
	text, _ := os.ReadFile(filepath.Join(s.Dir, settingsFile))
	stated, _ := os.ReadFile(filepath.Join(s.Dir, sumFile))
	sum := keyedHash(s.Name())
	sum.Write(text)
	err := json.Unmarshal(text, &found)
	return found, err == nil && hex.EncodeToString(sum.Sum(nil)) == string(stated)
}

// Block is one file of messages. It is not safe for concurrent use.
type Block struct {
	Path   string
	Number int

	hash       hash.Hash64
	looksRight func(subject, body []byte) bool
}

// Block returns the block with a number, which need not exist. The first is 1.
func (s Stream) Block(number int) Block {
	return Block{
		Path:   filepath.Join(s.Dir, blocksFolder, strconv.Itoa(number)+blockSuffix),
		Number: number, hash: keyedHash(fmt.Sprintf("%s-%d", s.Name(), number)), looksRight: s.LooksRight,
	}
}

// Blocks returns the stream's blocks in order.
func (s Stream) Blocks() ([]Block, error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, blocksFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []Block
	for _, entry := range entries {
		name, isBlock := strings.CutSuffix(entry.Name(), blockSuffix)
		if number, err := strconv.Atoi(name); isBlock && err == nil {
			found = append(found, s.Block(number))
		}
	}
	slices.SortFunc(found, func(a, b Block) int { return cmp.Compare(a.Number, b.Number) })
	return found, nil
}

// Read returns the block's content. One that a running server has just removed has none.
func (b Block) Read() ([]byte, error) {
	content, err := os.ReadFile(b.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func keyedHash(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	sum, _ := highwayhash.New64(key[:]) // It fails only for a key of another size.
	return sum
}

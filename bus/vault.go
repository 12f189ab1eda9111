package bus

import (
	"bytes"
	"path/filepath"
	"slices"

	"loopx/bus/internal/blocks"
	"loopx/bus/internal/home"
	"loopx/bus/internal/seen"
	"loopx/events"
)

// Under a server's store_dir, JetStream keeps its files in storeFolder. What loopx sets aside goes to keptFolder.
const (
	storeFolder = "jetstream"
	keptFolder  = "kept"
)

// A vault is a server's store as files, with what this machine has seen of it.
type vault struct {
	dir string
	// seen is empty for a fleet's node, whose clients are on other machines.
	seen seen.File
	// replica is set for a node with peers. Its index may be ahead of its blocks, which its Raft log makes good.
	replica bool
}

func homeVault(h home.Home) vault {
	return vault{dir: h.StoreDir(), seen: seenFile(Options{Home: h.Root()})}
}

func (v vault) stream(name string) blocks.Stream {
	stream := blocks.Stream{
		Dir:        filepath.Join(v.dir, storeFolder, accountOf(Operator), "streams", name),
		LooksRight: looksNamed,
	}
	if name == blobStream {
		stream.LooksRight = looksLikeBlob
	}
	return stream
}

// streams begins with the log. What its events name was stored before them, so a copy that is made in this order
// while the server runs lacks nothing.
func (v vault) streams() []blocks.Stream {
	streams := []blocks.Stream{v.stream(LogStream), v.stream(blobStream)}
	for _, bucket := range buckets {
		streams = append(streams, v.stream(bucket.stream()))
	}
	return streams
}

// relative names a file of the store briefly.
func (v vault) relative(path string) string {
	name, _ := filepath.Rel(v.dir, path) // One is made from the other.
	return name
}

func inSubject(c byte) bool {
	return c == '.' || c == '-' || c == '_' || c == '~' ||
		'0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func allInSubject(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return !inSubject(c) })
}

// looksNamed fits events and records, whose bodies begin with a byte that no subject has.
func looksNamed(subject, body []byte) bool {
	return allInSubject(subject) && (len(body) == 0 || !inSubject(body[0]))
}

func looksLikeBlob(subject, _ []byte) bool {
	name, _ := bytes.CutPrefix(subject, []byte(blobPrefix))
	digest, _, _ := bytes.Cut(name, []byte("."))
	return allInSubject(subject) && checkDigest(events.Digest(digest)) == nil
}

package disk

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"

	"loopx/workers/workspace/gitstore"
)

// Record is a listing that outlasts the process.
type Record struct {
	Root *Entry
	// Note is the caller's.
	Note string
	// Remounted is set by Load if the disk was mounted anew since, so that unsynced files may have been cut short.
	Remounted bool
}

// A file holds four texts (the format, the boot, the mount and the note), the entries depth first, and a checksum.
// An entry is its name and then fixed fields.
const (
	format    = "listing 1"
	fixedSize = 6*8 + 2*4 + 1 + len(gitstore.ID{})
)

var order = binary.LittleEndian

// Save writes the record without syncing it: Load trusts none from before the machine last started.
func (r Record) Save(path string) error {
	raw := make([]byte, 0, min(r.Root.Count, 1<<20)*int64(fixedSize+24)+1024)
	for _, text := range []string{format, bootID(), mountID(filepath.Dir(path)), r.Note} {
		raw = appendText(raw, text)
	}
	raw = appendEntry(raw, r.Root)
	// Renaming over a file makes ext4 write it out first, which a record is not worth.
	os.Remove(path)
	return gitstore.WriteFile(path, order.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

func appendText(raw []byte, text string) []byte {
	return append(order.AppendUint32(raw, uint32(len(text))), text...)
}

func (e *Entry) flags() [5]*bool {
	return [...]*bool{&e.Extra, &e.Unignored, &e.Large, &e.Closed, &e.Racy}
}

func appendEntry(raw []byte, e *Entry) []byte {
	raw = appendText(raw, e.Name)
	for _, word := range [...]int64{e.Size, e.Mtime, e.Ctime, int64(e.Inode), e.Count, e.Bytes} {
		raw = order.AppendUint64(raw, uint64(word))
	}
	raw = order.AppendUint32(raw, e.Mode)
	raw = order.AppendUint32(raw, uint32(len(e.Children)))
	var flags byte
	for i, flag := range e.flags() {
		if *flag {
			flags |= 1 << i
		}
	}
	raw = append(append(raw, flags), e.ID[:]...)
	for i := range e.Children {
		raw = appendEntry(raw, &e.Children[i])
	}
	return raw
}

// Load returns a zero record for one that is missing, damaged or from before the machine last started.
func Load(path string) Record {
	raw, _ := os.ReadFile(path)
	end := len(raw) - crc32.Size
	if end < 0 || order.Uint32(raw[end:]) != crc32.ChecksumIEEE(raw[:end]) {
		return Record{}
	}
	in := reader{rest: raw[:end]}
	if in.text() != format || in.text() != bootID() {
		return Record{}
	}
	record := Record{Root: &Entry{}}
	record.Remounted = in.text() != mountID(filepath.Dir(path))
	record.Note = in.text()
	if !in.entry(record.Root) {
		return Record{}
	}
	return record
}

type reader struct{ rest []byte }

// take returns nil, now and from then on, if too little is left.
func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest = nil
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) text() string {
	size := r.take(4)
	if size == nil {
		return ""
	}
	return string(r.take(int(order.Uint32(size))))
}

func (r *reader) entry(e *Entry) bool {
	e.Name = r.text()
	fixed := r.take(fixedSize)
	if fixed == nil {
		return false
	}
	word := func(i int) int64 { return int64(order.Uint64(fixed[8*i:])) }
	e.Stamp = Stamp{Size: word(0), Mtime: word(1), Ctime: word(2), Inode: uint64(word(3))}
	e.Count = word(4)
	e.Bytes = word(5)
	e.Mode = order.Uint32(fixed[48:])
	children := int(order.Uint32(fixed[52:]))
	for i, flag := range e.flags() {
		*flag = fixed[56]&(1<<i) != 0
	}
	e.ID = gitstore.ID(fixed[57:])
	if children > len(r.rest)/fixedSize {
		return false
	}
	e.Children = make([]Entry, children)
	for i := range e.Children {
		if !r.entry(&e.Children[i]) {
			return false
		}
	}
	return true
}

// Epoch changes whenever files at a path that were not synced may have been cut short.
func Epoch(path string) string { return bootID() + mountID(path) }

// Package seen keeps what this machine has seen of a bus, in a file outside its store. A hash chain cannot show
// that its own end is missing; this can.
//
// The file has a line for each entry, and many processes append to it. It is not synced, so it may be behind
// the store, but never ahead. A line that is torn or damaged is passed over.
package seen

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"loopx/bus/internal/files"
)

const (
	// compactEvery is how much the file grows between two rewritings.
	compactEvery = 4 << 20
	// tailSize is enough of the file to hold the latest entry, however its writers raced.
	tailSize = 8 << 10
)

// Entry says that a log had reached a number under a name: a goal's or a stream's last sequence, or a count.
type Entry struct {
	Log    string
	Name   string
	Number uint64
	// Digest identifies the message at that sequence. It may be empty.
	Digest string
}

func (e Entry) line() []byte {
	text := fmt.Sprintf("%s %s %d %s", e.Log, e.Name, e.Number, e.Digest)
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE([]byte(text)), text)
}

func parse(line string) (e Entry, ok bool) {
	sum, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	fields := strings.Split(text, " ")
	stated, err := strconv.ParseUint(sum, 16, 32)
	if err != nil || len(fields) != 4 || uint32(stated) != crc32.ChecksumIEEE([]byte(text)) {
		return e, false
	}
	number, err := strconv.ParseUint(fields[2], 10, 64)
	return Entry{Log: fields[0], Name: fields[1], Number: number, Digest: fields[3]}, err == nil
}

// Record is the highest entry of each name.
type Record struct {
	// Log is empty if nothing was seen.
	Log     string
	Entries map[string]Entry
}

func recordOf(text []byte) Record {
	record := Record{Entries: map[string]Entry{}}
	for line := range strings.Lines(string(text)) {
		e, ok := parse(line)
		record.Log = cmp.Or(record.Log, e.Log)
		if ok && e.Log == record.Log && e.Number >= record.Entries[e.Name].Number {
			record.Entries[e.Name] = e
		}
	}
	return record
}

// File is the path of a record.
type File string

// Read returns the record. A file that cannot be read has seen nothing.
func (f File) Read() Record {
	text, _ := os.ReadFile(string(f))
	return recordOf(text)
}

// Recent is Read for the last few entries only, and costs the same however long the file is.
func (f File) Recent() Record {
	file, err := os.Open(string(f))
	if err != nil {
		return Record{}
	}
	defer file.Close()
	_, _ = file.Seek(-tailSize, io.SeekEnd) // It stays at the start of a shorter file.
	text, _ := io.ReadAll(file)
	return recordOf(text)
}

// Add appends entries to a file that Replace has made.
func (f File) Add(entries ...Entry) error {
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	text := linesOf(entries)
	if _, err := file.Write(text); err != nil {
		return err
	}
	end, err := file.Seek(0, io.SeekCurrent)
	if err != nil || end/compactEvery == (end-int64(len(text)))/compactEvery {
		return err
	}
	return f.Replace(slices.Collect(maps.Values(f.Read().Entries)))
}

// Sync makes what was added outlast a power cut.
func (f File) Sync() error { return files.Sync(string(f)) }

// Replace starts the file afresh with these entries, the highest last.
func (f File) Replace(entries []Entry) error {
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Number, b.Number) })
	return files.Write(string(f), linesOf(entries))
}

func linesOf(entries []Entry) []byte {
	var text bytes.Buffer
	for _, e := range entries {
		text.Write(e.line())
	}
	return text.Bytes()
}

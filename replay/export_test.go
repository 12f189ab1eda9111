package replay_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/replay"
)

// repack changes the entries of an export and gives it a right checksum again, as anyone could.
// An entry for which edit returns nil is dropped.
func repack(file []byte, edit func(name string, content []byte) []byte) []byte {
	var packed bytes.Buffer
	in, out := tar.NewReader(bytes.NewReader(file)), tar.NewWriter(&packed)
	for header, err := in.Next(); err == nil; header, err = in.Next() {
		if content := edit(header.Name, must(io.ReadAll(in))); content != nil {
			header.Size = int64(len(content))
			must(0, out.WriteHeader(header))
			if header.Name == "checksum" {
				content = fmt.Appendf(nil, "%x\n", sha256.Sum256(packed.Bytes()))
			}
			must(out.Write(content))
		}
	}
	return must(&packed, out.Close()).Bytes()
}

func replacing(prefix string, change func([]byte) []byte) func(string, []byte) []byte {
	return func(name string, content []byte) []byte {
		if strings.HasPrefix(name, prefix) {
			return change(content)
		}
		return content
	}
}

func withEvents(file []byte, messages []bus.Message) []byte {
	var run bytes.Buffer
	for _, message := range messages {
		must(0, msgpack.NewEncoder(&run).EncodeMulti(string(message.Type), message.Queue, message.Body))
	}
	return repack(file, replacing("events/", func([]byte) []byte { return run.Bytes() }))
}

// exported returns a short goal and its export.
func exported(t testing.TB) (*goaltest.History, []byte) {
	s, h := newStore(t), short(t, "g")
	h.Save(s.Bus)
	return h, export(t, s, "g")
}

func verifyFile(t *testing.T, file []byte) (replay.Report, error) {
	archive, err := open(file)
	if err != nil {
		return replay.Report{}, err
	}
	return archive.Verify(t.Context(), checks)
}

func TestEveryChangeToAnExportsEventsIsFound(t *testing.T) {
	t.Parallel()
	h, file := exported(t)
	if report := must(verifyFile(t, withEvents(file, h.Messages))); !report.Sound() || report.Head != h.Hash {
		t.Fatalf("untouched: %+v", report)
	}
	for i, message := range h.Messages {
		changed := message
		changed.Body = bytes.Replace(message.Body, []byte("actor\xa4test"), []byte("actor\xa4evil"), 1)
		edits := map[string][]bus.Message{
			"changed":  slices.Replace(slices.Clone(h.Messages), i, i+1, changed),
			"dropped":  slices.Delete(slices.Clone(h.Messages), i, i+1),
			"inserted": slices.Insert(slices.Clone(h.Messages), i, h.Messages[(i+5)%len(h.Messages)]),
		}
		if i+1 < len(h.Messages) {
			edits["reordered"] = slices.Replace(slices.Clone(h.Messages), i, i+2, h.Messages[i+1], message)
		}
		for how, messages := range edits {
			t.Run(fmt.Sprint(how, i+1), func(t *testing.T) {
				wantFirstFault(t, must(verifyFile(t, withEvents(file, messages))), store.BrokenChain, uint64(i+1), "")
			})
		}
	}
}

func TestAnyDamageToAnExportIsFound(t *testing.T) {
	t.Parallel()
	_, file := exported(t)
	for at := 0; at < len(file); at += sized(47, 331) {
		flipped := slices.Clone(file)
		flipped[at] ^= 1
		grown := append(slices.Clip(file), file[:at+1]...)
		for how, damaged := range map[string][]byte{"flipped": flipped, "cut": file[:at], "grown": grown} {
			if report, err := verifyFile(t, damaged); err == nil && report.Sound() {
				t.Fatalf("%s at byte %d, it still verifies", how, at)
			}
		}
	}
}

func TestAnExportsBlobsAreChecked(t *testing.T) {
	t.Parallel()
	h, file := exported(t)
	e, started := eventOf[*events.TurnStarted](h, 2)
	name := "blobs/" + string(started.Envelope)
	dropped := repack(file, replacing(name, func([]byte) []byte { return nil }))
	wantFirstFault(t, must(verifyFile(t, dropped)), replay.LostBlob, e.Version, "missing")
	wantFirstFault(t, must(verifyFile(t, repack(file, replacing(name, bytes.ToUpper)))), replay.DamagedFile, 0,
		fmt.Sprint("the envelope of event ", e.Version))
}

// counted stands for a huge file: zeros follow its start.
type counted struct {
	start []byte
	read  int
}

func (c *counted) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	copy(p, c.start[min(offset, int64(len(c.start))):])
	c.read += len(p)
	return len(p), nil
}

func TestOversizedExportsAreRefusedUnread(t *testing.T) {
	t.Parallel()
	_, file := exported(t)
	manifest := file[:1024]
	entry := func(name string, kind byte, size int64, content string) []byte {
		var header bytes.Buffer
		must(0, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: name, Typeflag: kind, Size: size}))
		return slices.Concat(manifest, header.Bytes(), []byte(content))
	}
	for want, start := range map[string][]byte{
		"not a loopx export": nil,
		"over the limit":     entry("blobs/huge", tar.TypeReg, 2<<30, ""),
		"768 KiB at most":    entry("events/1", tar.TypeReg, 4<<30, "\xa1T\xa1q\xc6\x7f\xff\xff\xff"),
		"not a plain file":   entry("blobs/link", tar.TypeSymlink, 0, ""),
		"cut short inside":   entry("events/1", tar.TypeReg, 7<<30, ""),
	} {
		huge := &counted{start: start}
		archive, err := replay.NewArchive(huge, 6<<30)
		if err == nil {
			wantFirstFault(t, must(archive.Verify(t.Context(), checks)), replay.DamagedFile, 0, want)
		} else {
			wantError(t, err, want)
		}
		if huge.read > 1<<20 {
			t.Errorf("%s: read %d bytes", want, huge.read)
		}
	}
	_, err := replay.NewArchive(&counted{start: file}, 65<<30)
	wantError(t, err, "64 GiB at most")
	_, err = open(bytes.Replace(file, []byte(`"format_version": 1`), []byte(`"format_version": 2`), 1))
	wantError(t, err, "newer loopx")
}

// FuzzArchive also gives each input a right checksum, which lets changes reach the checks behind that one.
func FuzzArchive(f *testing.F) {
	h, file := exported(f)
	f.Add(file)
	f.Add(withEvents(file, h.Messages[:3]))
	f.Fuzz(func(t *testing.T, input []byte) {
		const end = 3 * 512
		if len(input) > end {
			input = slices.Clone(input)
			copy(input[len(input)-end:], fmt.Sprintf("%x", sha256.Sum256(input[:len(input)-end])))
		}
		archive, err := open(input)
		if err != nil {
			return
		}
		if report, err := archive.Verify(t.Context(), checks); err == nil && report.Sound() &&
			report.Head != archive.Head {
			t.Errorf("it verifies with head %s, and claims %s", report.Head, archive.Head)
		}
	})
}

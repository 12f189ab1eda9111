package bus_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
)

// holdings is all that a bus answers.
type holdings struct {
	log     []bus.Message
	blobs   map[events.Digest]string
	records []bus.Record
}

func holdingsOf(t *testing.T, b *bus.Bus, digests []events.Digest) holdings {
	t.Helper()
	h := holdings{log: collect(t, b.Scan(t.Context(), bus.Filter{}, 0)), blobs: map[events.Digest]string{}}
	for _, digest := range digests {
		if content, err := b.Blob(t.Context(), digest); err == nil {
			h.blobs[digest] = string(content)
		}
	}
	for _, bucket := range []bus.Bucket{bus.Webhooks, bus.Cursors} {
		records, err := b.Records(t.Context(), bucket)
		check(t, err)
		h.records = append(h.records, records...)
	}
	return h
}

// packed is a decision whose bodies begin as events do.
func packed(goalID string, types ...events.Type) []bus.Message {
	msgs := decision(goalID, types...)
	for i := range msgs {
		msgs[i].Body = append([]byte{0x81}, msgs[i].Body...)
	}
	return msgs
}

// filledHome returns a home whose server has stopped, with something of each kind in its store.
func filledHome(t *testing.T) (home string, held holdings, digests []events.Digest) {
	home = t.TempDir()
	stop := bustest.Serve(t, home)
	defer stop()
	b := bustest.Join(t, bus.Options{Home: home})
	defer b.Close()
	for i := range 4 {
		add(t, b, packed("g", "TodoAdded"))
		add(t, b, packed("h", "QuotaChecked", "TurnStarted"))
		digest, err := b.PutBlob(t.Context(), fmt.Appendf(nil, "blob %d", i))
		check(t, err)
		digests = append(digests, digest)
	}
	check(t, b.PurgeBlob(t.Context(), digests[1]))
	for _, name := range []string{"kept", "dropped"} {
		revision, err := b.PutRecord(t.Context(), bus.Webhooks, name, []byte(`{"v":1}`), 0)
		check(t, err)
		_, err = b.PutRecord(t.Context(), bus.Webhooks, name, []byte(`{"v":2}`), revision)
		check(t, err)
	}
	check(t, b.DeleteRecord(t.Context(), bus.Webhooks, "dropped", 0))
	return home, holdingsOf(t, b, digests), digests
}

func copyOfHome(t *testing.T, home string) string {
	dir := t.TempDir()
	for _, part := range []string{bus.StorePath, "seen"} {
		check(t, os.CopyFS(filepath.Join(dir, part), os.DirFS(filepath.Join(home, part))))
	}
	return dir
}

// visit starts the home's server, and returns why it would not start or else what it holds.
func visit(t *testing.T, home string, digests []events.Digest) (held holdings, err error) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ready := make(chan struct{})
	ended := make(chan error, 1)
	go func() { ended <- bus.Serve(ctx, bus.ServeOptions{Home: home, Ready: func(string) { close(ready) }}) }()
	select {
	case err := <-ended:
		return held, err
	case <-ready:
	}
	b := bustest.Join(t, bus.Options{Home: home})
	held = holdingsOf(t, b, digests)
	b.Close()
	stop()
	return held, <-ended
}

func settleNothing(context.Context, *bus.Bus, bus.Loss) error { return nil }

func logBlock(home string) string { return firstBlock(filepath.Join(home, "bus")) }

func firstBlock(storeDir string) string {
	return filepath.Join(storeDir, "jetstream", "LOOPX", "streams", bus.LogStream, "msgs", "1.blk")
}

// eventsIn counts the events of goal g in a store's files.
func eventsIn(storeDir string) (count int) {
	blocks, _ := filepath.Glob(filepath.Join(filepath.Dir(firstBlock(storeDir)), "*.blk"))
	for _, block := range blocks {
		content, _ := os.ReadFile(block)
		count += bytes.Count(content, []byte("loopx.events.g.TodoAdded"))
	}
	return count
}

// overwrite spoils two bytes of a block, and returns what it then holds.
func overwrite(t *testing.T, block string, offset int) []byte {
	content, err := os.ReadFile(block)
	check(t, err)
	at := offset + bytes.Index(content[offset:], []byte("\x81TodoAdded"))
	copy(content[at+1:], "xx")
	check(t, os.WriteFile(block, content, 0o600))
	return content
}

func TestEveryHarmToAStoreIsHarmlessOrNamed(t *testing.T) {
	t.Parallel()
	slow(t)
	template, whole, digests := filledHome(t)
	paths := bustest.FilesUnder(t, copyOfHome(t, template)).Paths()
	// Blocks hold the most, and so get the most.
	blocks := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !strings.HasSuffix(path, ".blk") })
	paths = slices.Concat(paths, blocks, blocks)
	random := rand.New(rand.NewPCG(1, 2))
	for run := range len(paths) * len(bustest.Harms) {
		path := paths[run%len(paths)]
		harm := bustest.Harms[run/len(paths)]
		home := copyOfHome(t, template)
		bustest.Spoil(t, random, filepath.Join(home, path), harm)
		spoilt := bustest.FilesUnder(t, filepath.Join(home, bus.StorePath))

		held, err := visit(t, home, digests)
		if err == nil {
			if !reflect.DeepEqual(held, whole) {
				t.Fatalf("%s %s: the bus started, and holds %+v", harm, path, held)
			}
			continue
		}
		if !errors.Is(err, bus.ErrDamaged) || !maps.Equal(spoilt, bustest.FilesUnder(t, filepath.Join(home, bus.StorePath))) {
			t.Fatalf("%s %s: the files changed, or the error names no damage: %v", harm, path, err)
		}
		loss, err := bus.SalvageHome(t.Context(), home, settleNothing)
		check(t, err)
		held, err = visit(t, home, digests)
		check(t, err)
		left := slices.DeleteFunc(slices.Clone(whole.log), func(m bus.Message) bool { return loss.Between(m.Sequence, m.Sequence) })
		if len(left) != len(held.log) || len(left) > 0 && !reflect.DeepEqual(left, held.log) {
			t.Fatalf("%s %s: %+v does not explain a log of %d messages", harm, path, loss, len(held.log))
		}
		if harm == bustest.Flip && !reflect.DeepEqual(held, whole) {
			t.Fatalf("%s %s: one bit cost something: %+v", harm, path, loss)
		}
	}
}

func TestAnyFlippedBitOfARecordIsNoticed(t *testing.T) {
	t.Parallel()
	slow(t)
	home, _, _ := filledHome(t)
	sound, err := os.ReadFile(logBlock(home))
	check(t, err)
	noCopy := func(string, []byte) error { return nil }
	for bit := range 8 * int(binary.LittleEndian.Uint16(sound)) {
		spoilt := slices.Clone(sound)
		spoilt[bit/8] ^= 1 << (bit % 8)
		check(t, os.WriteFile(logBlock(home), spoilt, 0o600))
		if _, err := bus.CopyStore(t.Context(), home, noCopy); !errors.Is(err, bus.ErrDamaged) {
			t.Fatalf("bit %d of byte %d went unnoticed: %v", bit%8, bit/8, err)
		}
	}
	loss, err := bus.SalvageHome(t.Context(), home, settleNothing)
	check(t, err)
	mended, err := os.ReadFile(logBlock(home))
	check(t, err)
	kept := bustest.FilesUnder(t, loss.Kept)["jetstream/LOOPX/streams/LOOPX/msgs/1.blk"]
	if !bytes.Equal(mended, sound) || loss.Mended != 1 || len(kept) != len(sound) || kept == string(sound) {
		t.Fatalf("%+v", loss)
	}
}

func TestAWriteThatNeverFinishedIsNoDamage(t *testing.T) {
	t.Parallel()
	template, whole, digests := filledHome(t)
	sound, err := os.ReadFile(logBlock(template))
	check(t, err)
	for name, tail := range map[string][]byte{"a few bytes": sound[:9], "half a record": sound[:60], "zeros": make([]byte, 4096)} {
		home := copyOfHome(t, template)
		check(t, os.WriteFile(logBlock(home), slices.Concat(sound, tail), 0o600))
		if held, err := visit(t, home, digests); err != nil || !reflect.DeepEqual(held, whole) {
			t.Errorf("%s: %v, with %d messages", name, err, len(held.log))
		}
	}
}

func TestAnOlderStoreIsNamedAndItsSequencesAreNotUsedAgain(t *testing.T) {
	t.Parallel()
	home, whole, digests := filledHome(t)
	older := copyOfHome(t, home)
	stop := bustest.Serve(t, home)
	b := bustest.Join(t, bus.Options{Home: home})
	last := add(t, b, packed("g", "TurnEnded", "QuotaDebited"))
	b.Close()
	stop()
	check(t, os.RemoveAll(filepath.Join(home, bus.StorePath)))
	check(t, os.Rename(filepath.Join(older, bus.StorePath), filepath.Join(home, bus.StorePath)))

	if _, err := visit(t, home, digests); !errors.Is(err, bus.ErrDamaged) || !strings.Contains(err.Error(), "older copy") {
		t.Fatal(err)
	}
	interrupted := errors.New("interrupted")
	_, err := bus.SalvageHome(t.Context(), home, func(context.Context, *bus.Bus, bus.Loss) error { return interrupted })
	wantError(t, err, interrupted)
	if _, err := visit(t, home, digests); !errors.Is(err, bus.ErrDamaged) || !strings.Contains(err.Error(), "not finished") {
		t.Fatalf("after half a salvage: %v", err)
	}
	loss, err := bus.SalvageHome(t.Context(), home, settleNothing)
	check(t, err)
	if !slices.Equal(loss.Events, []bus.Span{{First: last - 1, Last: last}}) || !maps.Equal(loss.Unseen, map[string]bool{"g": true}) {
		t.Fatalf("%+v", loss)
	}
	bustest.Serve(t, home)
	salvaged := bustest.Join(t, bus.Options{Home: home})
	if !reflect.DeepEqual(holdingsOf(t, salvaged, digests), whole) || add(t, salvaged, packed("h", "TurnEnded")) != last+1 {
		t.Fatal("the log is not the older one, going on after the lost sequences")
	}
	if salvaged.ID() == b.ID() || salvaged.Family() != b.Family() {
		t.Fatalf("%s follows %s", salvaged.ID(), b.ID())
	}
}

func TestAMissingFileOfBlobsIsNamed(t *testing.T) {
	t.Parallel()
	slow(t)
	home := t.TempDir()
	stop := bustest.Serve(t, home)
	b := bustest.Join(t, bus.Options{Home: home})
	content := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	_, err := b.PutBlob(t.Context(), content)
	check(t, err)
	b.Close()
	stop()
	check(t, os.Remove(filepath.Join(home, bus.StorePath, "LOOPX", "streams", "LOOPX_BLOBS", "msgs", "2.blk")))
	if _, err := visit(t, home, nil); !errors.Is(err, bus.ErrDamaged) || !strings.Contains(err.Error(), "messages are missing") {
		t.Fatal(err)
	}
}

func TestACopyOfARunningStoreHasWholeDecisions(t *testing.T) {
	t.Parallel()
	home, whole, digests := filledHome(t)
	bustest.Serve(t, home)
	b := bustest.Join(t, bus.Options{Home: home})
	background(t, func(ctx context.Context) (err error) {
		for last := uint64(0); err == nil; {
			last, err = b.Append(ctx, "busy", last, packed("busy", "QuotaChecked", "TodoAdded", "TurnStarted"))
		}
		return nil
	})
	for range 5 {
		copied := t.TempDir()
		last, err := bus.CopyStore(t.Context(), home, func(path string, content []byte) error {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(copied, path)), 0o700))
			return os.WriteFile(filepath.Join(copied, path), content, 0o600)
		})
		check(t, err)
		held, err := visit(t, copied, digests)
		check(t, err)
		if len(held.log) != int(last) || (len(held.log)-len(whole.log))%3 != 0 {
			t.Fatalf("a copy up to %d holds %d messages", last, len(held.log))
		}
		if !reflect.DeepEqual(held.records, whole.records) || !maps.Equal(held.blobs, whole.blobs) {
			t.Fatalf("the copy holds %+v and %v", held.records, held.blobs)
		}
	}
}

func TestANodeFetchesADamagedStreamFromItsPeers(t *testing.T) {
	t.Parallel()
	c := bustest.StartCluster(t)
	b := c.Connect(bus.Operator)
	for range 20 {
		add(t, b, packed("g", "TodoAdded"))
	}
	node := c.Leader()
	store := filepath.Join(c.Dir, "data", c.Nodes[node].Name)
	block := firstBlock(store)
	count := func() int { return eventsIn(store) }
	eventually(t, "the node has stored the log", func() bool { return count() == 20 })
	c.Kill(node)
	spoilt := overwrite(t, block, 500)
	add(t, b, packed("g", "TodoAdded"))
	c.Restart(node)

	eventually(t, "the node has the whole log again", func() bool { return count() == 21 })
	if !slices.Contains(slices.Collect(maps.Values(bustest.FilesUnder(t, filepath.Join(store, "kept")))), string(spoilt)) {
		t.Fatal("the damaged file was not kept")
	}
}

func TestAClusterWhoseReplicasAreAllDamaged(t *testing.T) {
	t.Parallel()
	c := bustest.StartCluster(t)
	b := c.Connect(bus.Operator)
	for range 20 {
		add(t, b, packed("g", "TodoAdded"))
	}
	stores := make([]string, len(c.Nodes))
	for node := range c.Nodes {
		stores[node] = filepath.Join(c.Dir, "data", c.Nodes[node].Name)
		eventually(t, "the node has stored the log", func() bool { return eventsIn(stores[node]) == 20 })
	}
	for node := range c.Nodes {
		c.Kill(node)
		bustest.FlipBit(t, stores[node], "TodoAdded", node)
	}
	for node := range c.Nodes {
		c.Restart(node)
	}
	if log := collect(t, b.Read(t.Context(), "g", 0)); len(log) != 20 {
		t.Fatalf("a flipped bit on each node has left %d events", len(log))
	}

	for node := range c.Nodes {
		c.Kill(node)
	}
	overwrite(t, firstBlock(stores[0]), 500)
	c.Restart(0)
	c.Kill(0)
	home := t.TempDir()
	loss, err := bus.SalvageNode(t.Context(), c.ConfigFile(c.Nodes[0]), home, settleNothing)
	check(t, err)
	held, err := visit(t, home, nil)
	if err != nil || len(held.log) < 19 {
		t.Fatalf("%+v has left %d events: %v", loss, len(held.log), err)
	}
}

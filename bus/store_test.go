package bus_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
)

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content)
	return content
}

func TestBlobs(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	testBlobs(t, b, b, b)
}

func testBlobs(t *testing.T, writer, reader, operator *bus.Bus) {
	for _, size := range []int{0, 3000, 512 << 10, 512<<10 + 1, 3 << 20} {
		content := noise(size)
		digest := events.DigestOf(content)
		var puts sync.WaitGroup
		for range 2 {
			puts.Go(func() {
				if got, err := writer.PutBlob(t.Context(), content); err != nil || got != digest {
					t.Errorf("put %d bytes: %s, %v", size, got, err)
				}
			})
		}
		puts.Wait()
		if got, err := reader.Blob(t.Context(), digest); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("got %d of %d bytes: %v", len(got), size, err)
		}
		check(t, operator.PurgeBlob(t.Context(), digest))
		eventually(t, "the blob is gone", func() bool {
			_, err := reader.Blob(t.Context(), digest)
			return errors.Is(err, bus.ErrNoBlob)
		})
	}
	_, err := reader.Blob(t.Context(), ">")
	wantError(t, err, bus.ErrNoBlob)
}

// filesHolding lists the files under dir that contain text.
func filesHolding(t *testing.T, dir string, text []byte) (paths []string) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, text) {
				paths = append(paths, path)
			}
		}
		return nil
	}))
	return paths
}

func TestPurgeErasesTheBytesOnDisk(t *testing.T) {
	t.Parallel()
	home := bustest.Home(t)
	b := bustest.Join(t, bus.Options{Home: home})
	secret := []byte("a secret that was stored by mistake")
	for _, content := range [][]byte{secret, bytes.Repeat(secret, 50_000)} {
		digest, err := b.PutBlob(t.Context(), content)
		check(t, err)
		neighbour, err := b.PutBlob(t.Context(), noise(100))
		check(t, err)
		if len(filesHolding(t, home, secret)) == 0 {
			t.Fatal("the blob is not on disk")
		}
		check(t, b.PurgeBlob(t.Context(), digest))
		eventually(t, "no file holds the secret", func() bool { return len(filesHolding(t, home, secret)) == 0 })
		_, err = b.Blob(t.Context(), neighbour)
		check(t, err)
	}
}

func TestABadCopyNeitherSpoilsNorBlocksABlob(t *testing.T) {
	t.Parallel()
	url := plainServer(t)
	b, vandal := bustest.Join(t, bus.Options{Server: url}), plainClient(t, url)
	for _, content := range [][]byte{noise(100), noise(1 << 20)} {
		digest := events.DigestOf(content)
		spoil := func() {
			for _, suffix := range []string{"", ".0"} {
				junk := &nats.Msg{Subject: "loopx.blobs." + string(digest) + suffix, Data: []byte("junk")}
				_, err := vandal.RequestMsgWithContext(t.Context(), junk)
				check(t, err)
			}
		}
		spoil()
		_, err := b.Blob(t.Context(), digest)
		wantError(t, err, bus.ErrBlobDamaged)
		_, err = b.PutBlob(t.Context(), content)
		check(t, err)
		spoil()
		if got, err := b.Blob(t.Context(), digest); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("got %d bytes, %v", len(got), err)
		}
	}
}

func TestRecordsAndCoolDowns(t *testing.T) {
	t.Parallel()
	options := bus.Options{Home: bustest.Home(t)}
	b := bustest.Join(t, options)
	testRecords(t, b, bus.Cursors)
	testCoolDowns(t, b, bustest.Join(t, options))
}

func testRecords(t *testing.T, b *bus.Bus, bucket bus.Bucket) {
	ctx := t.Context()
	_, err := b.Record(ctx, bucket, "b")
	wantError(t, err, bus.ErrNoRecord)
	first, err := b.PutRecord(ctx, bucket, "b", []byte("1"), 0)
	check(t, err)
	_, err = b.PutRecord(ctx, bucket, "b", []byte("again"), 0)
	wantError(t, err, bus.ErrConflict)
	second, err := b.PutRecord(ctx, bucket, "b", []byte("2"), first)
	check(t, err)
	_, err = b.PutRecord(ctx, bucket, "a", []byte("0"), 0)
	check(t, err)
	all, err := b.Records(ctx, bucket)
	if err != nil || len(all) != 2 || all[0].Name != "a" || string(all[1].Value) != "2" || all[1].Revision != second {
		t.Fatalf("records %+v, %v", all, err)
	}
	wantError(t, b.DeleteRecord(ctx, bucket, "b", first), bus.ErrConflict)
	check(t, b.DeleteRecord(ctx, bucket, "b", second))
	wantError(t, b.DeleteRecord(ctx, bucket, "b", 0), bus.ErrNoRecord)
	_, err = b.PutRecord(ctx, bucket, "b", []byte("anew"), 0)
	check(t, err)
}

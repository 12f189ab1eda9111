package bus_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"loopx/bus"
	"loopx/bus/bustest"
)

func TestAListOfOtherChunksDoesNotSpoilABlob(t *testing.T) {
	t.Parallel()
	url := plainServer(t)
	b := bustest.Join(t, bus.Options{Server: url})
	content := noise(3<<20 + 5)
	digest, err := b.PutBlob(t.Context(), content)
	check(t, err)
	other := []byte("a chunk that matches its own hash")
	sum := sha256.Sum256(other)
	vandal := plainClient(t, url)
	for suffix, data := range map[string][]byte{".0": other, "": slices.Concat([]byte("loopx chunks 1\n"), sum[:])} {
		forged := &nats.Msg{Subject: "loopx.blobs." + string(digest) + suffix, Data: data}
		_, err := vandal.RequestMsgWithContext(t.Context(), forged)
		check(t, err)
	}

	var sizes []int64
	start := make([]byte, 100) // longer than the forged copy, so that reading that one fails
	check(t, b.ReadBlob(t.Context(), digest, func(content io.Reader, size int64) error {
		sizes = append(sizes, size)
		_, err := io.ReadFull(content, start)
		return err
	}))
	if !slices.Equal(sizes, []int64{int64(len(other)), int64(len(content))}) || !bytes.HasPrefix(content, start) {
		t.Errorf("read copies of %d bytes, the last beginning with %x", sizes, start)
	}
}

func BenchmarkBlobs(b *testing.B) {
	for _, size := range []int{3000, 32 << 20} {
		conn := bustest.Connect(b)
		content := noise(size)
		digest, err := conn.PutBlob(b.Context(), content)
		check(b, err)
		b.Run(fmt.Sprint("put", size), func(b *testing.B) {
			b.SetBytes(int64(size))
			for n := 0; b.Loop(); n++ {
				copy(content, fmt.Sprint(n))
				_, err := conn.PutBlob(b.Context(), content)
				check(b, err)
			}
		})
		b.Run(fmt.Sprint("get", size), func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				_, err := conn.Blob(b.Context(), digest)
				check(b, err)
			}
		})
	}
}

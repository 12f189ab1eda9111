package gitstore

import (
	"bytes"
	"compress/zlib"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// An object is read only if it is what its id says, and no name in a tree leads out of its folder.
func FuzzObject(f *testing.F) {
	id := strings.Repeat("i", len(ID{}))
	f.Add("", "100644 a\x00"+id+"40000 b\x00"+id)
	f.Add("", "100644 ..\x00"+id)
	f.Add("tree 99999999999\x00", "")
	f.Add("blob 1\x00", "ab")
	f.Fuzz(func(t *testing.T, head, content string) {
		store := Store{Dir: t.TempDir()}
		id := Hash(Tree, []byte(content))
		if head == "" {
			head = string(header(Tree, int64(len(content))))
		}
		var packed bytes.Buffer
		w, _ := zlib.NewWriterLevel(&packed, zlib.NoCompression)
		_, _ = w.Write([]byte(head + content))
		w.Close()
		if os.MkdirAll(filepath.Dir(store.path(id)), 0o700) != nil || os.WriteFile(store.path(id), packed.Bytes(), 0o600) != nil {
			t.Fatal("cannot write the object")
		}
		if got, err := store.Read(Tree, id); err == nil && string(got) != content {
			t.Fatalf("read %q", got)
		}
		entries, _ := store.ReadTree(id)
		for name := range entries {
			if !filepath.IsLocal(name) || filepath.Base(name) != name {
				t.Fatalf("the tree holds %q", name)
			}
		}
	})
}

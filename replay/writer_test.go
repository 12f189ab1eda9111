package replay

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
)

func TestNothingStaysOfAnEntryThatIsTakenBack(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(failures int) []byte {
		file, err := os.Create(filepath.Join(t.TempDir(), "export.tar"))
		check(err)
		defer file.Close()
		w := newWriter(file)
		check(w.add("first", []byte("not a whole block")))
		rewind, err := w.mark()
		check(err)
		for range failures {
			if w.addFrom("broken", iotest.TimeoutReader(bytes.NewReader(make([]byte, 1<<20))), 1<<20) == nil {
				t.Fatal("the entry did not break off")
			}
			check(rewind())
		}
		check(w.add("second", []byte("text")))
		check(w.finish())
		content, err := os.ReadFile(file.Name())
		check(err)
		return content
	}
	if !bytes.Equal(write(2), write(0)) {
		t.Error("the files differ")
	}
}

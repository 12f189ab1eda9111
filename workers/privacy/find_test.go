package privacy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFindSeesAValueAcrossChunks(t *testing.T) {
	t.Parallel()
	secrets := []Secret{{"A", "absent-value"}, {"B", "s3cr3t-value"}, {"EMPTY", ""}}
	for offset := chunkSize - 13; offset <= chunkSize; offset++ {
		found, err := Find(strings.NewReader(strings.Repeat("x", offset)+"s3cr3t-value"), secrets)
		if err != nil || !slices.Equal(found, secrets[1:2]) {
			t.Errorf("at %d: got %v, %v", offset, found, err)
		}
	}
	if _, err := Find(iotest.ErrReader(io.ErrUnexpectedEOF), secrets); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a broken stream gave %v", err)
	}
}

func BenchmarkFind(b *testing.B) {
	text := strings.Repeat("some ordinary source text\n", 90<<20/26)
	secrets := []Secret{{"A", "absent-value"}, {"B", "s3cr3t-value"}}
	b.ReportAllocs()
	for b.Loop() {
		_, _ = Find(strings.NewReader(text), secrets)
	}
}

func BenchmarkSecretsOfABigProject(b *testing.B) {
	project := b.TempDir()
	for i := range 20_000 {
		dir := filepath.Join(project, fmt.Sprint(i%20), fmt.Sprint(i%400))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		Secrets(nil, project)
	}
}

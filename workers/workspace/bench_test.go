package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func eachSize(b *testing.B, run func(*testing.B, *fixture)) {
	for _, files := range []int{20, 10_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			f := setup(b, "seq -f '*.ext%g' 50 > .gitignore; seq -f 'generated%g/' 50 >> .gitignore")
			for i := range files {
				path := filepath.Join(f.project, fmt.Sprintf("pkg%d/sub%d/file%d.go", i/200, i/10, i))
				equal(b, "mkdir", os.MkdirAll(filepath.Dir(path), 0o755), nil)
				equal(b, "write", os.WriteFile(path, []byte(strings.Repeat(fmt.Sprintln("line of file", i), 100)), 0o644), nil)
			}
			f.sh("git init -q; git add -A; git -c gc.auto=0 commit -qm first")
			f.settle(".git/index")
			run(b, f)
		})
	}
}

// BenchmarkTurn is what one run-once asks for in a new process, when the turn changes one file.
func BenchmarkTurn(b *testing.B) {
	eachSize(b, func(b *testing.B, f *fixture) {
		rules := Rules{Protected: guarded.Protected, Secrets: secret.Secrets}
		must(f.Snapshot(b.Context(), rules))
		for i := 0; b.Loop(); i++ {
			base := must(f.reopen().Snapshot(b.Context(), rules))
			equal(b, "write", os.WriteFile(filepath.Join(f.project, "pkg0/sub0/file0.go"), fmt.Appendln(nil, i), 0o644), nil)
			for range 3 {
				equal(b, "files", must(f.Capture(b.Context(), base, rules)).FileCount, 1)
			}
		}
	})
}

func BenchmarkFirstSnapshot(b *testing.B) {
	eachSize(b, func(b *testing.B, f *fixture) {
		for b.Loop() {
			must(must(OpenDirectory(b.TempDir(), f.project)).Snapshot(b.Context(), Rules{}))
		}
	})
}

func BenchmarkIsolatedTurn(b *testing.B) {
	eachSize(b, func(b *testing.B, f *fixture) {
		g := f.isolate()
		r := g.machine()
		equal(b, "close", must(r.Checkout(b.Context(), g.head)).Close(), nil)
		for i := 0; b.Loop(); i++ {
			c := must(r.Checkout(b.Context(), g.head))
			equal(b, "write", os.WriteFile(filepath.Join(c.Dir, "new"), fmt.Appendln(nil, i), 0o644), nil)
			equal(b, "files", must(c.Capture(b.Context(), Rules{})).FileCount, 1)
			equal(b, "close", c.Close(), nil)
		}
	})
}

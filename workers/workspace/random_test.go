package workspace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"loopx/events"
)

// scramble makes a few names take turns at being files, folders, symlinks and nothing.
func scramble(t *testing.T, random *rand.Rand, dir string, depth int) {
	for _, name := range []string{"a", "a.b", "a-", "文"} {
		path := filepath.Join(dir, name)
		choice := random.IntN(7)
		if info, err := os.Lstat(path); choice < 4 && (choice != 3 || err != nil || !info.IsDir()) {
			equal(t, "remove", os.RemoveAll(path), nil)
		}
		switch {
		case choice == 1:
			equal(t, "write", os.WriteFile(path, fmt.Appendln(nil, random.IntN(3)), []os.FileMode{0o644, 0o755}[random.IntN(2)]), nil)
		case choice == 2:
			equal(t, "link", os.Symlink([]string{"a", "..", "文"}[random.IntN(3)], path), nil)
		case choice == 3 && depth > 0:
			equal(t, "mkdir", os.MkdirAll(path, 0o755), nil)
			scramble(t, random, path, depth-1)
		}
	}
}

func TestRandomChangesAreUndoneRedoneAndUnshelved(t *testing.T) {
	t.Parallel()
	f, random := setup(t, "true"), rand.New(rand.NewPCG(1, 1))
	for round := 0; round < 100 && !t.Failed(); round++ {
		before, base := contentsOf(t, f.project), must(f.Snapshot(t.Context(), Rules{}))
		scramble(t, random, f.project, 3)
		after := contentsOf(t, f.project)
		span := events.Span{From: base, To: must(f.Capture(t.Context(), base, Rules{})).Tree}
		undone := must(f.Undo(t.Context(), span))
		equal(t, "undone", contentsOf(t, f.project), before)
		if round%2 == 0 {
			must(f.Undo(t.Context(), undone))
		} else {
			must(f.Unshelve(t.Context(), span, Rules{}))
		}
		equal(t, "redone", contentsOf(t, f.project), after)
	}
}

func TestRandomChangesTravelAsGitSeesThem(t *testing.T) {
	t.Parallel()
	g, random := setup(t, "true").isolate(), rand.New(rand.NewPCG(2, 2))
	for round := 0; round < 20 && !t.Failed(); round++ {
		c := g.checkout(g.head)
		scramble(t, random, c.Dir, 3)
		g.head = must(c.Capture(t.Context(), Rules{})).Tree
		equal(t, "tree", g.head.ID, sh(t, c.Dir, "git add -A 2>/dev/null; git write-tree"))
	}
}

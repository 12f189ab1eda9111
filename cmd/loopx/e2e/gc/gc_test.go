package gc_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"loopx/aggregates"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// projectSize is that of the files that withProject adds, which do not compress.
const projectSize = 3 << 20

func withProject(w *loopxtest.World) *loopxtest.World {
	const files = 96
	random := rand.NewChaCha8([32]byte{})
	for i := range files {
		content := make([]byte, projectSize/files)
		_, _ = random.Read(content)
		w.Write(fmt.Sprintf("data/%d/%d", i%4, i), string(content))
	}
	w.Commit("Add data")
	return w
}

// isolated makes a goal whose one turn writes the same file as every other's.
func isolated(w *loopxtest.World, id string) {
	w.Goal(id, append(w.Host(`echo done >work; result validated_completion`), "--isolated")...)
}

func finish(w *loopxtest.World, id string) {
	w.Must("run", "--goal-id", id)
	w.Must("goal", "pull", "--goal-id", id)
}

// blobBytes returns the size of the files in which the bus keeps blobs.
func blobBytes(w *loopxtest.World) (size int64) {
	files, _ := filepath.Glob(filepath.Join(w.Home, "bus/jetstream/*/streams/LOOPX_BLOBS/msgs/*.blk"))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}

func blobCount(w *loopxtest.World) int {
	blobs, err := w.Store().Bus.StoredBlobs(context.Background())
	if err != nil {
		w.T.Fatal(err)
	}
	return len(blobs)
}

// wantNoTrees allows for the texts of two turns, and for a file that the server finds too small to shrink at once.
func wantNoTrees(w *loopxtest.World) {
	w.T.Helper()
	if count, size := blobCount(w), blobBytes(w); count > 6 || size > 2<<20+64<<10 {
		w.T.Errorf("%d blobs are left on the bus, in %d bytes", count, size)
	}
}

func says(w *loopxtest.World, code int, text string, args ...string) {
	w.T.Helper()
	result := w.Run(args...)
	if all := strings.Join(strings.Fields(result.Stdout+result.Stderr), " "); result.Code != code || !strings.Contains(all, text) {
		w.T.Errorf("loopx %v: want exit %d and %q, got %+v", args, code, text, result)
	}
}

func forgetLocalTrees(w *loopxtest.World) {
	for _, folder := range []string{"directories", "copies", "trees"} {
		if err := os.RemoveAll(filepath.Join(w.Home, folder)); err != nil {
			w.T.Fatal(err)
		}
	}
}

func TestGoalsShareAProjectAndAreFreedApart(t *testing.T) {
	t.Parallel()
	w := withProject(loopxtest.New(t))
	isolated(w, "one")
	first := blobBytes(w)
	w.Write("data/1/1", "changed")
	w.Write("data/new", "new")
	isolated(w, "two")
	if added := blobBytes(w) - first; first < projectSize || added > projectSize/8 {
		t.Errorf("the first goal stored %d bytes, and the second %d", first, added)
	}

	w.Must("run", "--goal-id", "one")
	says(w, 0, "The work of one is in no repository here", "gc", "--yes")
	w.Must("goal", "pull", "--goal-id", "one")
	says(w, 0, "of trees on the bus (one)", "gc", "--yes")
	forgetLocalTrees(w)
	const freed = "were freed by `loopx gc`"
	for _, command := range []string{"goal pull", "goal diff", "goal sync", "audit recheck", "turn undo 1", "todo add --text x"} {
		says(w, 1, freed, append(strings.Fields(command), "--goal-id", "one")...)
	}
	says(w, 0, "freed by gc", "audit", "verify", "--goal-id", "one")
	says(w, 0, "+done", "turn", "diff", "one-turn-1")
	file := filepath.Join(w.Dir, "one.tar")
	says(w, 0, freed, "audit", "export", "--goal-id", "one", "--with-trees", "--output", file)
	elsewhere := loopxtest.New(t)
	elsewhere.Must("audit", "import", "--file", file)
	says(elsewhere, 0, "freed by gc", "audit", "verify", "--goal-id", "one")

	says(w, 1, "has not finished", "gc", "--yes", "--discard", "two")
	w.Must("run", "--goal-id", "two")
	w.Must("audit", "verify", "--goal-id", "two")
	w.Must("gc", "--yes", "--discard", "two")
	wantNoTrees(w)
	loopxtest.StopBus(w.Home)
	w.Must("audit", "verify", "--goal-id", "two")
	says(w, 0, "nothing to free", "gc")
}

func TestGCWaitsForAGoalThatIsBeingMadeAndFinishesWhatAKilledOneLeft(t *testing.T) {
	t.Parallel()
	w := withProject(loopxtest.New(t))
	isolated(w, "old")
	finish(w, "old")
	s := w.Store()
	old := w.Head("old")

	// The new goal has found its whole tree stored, and has yet to name it.
	var gc *loopxtest.Process
	err := s.Bus.KeepBlobs(t.Context(), func() error {
		gc = w.Start("gc", "--yes")
		gc.Stdout.Await("of trees on the bus")
		created := events.GoalCreated{Objective: "o", Settings: old.Settings, Head: old.Origin}
		_, err := s.Do(t.Context(), "new", "test", aggregates.CreateGoal{GoalCreated: created})
		return err
	})
	if result := gc.Wait(); err != nil || result.Code != 0 || !w.Head("old").Freed {
		t.Fatalf("%v, %+v", err, result)
	}
	w.Must("audit", "verify", "--goal-id", "new")

	// A gc is killed after its event, and a goal waits for it to be gone before it counts on any blob.
	w.Must("goal", "cancel", "--goal-id", "new")
	err = s.Bus.OwnBlobs(t.Context(), func(ctx context.Context) error {
		waiting := w.Start("goal", "create", "--goal-id", "late", "--objective", "o", "--validate", "true", "--isolated")
		_, err := s.Do(ctx, "new", "test", aggregates.FreeTrees{Version: w.Head("new").Version})
		says(w, 1, "no such goal", "status", "--goal-id", "late")
		waiting.Stop(syscall.SIGKILL)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	says(w, 0, "goals that were freed earlier", "gc", "--yes")
	wantNoTrees(w)
}

func TestPurgingAFirstTreeErasesThePartsThatNoOtherGoalHas(t *testing.T) {
	t.Parallel()
	w := withProject(loopxtest.New(t))
	isolated(w, "one")
	w.Write("data/1/1", "changed")
	isolated(w, "two")
	before := blobCount(w)
	one, two := w.Head("one").Origin.Pack, w.Head("two").Origin.Pack
	says(w, 0, two.Short(), "audit", "purge", string(one), "--force")
	w.Must("audit", "verify", "--goal-id", "two")
	if after := blobCount(w); after > before-2 {
		t.Errorf("%d of %d blobs are left", after, before)
	}
	w.Must("audit", "purge", string(two), "--force")
	if after := blobCount(w); after > 0 {
		t.Errorf("%d blobs are left", after)
	}
}

func TestAnExportNamesTheFilesThatHoldASecret(t *testing.T) {
	t.Parallel()
	const key = "sk-untracked0123456789abcdef"
	w := loopxtest.New(t)
	w.Write(".env", "API_KEY="+key+"\n")
	w.Write("notes.txt", "the key is "+key)
	w.Goal("g", w.Host(`echo >work; result validated_completion`)...)
	w.Must("run")
	file := filepath.Join(w.Dir, "g.tar")
	says(w, 0, `with a secret's value: "notes.txt"`, "audit", "export", "--with-trees", "--output", file)
}

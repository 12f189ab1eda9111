package released

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

func TestExportsAreRecheckedAndExportedAgain(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	wanted := func(goal recordedGoal) bool {
		return slices.Contains([]string{"finished-four", "imported", "refused-left", "synced", "undone"}, goal.ID)
	}
	eachOf(t, loopxtest.New(t), wanted, func(t *testing.T, w *loopxtest.World, goal recordedGoal) {
		file := filepath.Join(w.Dir, goal.ID+".tar")
		w.Write(file, string(goal.export(t)))
		w.Must("audit", "recheck", "--yes", "--file", file)

		w.Must("audit", "import", "--file", file)
		w.Must("audit", "recheck", "--yes", "--goal-id", goal.ID)
		w.Must("audit", "export", "--goal-id", goal.ID, "--with-trees", "--output", file)
		w.Must("audit", "recheck", "--yes", "--file", file)
	})
}

func TestSnapshotsAreRecheckedAndExported(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	wanted := func(goal recordedGoal) bool { return goal.ID == "finished-four" || goal.ID == "undone" }
	eachOf(t, unpack(t), wanted, func(t *testing.T, w *loopxtest.World, goal recordedGoal) {
		w = moveHere(w, goal)
		w.Must("audit", "recheck", "--goal-id", goal.ID)

		file := filepath.Join(w.Dir, goal.ID+".tar")
		w.Must("audit", "export", "--goal-id", goal.ID, "--with-trees", "--output", file)
		if !strings.Contains(w.Read(file), "copies.json") {
			t.Error("the export has no copies")
		}
		loopxtest.New(t).Must("audit", "recheck", "--yes", "--file", file)
	})
}

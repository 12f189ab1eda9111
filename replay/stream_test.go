package replay_test

import (
	"io"
	"path/filepath"
	"runtime"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/replay"
)

// blanks is endless content that takes no memory. As a pack it has no parent.
type blanks struct{}

func (blanks) ReadAt(p []byte, _ int64) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

// withTree saves a goal whose head is one pack of the size.
func withTree(t testing.TB, s *store.Store, size int64) (*store.Head, events.Digest) {
	pack := must(s.Bus.PutBlobFrom(t.Context(), io.NewSectionReader(blanks{}, 0, size)))
	settings := goaltest.Settings()
	settings.Isolated = true
	created := events.GoalCreated{Objective: "Carry it", Settings: settings, Head: events.Tree{ID: "tree", Pack: pack}}
	must(s.Do(t.Context(), "g", "test", aggregates.CreateGoal{GoalCreated: created}))
	return must(s.Load(t.Context(), "g")), pack
}

// largeAllocations counts those of over 16 MiB since the process began. The server's blocks are smaller.
func largeAllocations() (count int64) {
	runtime.GC() // the profile is as of the last collection
	runtime.GC()
	n, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, n+1000)
	n, _ = runtime.MemProfile(records, true)
	for _, record := range records[:n] {
		if record.AllocBytes > record.AllocObjects*16<<20 {
			count += record.AllocObjects
		}
	}
	return count
}

// It is not parallel, since it counts for the whole process.
func TestALargeTreeIsNeverHeldWhole(t *testing.T) {
	s := newStore(t)
	ctx := t.Context()
	name := filepath.Join(t.TempDir(), "g.tar")
	before := largeAllocations()

	head, pack := withTree(t, s, 24<<20)
	exported := must(replay.Export(ctx, s.Bus, head, name, replay.ExportOptions{ParentOf: checks.ParentOf}))
	archive, file, err := replay.Open(name)
	defer must(file, err).Close()
	other := newStore(t)
	must(replay.Import(ctx, other, archive, replay.ImportOptions{Verification: checks, Actor: "test"}))
	for _, report := range []replay.Report{exported.Report, must(replay.Verify(ctx, other.Bus, "g", checks))} {
		if !report.Sound() || report.Trees != 1 {
			t.Errorf("got %+v", report)
		}
	}
	must(0, archive.ReadBlob(ctx, pack, func(io.Reader, int64) error { return nil }))
	must(replay.Purge(ctx, s, string(pack), replay.PurgeOptions{Actor: "test", Force: true, ParentOf: checks.ParentOf}))
	if count := largeAllocations() - before; count != 0 {
		t.Errorf("there were %d large allocations", count)
	}

	must(other.Bus.Blob(ctx, pack))
	if largeAllocations() == before {
		t.Error("reading the pack whole was not seen")
	}
}

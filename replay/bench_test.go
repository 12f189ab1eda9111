package replay_test

import (
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"testing"

	"loopx/aggregates/goaltest"
	"loopx/replay"
)

// BenchmarkLongGoal works on a goal of 100,000 events, with the server in the same process.
func BenchmarkLongGoal(b *testing.B) {
	s := newStore(b)
	head := save(b, s, goaltest.Long(b, "long", 100_000))
	ctx, name := b.Context(), filepath.Join(b.TempDir(), "long.tar")
	write := func() { must(replay.Export(ctx, s.Bus, head, name, replay.ExportOptions{ParentOf: checks.ParentOf})) }
	write()
	archive, file, err := replay.Open(name)
	defer must(file, err).Close()
	sound := func(report replay.Report) {
		if !report.Sound() {
			b.Fatal(report.Faults)
		}
	}
	whole := func(what string, work func()) {
		b.Run(what, func(b *testing.B) {
			runtime.GC()
			for b.Loop() {
				work()
			}
			b.ReportMetric(float64(head.Version)*float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
	whole("replay", func() { must(stateAt(ctx, s, head, replay.Point{})) })
	whole("why", func() { must(replay.Why(ctx, observer(s), head, "", replay.Point{})) })
	whole("verify-bus", func() { sound(must(replay.Verify(ctx, s.Bus, head.ID, checks))) })
	whole("verify-file", func() { sound(must(archive.Verify(ctx, checks))) })
	whole("export", write)
	whole("import",
		func() { must(replay.Import(ctx, newStore(b), archive, replay.ImportOptions{Verification: checks})) })
	b.Run("scrub", func(b *testing.B) {
		var scrubber replay.Scrubber
		must(scrubber.HeadAt(ctx, s, head, replay.Point{Version: head.Version - 1}))
		for b.Loop() {
			must(scrubber.HeadAt(ctx, s, head, replay.Point{Version: 1 + rand.Uint64N(head.Version-1)}))
		}
	})
}

// BenchmarkLargeTree works on a goal whose tree is one pack of 90 MiB.
func BenchmarkLargeTree(b *testing.B) {
	const size = 90 << 20
	s := newStore(b)
	head, _ := withTree(b, s, size)
	ctx := b.Context()
	name := filepath.Join(b.TempDir(), "large.tar")
	write := func() { must(replay.Export(ctx, s.Bus, head, name, replay.ExportOptions{ParentOf: checks.ParentOf})) }
	write()
	archive, file, err := replay.Open(name)
	defer must(file, err).Close()
	whole := func(what string, work func()) {
		b.Run(what, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				work()
			}
		})
	}
	whole("export", write)
	whole("verify-bus", func() { must(replay.Verify(ctx, s.Bus, head.ID, checks)) })
	whole("verify-file", func() { must(archive.Verify(ctx, checks)) })
	whole("import",
		func() { must(replay.Import(ctx, newStore(b), archive, replay.ImportOptions{Verification: checks})) })
}

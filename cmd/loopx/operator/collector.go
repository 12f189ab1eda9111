package operator

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
	"loopx/workers/host/dsh"
	"loopx/workers/workspace"
)

// Collector frees what finished goals have left on this machine.
type Collector struct {
	Node  *workers.Node
	Board *projections.Board
}

// Garbage is what finished goals have left on this machine for one project.
type Garbage struct {
	Project         string   `json:"project"`
	Goals           []string `json:"goals"`
	SnapshotBytes   int64    `json:"snapshot_bytes"`
	Transcripts     []string `json:"transcripts"`
	TranscriptBytes int64    `json:"transcript_bytes"`
}

// Collect returns what the finished goals on this machine still hold and, with free, removes it.
// The log, with its diffs and verdicts, is never touched.
func (c Collector) Collect(ctx context.Context, free bool) ([]Garbage, error) {
	heads, err := c.goalsWhere(ctx, func(head *store.Head) bool {
		return aggregates.Collectable(head.Goal) && c.Node.Machine.IsHere(head.Settings.Runner)
	})
	if err != nil {
		return nil, err
	}
	byProject := map[string][]*store.Head{}
	for _, head := range heads {
		project := head.Settings.Runner.Project
		byProject[project] = append(byProject[project], head)
	}
	found := []Garbage{}
	for _, project := range slices.Sorted(maps.Keys(byProject)) {
		garbage, err := c.collectProject(ctx, byProject[project], free)
		if err != nil {
			return nil, err
		}
		if garbage.SnapshotBytes > 0 || len(garbage.Transcripts) > 0 {
			found = append(found, garbage)
		}
	}
	return found, nil
}

// goalsWhere loads every goal on the bus, and returns those that are wanted.
func (c Collector) goalsWhere(ctx context.Context, wanted func(*store.Head) bool) (heads []*store.Head, err error) {
	goals, err := c.Board.Goals(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, goal := range goals {
		head, err := c.Node.Store.Load(ctx, goal.GoalID)
		if err != nil {
			return nil, err
		}
		if wanted(head) {
			heads = append(heads, head)
		}
	}
	return heads, nil
}

func (c Collector) collectProject(ctx context.Context, heads []*store.Head, free bool) (Garbage, error) {
	runner := heads[0].Settings.Runner
	garbage := Garbage{Project: runner.Project, Transcripts: []string{}}
	for _, head := range heads {
		transcripts, err := dsh.Transcripts(c.Node.Machine.Transcripts(head.ID, runner), head.ID)
		if err != nil {
			return garbage, err
		}
		garbage.Goals = append(garbage.Goals, head.ID)
		garbage.Transcripts = append(garbage.Transcripts, transcripts...)
	}
	for _, file := range garbage.Transcripts {
		info, err := os.Lstat(file)
		if err == nil && free {
			err = os.Remove(file)
		}
		if err != nil {
			return garbage, err
		}
		garbage.TranscriptBytes += info.Size()
	}

	held, err := c.Node.Directories.Hold(ctx, heads[0].Goal, runner)
	if err != nil {
		return garbage, err
	}
	defer held.Release()
	if c.sharedWithOtherBus(held.Directory) {
		return garbage, nil
	}
	keep, err := c.snapshotsInUse(ctx, runner.Project)
	if err != nil {
		return garbage, err
	}
	garbage.SnapshotBytes, err = held.Garbage(ctx, keep)
	if err != nil || !free {
		return garbage, err
	}
	return garbage, held.Collect(ctx, keep)
}

// sharedWithOtherBus reports whether goals that this bus cannot see may need the directory's snapshots.
func (c Collector) sharedWithOtherBus(directory *workspace.Directory) bool {
	entries, _ := os.ReadDir(directory.StateDir()) // it was just opened
	own := filepath.Base(workers.BusMarker(directory, c.Node.Store.Bus.ID()))
	prefix := filepath.Base(workers.BusMarker(directory, "*"))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		marker, _ := filepath.Match(prefix, entry.Name())
		return marker && entry.Name() != own
	})
}

// snapshotsInUse returns every tree of project that an unfinished in-place goal names.
func (c Collector) snapshotsInUse(ctx context.Context, project string) (keep []events.Tree, err error) {
	heads, err := c.goalsWhere(ctx, func(head *store.Head) bool {
		return !head.Settings.Isolated && !aggregates.Collectable(head.Goal)
	})
	if err != nil {
		return nil, err
	}
	for _, head := range heads {
		turns, err := projections.TurnsSince(ctx, c.Node.Store, head, store.Mark{})
		if err != nil {
			return nil, err
		}
		for _, turn := range turns {
			if head.SettingsWith(turn.Runner).Runner.Project != project {
				continue
			}
			verdict := cmp.Or(turn.Verdict, &events.Verdict{})
			keep = append(keep, turn.Base, turn.Onto, turn.Change.Tree, verdict.Tree, verdict.Left)
			if undo := head.LastUndo(turn.TurnID); undo != nil {
				keep = append(keep, undo.Span.From, undo.Span.To)
			}
		}
	}
	return slices.DeleteFunc(keep, events.Tree.IsZero), nil
}

package workers

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
	"loopx/workers/host/dsh"
	"loopx/workers/workspace"
)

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
func (n *Node) Collect(ctx context.Context, board *projections.Board, free bool) ([]Garbage, error) {
	heads, err := n.goalsWhere(ctx, board, func(head *store.Head) bool { return collectable(head) && n.Machine.isHere(head.Settings.Runner) })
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
		garbage, err := n.collectProject(ctx, board, byProject[project], free)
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
func (n *Node) goalsWhere(ctx context.Context, board *projections.Board, wanted func(*store.Head) bool) (heads []*store.Head, err error) {
	goals, err := board.Goals(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, goal := range goals {
		head, err := n.Store.Load(ctx, goal.GoalID)
		if err != nil {
			return nil, err
		}
		if wanted(head) {
			heads = append(heads, head)
		}
	}
	return heads, nil
}

// collectable is false while a violation can still be undone.
func collectable(head *store.Head) bool {
	return head.Finished() && len(head.Gates)+len(head.Turns) == 0
}

func (n *Node) collectProject(ctx context.Context, board *projections.Board, heads []*store.Head, free bool) (Garbage, error) {
	runner := heads[0].Settings.Runner
	garbage := Garbage{Project: runner.Project, Transcripts: []string{}}
	for _, head := range heads {
		transcripts, err := dsh.Transcripts(n.Machine.transcripts(head.ID, runner), head.ID)
		if err != nil {
			return garbage, err
		}
		garbage.Goals, garbage.Transcripts = append(garbage.Goals, head.ID), append(garbage.Transcripts, transcripts...)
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

	held, err := n.hold(ctx, heads[0].Goal, runner)
	if err != nil {
		return garbage, err
	}
	defer held.release()
	if n.sharedWithOtherBus(held.Directory) {
		return garbage, nil
	}
	keep, err := n.snapshotsInUse(ctx, board, runner.Project)
	if err != nil {
		return garbage, err
	}
	if garbage.SnapshotBytes, err = held.Garbage(ctx, keep); err != nil || !free {
		return garbage, err
	}
	return garbage, held.Collect(ctx, keep)
}

// sharedWithOtherBus reports whether goals that this bus cannot see may need the directory's snapshots.
func (n *Node) sharedWithOtherBus(directory *workspace.Directory) bool {
	entries, _ := os.ReadDir(directory.StateDir()) // it was just opened
	own, prefix := filepath.Base(busMarker(directory, n.Store.Bus.ID())), filepath.Base(busMarker(directory, "*"))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		marker, _ := filepath.Match(prefix, entry.Name())
		return marker && entry.Name() != own
	})
}

// snapshotsInUse returns every tree of project that an unfinished in-place goal names.
func (n *Node) snapshotsInUse(ctx context.Context, board *projections.Board, project string) (keep []events.Tree, err error) {
	heads, err := n.goalsWhere(ctx, board, func(head *store.Head) bool { return !head.Settings.Isolated && !collectable(head) })
	if err != nil {
		return nil, err
	}
	for _, head := range heads {
		turns, err := projections.TurnsSince(ctx, n.Store, head, store.Mark{})
		if err != nil {
			return nil, err
		}
		for _, turn := range turns {
			if (TurnRequest{Runner: turn.Runner}).runner(head.Goal).Project != project {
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

package operator

import (
	"context"
	"maps"
	"os"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/projections"
	"loopx/workers"
	"loopx/workers/host/dsh"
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
	return garbage, nil
}

package operator

import (
	"context"
	"errors"
	"maps"
	"os"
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
	Project       string   `json:"project"`
	Goals         []string `json:"goals"`
	SnapshotBytes int64    `json:"snapshot_bytes"`
	// InUse says that the trees stay for now, since a running goal has their store open.
	InUse           bool     `json:"in_use,omitempty"`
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
		if garbage.SnapshotBytes > 0 || garbage.InUse || len(garbage.Transcripts) > 0 {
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
		size, err := collectFile(file, free)
		if err != nil {
			return garbage, err
		}
		garbage.TranscriptBytes += size
	}
	for _, project := range placesOf(heads) {
		size, err := c.collectTrees(ctx, project, free)
		if errors.Is(err, workspace.ErrInUse) {
			garbage.InUse = true
		} else if err != nil {
			return garbage, err
		}
		garbage.SnapshotBytes += size
	}
	return garbage, nil
}

func collectFile(file string, free bool) (size int64, err error) {
	info, err := os.Lstat(file)
	if err != nil {
		return 0, err
	}
	if !free {
		return info.Size(), nil
	}
	return info.Size(), os.Remove(file)
}

// placesOf returns where the goals' project is, and where they worked on it if that was elsewhere.
func placesOf(heads []*store.Head) []string {
	places := map[string]bool{}
	for _, head := range heads {
		places[head.Settings.Runner.Project] = true
		places[head.Directory.Project] = true
	}
	delete(places, "")
	return slices.Sorted(maps.Keys(places))
}

func (c Collector) collectTrees(ctx context.Context, project string, free bool) (int64, error) {
	source := workspace.Source{Home: c.Node.Machine.Home, Project: project, BusID: c.Node.Store.Bus.Family()}
	trees := workspace.Open(source)
	if free {
		// No finished goal can take the directory in between the look at the log and the sweep.
		lock, err := trees.Lock(ctx)
		if err != nil {
			return 0, err
		}
		defer lock.Close()
	}
	needs, err := c.needs(ctx)
	if err != nil {
		return 0, err
	}
	return trees.Collect(ctx, needs, free)
}

// needs returns what the goals of every project need, since a project that moved shares trees with its old place.
func (c Collector) needs(ctx context.Context) (needs workspace.Needs, err error) {
	heads, err := c.goalsWhere(ctx, func(*store.Head) bool { return true })
	if err != nil {
		return needs, err
	}
	for _, head := range heads {
		if aggregates.Collectable(head.Goal) {
			needs.Finished = append(needs.Finished, head.ID)
			continue
		}
		needs.Trees = append(needs.Trees, head.Trees()...)
		if head.Settings.Isolated {
			continue // the bus has its past
		}
		for e, err := range c.Node.Store.Events(ctx, head, store.Mark{}) {
			if err != nil {
				return needs, err
			}
			for _, tree := range events.TreesOf(e.Data) {
				needs.Trees = append(needs.Trees, *tree)
			}
		}
	}
	return needs, nil
}

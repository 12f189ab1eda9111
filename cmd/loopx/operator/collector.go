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
	"loopx/workers"
	"loopx/workers/host/dsh"
	"loopx/workers/workspace"
)

// Collector frees what goals have left on this machine, and need no more.
type Collector struct{ Node *workers.Node }

// Garbage is what goals have left on this machine for one project.
type Garbage struct {
	Project string `json:"project"`
	// Goals names the finished ones. The others lose only files that no event names.
	Goals         []string `json:"goals"`
	SnapshotBytes int64    `json:"snapshot_bytes"`
	// InUse says that the trees stay for now, since a running goal has their store open.
	InUse           bool     `json:"in_use,omitempty"`
	Transcripts     []string `json:"transcripts"`
	TranscriptBytes int64    `json:"transcript_bytes"`
}

// Collect returns what the goals on this machine hold and do not need and, with free, removes it.
// The log, with its diffs and verdicts, is never touched.
func (c Collector) Collect(ctx context.Context, free bool) ([]Garbage, error) {
	heads, err := goalsWhere(ctx, c.Node.Store, func(head *store.Head) bool {
		return c.Node.Machine.IsHere(head.Settings.Runner)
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
func goalsWhere(ctx context.Context, s *store.Store, wanted func(*store.Head) bool) (heads []*store.Head, err error) {
	ids, err := s.Bus.Goals(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return !events.ValidID(id) }) {
		head, err := s.Peek(ctx, id, 0)
		if err != nil {
			return nil, err
		}
		if head.Exists() && !head.Importing && wanted(head) {
			heads = append(heads, head)
		}
	}
	return heads, nil
}

func (c Collector) collectProject(ctx context.Context, heads []*store.Head, free bool) (Garbage, error) {
	runner := heads[0].Settings.Runner
	garbage := Garbage{Project: runner.Project, Goals: []string{}, Transcripts: []string{}}
	for _, head := range heads {
		if !aggregates.Collectable(head.Goal) {
			continue
		}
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
	if !trees.Stored() {
		return 0, nil
	}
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
	heads, err := goalsWhere(ctx, c.Node.Store, func(*store.Head) bool { return true })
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

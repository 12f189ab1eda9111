package operator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"loopx/aggregates/state"
	"loopx/bus"
	"loopx/events"
	"loopx/replay"
	"loopx/workers"
	"loopx/workers/workspace"
)

// Rechecker runs recorded commands again, in a copy of the project.
type Rechecker struct {
	Node *workers.Node
	// NoSetup runs neither the goal's setup nor an inferred one.
	NoSetup bool
}

// Rechecked compares a recorded verdict with what its commands say now.
type Rechecked struct {
	GoalID string      `json:"goal_id"`
	TurnID string      `json:"turn_id"`
	Tree   events.Tree `json:"tree"`
	// LeftOut names the files of a snapshot that its exported copy lacks: ignored, secret-looking or too large.
	LeftOut []string `json:"left_out,omitempty"`
	Same    bool     `json:"same"`
	Checks  []Rerun  `json:"checks"`
}

// Rerun is one command, then and now.
type Rerun struct {
	Recorded events.Run `json:"recorded"`
	Now      events.Run `json:"now"`
	// Problem and Output are those of the new run, redacted.
	Problem string `json:"problem,omitempty"`
	Output  string `json:"output,omitempty"`
}

// Record is where trees are found, apart from those that stay on this machine: a bus or an export.
type Record struct {
	BlobReader
	Copies replay.Copies
}

// BlobReader reads blobs as the bus does.
type BlobReader interface {
	ReadBlob(ctx context.Context, digest events.Digest, read func(content io.Reader, size int64) error) error
}

// PutBlobFrom refuses, since a recheck records nothing.
func (Record) PutBlobFrom(context.Context, *io.SectionReader) (events.Digest, error) {
	return "", errors.ErrUnsupported
}

// RecordedRuns returns the commands that a recheck of the turn runs after --setup, in order.
func RecordedRuns(turn *state.Turn) []events.Run {
	runs := []events.Run{*turn.Check.Verdict.Run}
	if accept := turn.Check.Verdict.Accept; accept != nil {
		runs = append(runs, *accept)
	}
	return runs
}

// Recheck runs a verdict's commands again on its tree, in a copy. It needs no bus, and records nothing.
func (r Rechecker) Recheck(ctx context.Context, judged replay.Judgement, record Record) (Rechecked, error) {
	turn := judged.Turn
	result := Rechecked{GoalID: judged.Goal.ID, TurnID: turn.ID, Tree: turn.Check.Verdict.Tree, Same: true}
	scratch, err := os.MkdirTemp("", "loopx-recheck-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(scratch)

	files, leftOut, err := r.copy(ctx, judged, record, scratch)
	if errors.Is(err, bus.ErrNoBlob) || errors.Is(err, workspace.ErrNoSnapshot) {
		err = fmt.Errorf("the tree of %s is not here (%w): "+
			"it was purged, freed by `loopx gc`, or left behind by an export without --with-trees", turn.ID, err)
	}
	if err != nil {
		return result, err
	}
	defer files.Close()
	result.LeftOut = leftOut

	site := r.Node.Checks.At(judged.Goal.ID, turn, files)
	if !r.NoSetup {
		if problem := site.SetUp(ctx); problem != "" {
			return result, errors.New(problem)
		}
	}
	for _, recorded := range RecordedRuns(turn) {
		now := site.Check(ctx, recorded.Command)
		result.Checks = append(result.Checks, Rerun{recorded, now.Run, now.Problem, string(now.Printed)})
		result.Same = result.Same && now.Status == recorded.Status
	}
	return result, ctx.Err()
}

// copy returns a copy of the project that holds the judged tree, and the files of a snapshot that it lacks.
func (r Rechecker) copy(
	ctx context.Context, judged replay.Judgement, record Record, scratch string,
) (*workspace.Copy, []string, error) {
	machine := r.Node.Machine
	source := workspace.Source{
		Home: machine.Home, GoalID: judged.Goal.ID, Blobs: record, Include: judged.Goal.Settings.Include,
		Skip: machine.Skip(judged.Goal.ID),
	}
	if machine.IsHere(judged.Runner) {
		source.Project = judged.Runner.Project
	}
	tree := judged.Turn.Check.Verdict.Tree
	use := workers.UseOf(judged.Turn.Settings, true)
	carried := record.Copies.Of(tree.ID)
	if tree.Pack == "" && carried == nil {
		files, err := localCopy(ctx, source, judged.Turn.Settings.Runner, tree, use)
		return files, nil, err
	}

	// A home of its own, so that only the record counts, and someone else's trees and commands leave no trace.
	source.Home = scratch
	trees := workspace.Open(source)
	var leftOut []string
	if tree.Pack == "" {
		var err error
		leftOut, err = confirm(ctx, trees, tree, *carried)
		if err != nil {
			return nil, nil, err
		}
		tree = carried.Tree
	}
	files, err := trees.Copy(ctx, tree, use)
	return files, leftOut, err
}

// localCopy is for a tree that has never left this machine. then is the runner that it was made with.
func localCopy(
	ctx context.Context, source workspace.Source, then events.Runner, tree events.Tree, use workspace.Use,
) (*workspace.Copy, error) {
	if source.Project == "" {
		return nil, workspace.ErrNoSnapshot
	}
	trees := workspace.Open(source)
	if then.Project != source.Project {
		if err := trees.Inherit(then.Project); err != nil {
			return nil, err
		}
	}
	lock, err := trees.Lock(ctx) // or a write-back could be copied half done
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return trees.Copy(ctx, tree, use)
}

// confirm checks that what an export carried stands for the judged tree, and returns the files that it lacks.
func confirm(ctx context.Context, trees *workspace.Trees, judged events.Tree, carried replay.Copy) ([]string, error) {
	if !judged.Snapshot {
		if carried.Tree.ID != judged.ID {
			return nil, fmt.Errorf("tree %.12s is not a copy of tree %.12s", carried.Tree.ID, judged.ID)
		}
		return nil, nil
	}
	var proof []byte
	err := trees.Blobs.ReadBlob(ctx, carried.Proof, func(content io.Reader, _ int64) (err error) {
		proof, err = io.ReadAll(content)
		return err
	})
	if err != nil {
		return nil, err
	}
	return trees.Confirm(ctx, judged, carried.Tree, proof)
}

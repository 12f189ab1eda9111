package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"loopx/aggregates/state"
	"loopx/bus"
	"loopx/events"
	"loopx/replay"
	"loopx/workers"
	"loopx/workers/workspace"
)

// Rechecker runs recorded commands again, and copies the snapshots that this needs elsewhere.
type Rechecker struct{ Node *workers.Node }

// Rechecked compares a recorded verdict with what its commands say now.
type Rechecked struct {
	GoalID string      `json:"goal_id"`
	TurnID string      `json:"turn_id"`
	Tree   events.Tree `json:"tree"`
	// LeftOut names the files of an in-place snapshot that its copy lacks: ignored, secret-looking or too large.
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

// Trees is where recorded trees are found, apart from this machine's snapshots: a bus or an export.
type Trees struct {
	Blob   func(context.Context, events.Digest) ([]byte, error)
	Copies replay.Copies
}

// RecordedRuns returns the commands that a recheck of the turn runs after --setup, in order.
func RecordedRuns(turn *state.Turn) []events.Run {
	runs := []events.Run{*turn.Check.Verdict.Run}
	if accept := turn.Check.Verdict.Accept; accept != nil {
		runs = append(runs, *accept)
	}
	return runs
}

// Recheck runs a verdict's commands again on its tree, in a scratch folder. It needs no bus, and records nothing.
func (r Rechecker) Recheck(ctx context.Context, judged replay.Judgement, trees Trees) (Rechecked, error) {
	g := judged.Goal
	turn := judged.Turn
	result := Rechecked{GoalID: g.ID, TurnID: turn.ID, Tree: turn.Check.Verdict.Tree, Same: true}
	// A cache of its own, so that only the record counts and someone else's trees leave no trace.
	scratch, err := os.MkdirTemp("", "loopx-recheck-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(scratch)
	blobs := layered{map[events.Digest][]byte{}, trees}
	repository := workspace.OpenRepository(scratch, g.ID, blobs)

	folder, err := r.checkOut(ctx, judged, repository, blobs, &result)
	if errors.Is(err, bus.ErrNoBlob) || errors.Is(err, workspace.ErrNoSnapshot) {
		err = fmt.Errorf("the tree of %s is not here (%w): "+
			"it was purged, freed by `loopx gc`, or left behind by an export without --with-trees", turn.ID, err)
	}
	if err != nil {
		return result, err
	}
	defer folder.Close()

	site := r.Node.Checks.At(g.ID, turn, workers.FilesOf(folder))
	if problem := site.SetUp(ctx); problem != "" {
		return result, errors.New(problem)
	}
	for _, recorded := range RecordedRuns(turn) {
		now := site.Check(ctx, recorded.Command)
		result.Checks = append(result.Checks, Rerun{recorded, now.Run, now.Problem, string(now.Printed)})
		result.Same = result.Same && now.Status == recorded.Status
	}
	return result, ctx.Err()
}

// checkOut returns the judged tree in a folder, and notes in result what that lacks.
func (r Rechecker) checkOut(
	ctx context.Context, judged replay.Judgement, repository *workspace.Repository, blobs layered, result *Rechecked,
) (*workspace.Checkout, error) {
	if judged.Goal.Settings.Isolated {
		return repository.Checkout(ctx, result.Tree)
	}
	tree, leftOut, err := r.confirmedCopy(ctx, judged, repository, blobs)
	if err != nil {
		return nil, err
	}
	result.LeftOut = leftOut
	return repository.Checkout(ctx, tree)
}

// confirmedCopy returns a tree that is proven to be the judged snapshot, less the files that it names.
func (r Rechecker) confirmedCopy(
	ctx context.Context, judged replay.Judgement, repository *workspace.Repository, blobs layered,
) (events.Tree, []string, error) {
	snapshot := judged.Turn.Check.Verdict.Tree
	copied := blobs.Copies.Of(snapshot.ID)
	if copied == nil {
		wanted := []replay.Snapshot{{Tree: snapshot, Runner: &judged.Turn.Settings.Runner}}
		made, err := r.CopySnapshots(ctx, judged.Goal, wanted, blobs)
		if len(made) == 0 {
			return events.Tree{}, nil, cmp.Or(err, workspace.ErrNoSnapshot)
		}
		copied = &made[0]
	}
	proof, err := blobs.Blob(ctx, copied.Proof)
	if err != nil {
		return events.Tree{}, nil, err
	}
	leftOut, err := repository.Confirm(ctx, snapshot, copied.Tree, proof)
	return copied.Tree, leftOut, err
}

// CopySnapshots puts in-place snapshots among blobs, each with its proof. It passes over those that
// are not on this machine, and waits for a turn that is running in their directory.
func (r Rechecker) CopySnapshots(
	ctx context.Context, g *state.Goal, snapshots []replay.Snapshot, blobs replay.Blobs,
) (copies replay.Copies, err error) {
	var held *workers.HeldDirectory
	defer func() { held.Release() }()
	for _, snapshot := range snapshots {
		if !r.Node.Machine.IsHere(*snapshot.Runner) {
			continue
		}
		if held == nil || held.Project != snapshot.Runner.Project {
			held.Release()
			held, err = r.Node.Directories.Hold(ctx, g, *snapshot.Runner)
			if err != nil {
				return nil, err
			}
		}
		copied, err := copySnapshot(ctx, held, snapshot.Tree, blobs)
		if err == nil {
			copies = append(copies, copied)
		} else if !errors.Is(err, workspace.ErrNoSnapshot) {
			return nil, err
		}
	}
	return copies, nil
}

func copySnapshot(
	ctx context.Context, d *workers.HeldDirectory, snapshot events.Tree, blobs replay.Blobs,
) (copied replay.Copy, err error) {
	copied.Snapshot = snapshot.ID
	copied.Tree, err = d.Export(ctx, snapshot, blobs)
	if err != nil {
		return copied, err
	}
	proof, err := d.Prove(snapshot, copied.Tree)
	if err != nil {
		return copied, err
	}
	copied.Proof, err = blobs.PutBlob(ctx, proof)
	return copied, err
}

// layered keeps new blobs in memory, above the record, since in-place trees stay on this machine.
type layered struct {
	fresh map[events.Digest][]byte
	Trees
}

func (l layered) PutBlob(_ context.Context, content []byte) (events.Digest, error) {
	digest := events.DigestOf(content)
	l.fresh[digest] = content
	return digest, nil
}

func (l layered) Blob(ctx context.Context, digest events.Digest) ([]byte, error) {
	if content, found := l.fresh[digest]; found {
		return content, nil
	}
	return l.Trees.Blob(ctx, digest)
}

package operator

import (
	"context"
	"errors"
	"fmt"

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
	recorded, err := r.Node.Workspaces.Trees(g, turn.Settings.Runner)
	if err != nil {
		return result, err
	}
	folder, err := recorded.Copy(ctx, result.Tree, workers.UseOf(turn.Settings, true))
	if errors.Is(err, bus.ErrNoBlob) || errors.Is(err, workspace.ErrNoSnapshot) {
		err = fmt.Errorf("the tree of %s is not here (%w): "+
			"it was purged, freed by `loopx gc`, or left behind by an export without --with-trees", turn.ID, err)
	}
	if err != nil {
		return result, err
	}
	defer folder.Close()

	site := r.Node.Checks.At(g.ID, turn, folder)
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

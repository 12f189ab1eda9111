package operator

import (
	"bytes"
	"context"
	"errors"
	"io"

	"loopx/events"
	"loopx/replay"
	"loopx/workers/privacy"
	"loopx/workers/workspace"
)

// Exporter packs the judged trees of a default-mode goal, which a recheck elsewhere needs.
type Exporter struct {
	// Home is LOOPX_HOME.
	Home, GoalID string
	// Secrets are the values that this machine knows.
	Secrets []privacy.Secret
	// Warn is told of files in the trees that look like secrets, or hold one of those.
	Warn func(text string)
}

// Copy packs each tree as its difference from the one before. It passes over those that are not on this machine.
func (e Exporter) Copy(ctx context.Context, wanted []replay.LocalTree, to replay.BlobWriter) (replay.Copies, error) {
	var copies replay.Copies
	var trees *workspace.Trees
	var project string
	var parent events.Tree
	for _, local := range wanted {
		if trees == nil || project != local.Runner.Project {
			project = local.Runner.Project
			source := workspace.Source{Home: e.Home, GoalID: e.GoalID, Project: project, Tell: e.Warn}
			trees = workspace.Open(source)
			parent = events.Tree{}
		}
		exported, proof, err := trees.Export(ctx, local.Tree, parent, to, e.Secrets)
		if errors.Is(err, workspace.ErrNoSnapshot) {
			continue
		}
		if err != nil {
			return nil, err
		}
		copied := replay.Copy{Of: local.Tree.ID, Tree: exported}
		if proof != nil {
			copied.Proof, err = to.PutBlobFrom(ctx, io.NewSectionReader(bytes.NewReader(proof), 0, int64(len(proof))))
			if err != nil {
				return nil, err
			}
		}
		copies = append(copies, copied)
		parent = exported
	}
	return copies, nil
}

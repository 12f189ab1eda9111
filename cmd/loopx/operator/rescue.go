package operator

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"loopx/bus"
	"loopx/events"
	"loopx/workers/workspace"
)

// Rescuer saves the work that a damaged log no longer leads to.
type Rescuer struct{ Home string }

// Patch writes a goal's work to a file under the home, and returns its path, or "" if a tree is lost too.
func (r Rescuer) Patch(ctx context.Context, b *bus.Bus, goalID string, work events.Span) (string, error) {
	trees := workspace.Open(workspace.Source{Home: r.Home, GoalID: goalID, Blobs: b, Travel: true})
	change, err := trees.Diff(ctx, work, workspace.Rules{})
	if isGone(err) || errors.Is(err, bus.ErrBlobDamaged) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	file := filepath.Join(r.Home, "salvaged", goalID+".patch")
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	return file, os.WriteFile(file, change.Patch, 0o600)
}

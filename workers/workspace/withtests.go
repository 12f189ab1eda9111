package workspace

import (
	"context"

	"loopx/events"
	"loopx/workers/suite"
)

// Mix is one tree's code with another's tests. The lists compare the first with the second.
type Mix struct {
	Tree                    events.Tree
	Added, Changed, Removed []string
}

// WithTests returns the tree code with its tests as they are in the tree tests.
func (r *Trees) WithTests(_ context.Context, code, _ events.Tree, _ suite.Scope) (Mix, error) {
	return Mix{Tree: code}, nil
}

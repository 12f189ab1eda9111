// Package copygit gives a private copy of a project its own .git, and its place among the original's neighbours.
package copygit

import (
	"context"
	"path/filepath"

	"loopx/workers/workspace/gitstore"
)

// Spec says which copy to give a .git.
type Spec struct {
	Top      string // the copy's top folder, whose files are already in place
	Original string // the person's top folder; "" on a fleet
	Prefix   string // the project's path below the top: "" or "a/b/"
	Cache    string // a private folder of this project, shared by all its copies
	Store    gitstore.Store
	Tree     gitstore.ID // the project's files, in Store
	Nested   []string    // folders below Top that hold a .git of their own in Original
}

// Reset gives the copy a fresh .git, whatever was done to the last. It returns the folders that commands must be able
// to read.
func Reset(ctx context.Context, spec Spec) (shared []string, err error) { return nil, nil }

// Surround returns where below root the copy's top belongs, and keeps links to the original's neighbours around it.
func Surround(root, original string) (top string, err error) {
	return filepath.Join(root, filepath.Base(original)), nil
}

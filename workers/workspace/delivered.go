package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// marked is a commit, with what its trailers say.
type marked struct {
	id, parent, author string
	// first and last are the log's hashes at the steps that it begins and ends with.
	first, last events.Digest
}

// marks lists some commits, newest first. Trailers count anywhere in a message, and indented, as a squash leaves them.
func (r userRepo) marks(ctx context.Context, revisions ...string) ([]marked, error) {
	args := []string{"log", "-z", "--topo-order", "--ignore-missing", "--no-show-signature", "--format=%H%n%P%n%ae%n%B"}
	out, err := r.git().Run(ctx, nil, append(append(args, revisions...), "--")...)
	var found []marked
	for _, entry := range gitstore.Fields(out) {
		lines := strings.Split(entry, "\n")
		if len(lines) < 3 {
			continue
		}
		commit := marked{id: lines[0], author: lines[2]}
		commit.parent, _, _ = strings.Cut(lines[1], " ")
		count := len(found)
		for _, line := range lines[3:] {
			switch key, value, _ := strings.Cut(strings.Trim(line, " \t\r"), ": "); key {
			case fromTrailer:
				commit.first = events.Digest(value)
			case hashTrailer:
				commit.last = events.Digest(value)
				found = append(found, commit)
				commit.first = ""
			}
		}
		if len(found) == count {
			found = append(found, commit)
		}
	}
	return found, err
}

// covered reports for each step whether one of the commits holds it.
func covered(steps []Step, commits []marked) []bool {
	position := map[events.Digest]int{}
	for i, step := range steps {
		position[step.Hash] = i
	}
	held := make([]bool, len(steps))
	for _, commit := range commits {
		last, known := position[commit.last]
		first, spans := position[commit.first]
		if !spans {
			first = last
		}
		for i := first; known && i <= last; i++ {
			held[i] = true
		}
	}
	return held
}

// Delivered reports whether the repository around dir has every one of the steps, on any branch or tag.
// It knows them by their trailers, so they count after a rebase too.
func Delivered(ctx context.Context, dir string, steps []Step) bool {
	user, _, ok := repoAround(dir)
	if !ok {
		return false
	}
	commits, err := user.marks(ctx, "--branches", "--tags", "--remotes", "--grep="+hashTrailer)
	return err == nil && !slices.Contains(covered(steps, commits), false)
}

// MergesCleanly reports whether git merges two commits of the repository around dir with no conflict.
func MergesCleanly(ctx context.Context, dir, a, b string) (bool, error) {
	user, _, ok := repoAround(dir)
	if !ok {
		return false, fmt.Errorf("%s is not in a git repository", dir)
	}
	out, err := user.git().Run(ctx, nil, "merge-tree", "--write-tree", "--no-messages", "--end-of-options", a, b)
	// Git also exits with 1 for a name that is no commit, but then prints no tree.
	if exit, ok := errors.AsType[*gitstore.ExitError](err); ok && exit.Code == 1 && len(out) > 0 {
		return false, nil
	}
	return err == nil, err
}

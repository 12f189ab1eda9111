package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopx/workers/workspace/gitstore"
)

// Delivered reports whether the repository around dir has every one of the commits, on any branch or tag.
// It knows them by the last line of their messages, so they count after a rebase too.
func Delivered(ctx context.Context, dir string, commits []Commit) bool {
	user, _, ok := repoAround(dir)
	if !ok {
		return false
	}
	log, err := user.git().Run(ctx, nil,
		"log", "--branches", "--tags", "--remotes", "--no-show-signature", "--grep=Loopx-Log-Hash: ", "--format=%B")
	if err != nil {
		return false
	}
	lines := map[string]bool{}
	for line := range strings.Lines(string(log)) {
		lines[strings.TrimSpace(line)] = true
	}
	return !slices.ContainsFunc(commits, func(commit Commit) bool {
		message := strings.TrimSpace(commit.Message)
		return !commit.Theirs && !lines[message[strings.LastIndexByte(message, '\n')+1:]]
	})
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

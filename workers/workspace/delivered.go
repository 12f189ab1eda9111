package workspace

import (
	"context"
	"slices"
	"strings"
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

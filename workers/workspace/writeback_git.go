package workspace

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// Branch returns the branch that the directory is on: "HEAD" if it is on none, and "" outside git.
func (r *Trees) Branch() string {
	if r.Project == "" {
		return ""
	}
	user, _, ok := repoAround(r.Project)
	if !ok {
		return ""
	}
	head, _ := os.ReadFile(filepath.Join(user.GitDir, "HEAD")) // it was just seen
	ref := strings.TrimSpace(strings.TrimPrefix(string(head), "ref:"))
	if user.reftable() {
		ref, _ = user.git().Line(context.Background(), "symbolic-ref", "--quiet", "HEAD") // refused on no branch
	}
	if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		return branch
	}
	return "HEAD"
}

// reftable reports whether the refs are in tables, which only git reads. The file HEAD is then a dummy.
func (r userRepo) reftable() bool {
	_, err := os.Stat(filepath.Join(r.Common, "reftable"))
	return err == nil
}

// operations are what git may be in the middle of, by the file or ref that shows it.
var operations = []struct {
	name, mark string
	isRef      bool
}{
	{"am", "rebase-apply/applying", false},
	{"rebase", "rebase-apply", false},
	{"rebase", "rebase-merge", false},
	{"merge", "MERGE_HEAD", false},
	{"cherry-pick", "CHERRY_PICK_HEAD", true},
	{"revert", "REVERT_HEAD", true},
	{"cherry-pick", "sequencer/todo", false},
	{"bisect", "BISECT_LOG", false},
}

// Busy names what git is in the middle of in the directory, such as "rebase", or returns "".
func (r *Trees) Busy(ctx context.Context) (string, error) {
	user, _, ok := repoAround(r.Project)
	if !ok {
		return "", nil
	}
	for _, operation := range operations {
		if _, err := os.Lstat(filepath.Join(user.GitDir, operation.mark)); err == nil {
			return operation.name, nil
		}
		if !operation.isRef || !user.reftable() {
			continue
		}
		found, err := user.git().Holds(ctx, "rev-parse", "--quiet", "--verify", operation.mark)
		if err != nil {
			return "", err
		}
		if found {
			return operation.name, nil
		}
	}
	return "", nil
}

package pullrequest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// gitPatience ends a transfer that hangs.
const gitPatience = 15 * time.Minute

// Remote is one of the remotes of a person's repository.
type Remote struct {
	Name, URL string
	// Env lets git use the forge's token.
	Env []string
	dir string
}

// gitError is git's own refusal.
type gitError struct {
	command, message string
	code             int
}

func (e *gitError) Error() string { return "git " + e.command + ": " + e.message }

// FindRemote returns the named remote of the repository around dir, or else origin, or else its only one.
func FindRemote(ctx context.Context, dir, name string) (Remote, error) {
	r := Remote{Name: name, dir: dir}
	names, err := r.lines(ctx, "remote")
	switch {
	case err != nil:
		return r, err
	case len(names) == 0:
		return r, errors.New("the repository has no remote: add one with `git remote add origin URL`")
	case name == "" && len(names) == 1:
		r.Name = names[0]
	case name == "":
		r.Name = "origin"
	}
	if !slices.Contains(names, r.Name) {
		return r, fmt.Errorf("the repository has no remote %q: give --remote one of %s", r.Name, strings.Join(names, ", "))
	}
	r.URL, err = r.git(ctx, "remote", "get-url", "--", r.Name)
	return r, err
}

// RemoteURLs returns the addresses of all remotes of the repository around dir. Outside one there are none.
func RemoteURLs(ctx context.Context, dir string) (urls []string) {
	lines, _ := Remote{dir: dir}.lines(ctx, "remote", "--verbose")
	for _, line := range lines {
		if fields := strings.Fields(line); len(fields) > 1 {
			urls = append(urls, fields[1])
		}
	}
	return urls
}

// git runs with the person's settings, but with no hook: a turn may have written one, and it would get the token.
func (r Remote) git(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitPatience)
	defer cancel()
	options := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir = r.dir
	cmd.Env = slices.Concat(os.Environ(), r.Env, []string{"GIT_TERMINAL_PROMPT=0", "LC_ALL=C"})
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if exit, is := errors.AsType[*exec.ExitError](err); is {
		return "", &gitError{args[0], strings.TrimSpace(stderr.String()), exit.ExitCode()}
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // a shared ssh connection has kept the pipes
	}
	return strings.TrimSpace(string(out)), err
}

func (r Remote) lines(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.git(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}

// holds runs a command that says no by exiting with 1.
func (r Remote) holds(ctx context.Context, args ...string) (bool, error) {
	_, err := r.git(ctx, args...)
	if refusal, is := errors.AsType[*gitError](err); is && refusal.code == 1 {
		return false, nil
	}
	return err == nil, err
}

func (r Remote) has(ctx context.Context, revision string) (bool, error) {
	return r.holds(ctx, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
}

// includes reports whether tip is commit, or comes after it. An empty commit is in any.
func (r Remote) includes(ctx context.Context, tip, commit string) (bool, error) {
	if commit == "" || commit == tip {
		return true, nil
	}
	known, err := r.has(ctx, commit)
	if err != nil || !known {
		return false, err
	}
	return r.holds(ctx, "merge-base", "--is-ancestor", commit, tip)
}

// CheckBranch refuses a name that no branch can have.
func (r Remote) CheckBranch(ctx context.Context, name string) error {
	valid, err := r.holds(ctx, "check-ref-format", branchRef(name))
	if err == nil && (!valid || strings.HasPrefix(name, "-")) {
		return fmt.Errorf("%q cannot be the name of a branch", name)
	}
	return err
}

func branchRef(name string) string { return "refs/heads/" + name }

// fetch returns the tips of those of the branches that the remote has, and gets the commits that are missing here.
func (r Remote) fetch(ctx context.Context, branches ...string) (map[string]string, error) {
	args := []string{"ls-remote", "--heads", "--", r.Name}
	for _, branch := range branches {
		args = append(args, branchRef(branch))
	}
	lines, err := r.lines(ctx, args...)
	if err != nil {
		return nil, err
	}
	tips := map[string]string{}
	for _, line := range lines {
		commit, branch, _ := strings.Cut(line, "\t"+branchRef(""))
		if !slices.Contains(branches, branch) {
			continue
		}
		tips[branch] = commit
		if err := r.fetchCommit(ctx, branch, commit); err != nil {
			return nil, err
		}
	}
	return tips, nil
}

func (r Remote) fetchCommit(ctx context.Context, branch, commit string) error {
	known, err := r.has(ctx, commit)
	if err != nil || known {
		return err
	}
	_, err = r.git(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules",
		"--no-auto-gc", "--", r.Name, branchRef(branch))
	return err
}

// moveLarge has Git LFS "push" or "fetch" a commit's files, if it keeps any, as its hook and its filter would.
func (r Remote) moveLarge(ctx context.Context, verb, commit string) error {
	installed, err := r.holds(ctx, "config", "--get-regexp", `^filter\.lfs\.(clean|process)$`)
	if err != nil || !installed {
		return err
	}
	used, err := r.holds(ctx, "grep", "--quiet", "filter=lfs", commit, "--", ":(top,glob)**/.gitattributes")
	if err != nil || !used {
		return err
	}
	_, err = r.git(ctx, "lfs", verb, "--", r.Name, commit)
	return err
}

// push moves a branch forward. The remote refuses any other move.
func (r Remote) push(ctx context.Context, commit, branch string) error {
	if err := r.moveLarge(ctx, "push", commit); err != nil {
		return err
	}
	_, err := r.git(ctx, "push", "--quiet", "--no-follow-tags", "--recurse-submodules=no",
		"--", r.Name, commit+":"+branchRef(branch))
	return err
}

// restore makes the local branch at a commit that was pushed, if this clone lacks it.
func (r Remote) restore(ctx context.Context, branch, commit string) error {
	exists, err := r.has(ctx, branchRef(branch))
	if err != nil || exists {
		return err
	}
	_, err = r.git(ctx, "branch", "--no-track", "--", branch, commit)
	return err
}

// others describes the commits up to tip that the goal did not make, and that none of the known commits include.
func (r Remote) others(ctx context.Context, goalID, tip string, known ...string) ([]string, error) {
	args := []string{
		"log", "--no-show-signature", "--format=%h %s", "--invert-grep", "--grep=^Loopx-Goal: " + goalID + "$", tip,
	}
	for _, commit := range known {
		if commit != "" {
			args = append(args, "^"+commit)
		}
	}
	return r.lines(ctx, append(args, "--")...)
}

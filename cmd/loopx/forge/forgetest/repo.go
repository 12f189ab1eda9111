// Package forgetest gives tests a repository on a real Gitea, or on a mock of GitHub that is checked against GitHub's
// description of its API. Both are on loopback, and both skip the test under -short.
package forgetest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/cmd/loopx/forge"
	"loopx/workers/host/runtimes"
)

// The users. Bot has the token in Env, and like Writer may write but is no administrator. Stranger may only read.
const (
	Owner    = "acme"
	Bot      = "robot"
	Writer   = "wendy"
	Stranger = "sam"
)

// Line is a review's comment on a line of the pull request's side.
type Line struct {
	Path string
	Line int
	Body string
}

// Actions is what people do on a forge. Each fails the test if the forge refuses.
type Actions interface {
	// FileIssue returns the address of the issue's page, and its number. Stranger files it.
	FileIssue(title, body string) (string, int64)
	// Comment adds to the conversation of an issue or a pull request.
	Comment(user string, number int64, body string)
	Review(user string, number int64, body string, lines ...Line)
	Approve(user string, number int64, body string)
	// DraftReview leaves a review unsent.
	DraftReview(user string, number int64, body string, lines ...Line)
	SetStatus(commit, name string, state forge.CheckState, description string)
	// Merge makes a merge commit.
	Merge(number int64)
	Close(number int64)
	// MakePrivate hides the repository from all but Owner, Bot and Writer.
	MakePrivate()

	pullNumbers() []int64
	// pushed returns when the forge has taken in the first push.
	pushed()
}

// Repo is a public repository that starts empty. Its default branch is main.
type Repo struct {
	Actions
	// URL is the address to clone, with no credential. Pushing to it takes one.
	URL string
	// Env gives loopx Token, and ties it to this forge. WeakToken is Bot's too, but may only read.
	Env              []string
	Token, WeakToken string

	tb          testing.TB
	writerToken string
}

// Each runs a test on both forges, side by side.
func Each(t *testing.T, test func(*testing.T, *Repo)) {
	for name, repo := range map[string]func(testing.TB) *Repo{"gitea": Gitea, "github": GitHub} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, repo(t))
		})
	}
}

// Getenv reads Env.
func (r *Repo) Getenv(name string) string {
	for _, variable := range slices.Backward(r.Env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// Forge returns Bot's client.
func (r *Repo) Forge() forge.Forge {
	r.tb.Helper()
	client, err := forge.ForRemote(r.tb.Context(), r.URL, r.Getenv)
	check(r.tb, err)
	return client
}

// WriterURL is URL with Writer's credential.
func (r *Repo) WriterURL() string {
	address, err := url.Parse(r.URL)
	check(r.tb, err)
	address.User = url.UserPassword(Writer, r.writerToken)
	return address.String()
}

// Adopt makes this the origin of the repository in dir, and pushes its HEAD as main.
func (r *Repo) Adopt(dir string) {
	r.tb.Helper()
	r.Git(dir, "remote", "add", "origin", r.URL)
	r.Git(dir, "push", "--quiet", "origin", "HEAD:refs/heads/main")
	r.pushed()
}

// Clone returns a new clone, in which to act with Git.
func (r *Repo) Clone() string {
	r.tb.Helper()
	dir := r.tb.TempDir()
	r.Git(dir, "clone", "--quiet", r.URL, ".")
	return dir
}

// Git runs git as Writer, who may push, and returns what it printed.
func (r *Repo) Git(dir string, args ...string) string {
	r.tb.Helper()
	out, err := git(dir, append([]string{"-c", "url." + r.WriterURL() + ".insteadOf=" + r.URL}, args...)...)
	check(r.tb, err)
	return out
}

// Pulls returns all pull requests, oldest first.
func (r *Repo) Pulls() []forge.Pull {
	r.tb.Helper()
	client := r.Forge()
	var pulls []forge.Pull
	for _, number := range slices.Sorted(slices.Values(r.pullNumbers())) {
		pull, err := client.Pull(r.tb.Context(), number)
		check(r.tb, err)
		pulls = append(pulls, pull)
	}
	return pulls
}

// Comments returns all comments on a pull request, oldest first.
func (r *Repo) Comments(number int64) []forge.Comment {
	r.tb.Helper()
	comments, err := r.Forge().Comments(r.tb.Context(), number)
	check(r.tb, err)
	return comments
}

func gitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=" + Writer, "GIT_AUTHOR_EMAIL=wendy@example.com",
		"GIT_COMMITTER_NAME=" + Writer, "GIT_COMMITTER_EMAIL=wendy@example.com",
	}
}

func git(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = gitEnv()
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func statusWord(state forge.CheckState) string {
	return map[forge.CheckState]string{forge.Pending: "pending", forge.Passed: "success", forge.Failed: "failure"}[state]
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func skipIfShort(tb testing.TB) {
	if testing.Short() {
		tb.Skip("-short installs and runs no forge")
	}
}

// Program returns the path of a program of conda-forge. It skips the test only if nothing here can install that.
func Program(tb testing.TB, name, version string) string {
	tb.Helper()
	skipIfShort(tb)
	ctx, cancel := context.WithTimeout(tb.Context(), installTimeout)
	defer cancel()
	cache, err := cache()
	check(tb, err)
	path, err := cache.Program(ctx, name, version)
	if errors.Is(err, runtimes.ErrNoConda) {
		tb.Skip(err)
	}
	check(tb, err)
	return path
}

// cache has the real environment, for the user's registry settings.
func cache() (runtimes.Cache, error) {
	dir, err := os.UserCacheDir()
	return runtimes.Cache{Dir: filepath.Join(dir, "loopx"), Env: os.Environ()}, err
}

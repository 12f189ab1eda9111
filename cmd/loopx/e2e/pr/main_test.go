// Package pr_test takes goals through pull requests, with the real program, on a real Gitea and a mock of GitHub.
package pr_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loopx/cmd/loopx/forge"
	"loopx/cmd/loopx/forge/forgetest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/cmd/loopx/pullrequest"
	"loopx/projections"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// agent goes by its task. It keeps all that it was given, for the tests to look through.
const agent = `
request=$(cat)
{ printf '%s\n' "$request"; env; } >>"$WORLD/seen"
say() { result validated_progress "\"todo_complete\":true,\"summary\":\"$1\"${2:+,$2}"; }
case $request in *'"route":"replan_required"'*)
	result validated_progress '"plan":{"reason":"One step.","todos":[{"todo_id":"greet","text":"Add a greeting"}]}'
	exit
esac
case $(printf '%s' "$request" | grep -o '"todo":{[^}]*') in
*'are merged into'*) echo both >greeting; say 'Kept both.' ;;
*'Mend what fails'*) echo mended >>lint; say 'Mended the lint.' ;;
*'comment'*'Shout'*) echo HELLO >greeting; say 'It shouts now.' ;;
*'comment'*'Sign it'*) echo signed >>signature; say 'Signed.' ;;
*'comment'*) say 'Because it is polite. Fixes #1, says @sam. ![x](http://127.0.0.1:1/x.png) <b>Bold</b>' ;;
*) echo hello >>greeting; say 'Added the greeting.' '"decisions":[{"text":"Greet in English","reasons":["The README is"]}]' ;;
esac`

// scene is a user whose project's origin is on a forge.
type scene struct {
	*loopxtest.World
	repo *forgetest.Repo
}

func newScene(t *testing.T, repo *forgetest.Repo) scene {
	w := loopxtest.New(t).With(repo.Env...)
	repo.Adopt(w.Project)
	return scene{w, repo}
}

// finished is newScene with the goal g, which is done.
func finished(t *testing.T, repo *forgetest.Repo, flags ...string) scene {
	s := newScene(t, repo)
	s.Goal("g", append(s.Host(agent), flags...)...)
	s.Must("run")
	return s
}

type report struct {
	Pull pullrequest.Status `json:"pull_request"`
	projections.RunSummary
	Error string
}

// pr runs `loopx pr`, and wants an exit status.
func (s scene) pr(code int, flags ...string) report {
	s.T.Helper()
	result := s.Run(append([]string{"--format", "json", "pr"}, flags...)...)
	if result.Code != code {
		s.T.Fatalf("loopx pr %v exited with %d, not %d:\n%s%s", flags, result.Code, code, result.Stderr, result.Stdout)
	}
	return loopxtest.Decode[report](s.World, result)
}

// settle is a watch that ends as soon as it would wait.
var settle = []string{"--watch", "--for", "1ns"}

// pull returns the repository's only pull request.
func (s scene) pull() forge.Pull {
	s.T.Helper()
	pulls := s.repo.Pulls()
	if len(pulls) != 1 {
		s.T.Fatalf("there are %d pull requests", len(pulls))
	}
	return pulls[0]
}

// tip returns the commit that the forge has for a branch.
func (s scene) tip(branch string) string {
	commit, _, _ := strings.Cut(s.repo.Git(s.Project, "ls-remote", s.repo.URL, "refs/heads/"+branch), "\t")
	return commit
}

// pushAsWriter commits a file to a branch from another clone, and returns the commit.
func (s scene) pushAsWriter(branch, file, content string) string {
	clone := s.repo.Clone()
	s.repo.Git(clone, "checkout", "--quiet", branch)
	if err := os.WriteFile(filepath.Join(clone, file), []byte(content), 0o644); err != nil {
		s.T.Fatal(err)
	}
	s.repo.Git(clone, "add", ".")
	s.repo.Git(clone, "commit", "--quiet", "-m", "Write "+file)
	s.repo.Git(clone, "push", "--quiet", "origin", branch)
	return s.repo.Git(clone, "rev-parse", "HEAD")
}

// said wants so many of loopx's own comments to hold a text.
func (s scene) said(number int64, text string, times int) {
	s.T.Helper()
	var all []string
	found := 0
	for _, comment := range s.repo.Comments(number) {
		all = append(all, comment.Body)
		if strings.HasPrefix(comment.Body, "<!-- loopx:") && strings.Contains(comment.Body, text) {
			found++
		}
	}
	if found != times {
		s.T.Errorf("%q was said %d times, not %d:\n%s", text, found, times, strings.Join(all, "\n---\n"))
	}
}

func (s scene) holds(text string, parts ...string) {
	s.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.T.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (s scene) check(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

func equal[T comparable](s scene, what string, got, want T) {
	s.T.Helper()
	if got != want {
		s.T.Errorf("%s: got %v, want %v", what, got, want)
	}
}

package pr_test

import (
	"strings"
	"testing"

	"loopx/cmd/loopx/forge/forgetest"
)

func TestAReasonForARejectionStaysPrivate(t *testing.T) {
	t.Parallel()
	s := newScene(t, forgetest.GitHub(t))
	s.Goal("g", s.Host(`echo "$LOOPX_TURN_KEY" >work.txt; result validated_completion`)...)
	s.Must("run")
	s.Must("turn", "undo", "1", "--reason", "PRIVATE words")
	s.Must("run")
	s.Must("todo", "reopen", "todo-1", "--reason", "PRIVATE doubts")
	s.Must("run")

	preview := s.Must("pr", "--dry-run", "--title", "A title of my own")
	s.holds(preview, "A title of my own", "asked for another way")
	if s.Head("g").Offer.Exists() {
		t.Fatal("a dry run opened a pull request")
	}
	s.pr(0, "--title", "A title of my own")
	pull := s.pull()
	equal(s, "the title", pull.Title, "A title of my own")
	if public := preview + pull.Body + s.Git("log", "loopx/g"); strings.Contains(public, "PRIVATE") {
		t.Fatal(public)
	}
}

package pr_test

import (
	"testing"

	"loopx/cmd/loopx/forge"
	"loopx/cmd/loopx/forge/forgetest"
)

func TestNothingIsPushedOrOpenedInSilence(t *testing.T) {
	t.Parallel()
	s := newScene(t, forgetest.Gitea(t))
	s.Write("private", "mine\n")
	s.Commit("My own commit")
	s.Goal("g", s.Host(agent)...)
	s.Must("run")
	s.Must("todo", "add", "--text", "Greet again")

	s.holds(s.pr(2, "--for", "1h").Error, "is for --watch")
	s.holds(s.pr(2, "--base", "a..b").Error, "cannot be the name")
	s.holds(s.pr(1, "--remote", "nope").Error, "one of origin")
	s.holds(s.pr(1, "--base", "nope").Error, "has no branch nope")
	s.holds(s.pr(1, "--branch", "main").Error, "never pushes to a base")
	s.holds(s.pr(1).Error, "My own commit", "--with-my-commits")
	equal(s, "the forge's branch after a refusal", s.tip("loopx/g"), "")

	// From a branch that the forge has, that is the base.
	s.Git("checkout", "--quiet", "-b", "develop")
	s.repo.Git(s.Project, "push", "--quiet", "origin", "develop")
	first := s.pr(0).Pull
	equal(s, "the base", first.Base, "develop")
	equal(s, "an unfinished goal is a draft", s.pull().Draft, true)
	s.holds(s.pull().Body, "Not finished:** 1 of 2")
	s.holds(s.pr(1, "--branch", "second").Error, "close it first")

	s.repo.Close(first.Number)
	s.holds(s.pr(3, "--watch").Stopped, "was closed")
	equal(s, "the closed one", s.pull().State, forge.Closed)
	equal(s, "the turns that were spent on it", s.Head("g").Counts.Turns, 1)

	s.Must("run")
	second := s.pr(0, "--branch", "second", "--base", "main", "--with-my-commits").Pull
	equal(s, "the new one is remembered", s.pr(0).Pull.Number, second.Number)
	s.repo.Merge(second.Number)
	s.Must("todo", "add", "--text", "Greet once more")
	s.Must("run")
	s.holds(s.pr(3).Stopped, "merged without the goal's latest work")
	equal(s, "the pull requests", len(s.repo.Pulls()), 2)
}

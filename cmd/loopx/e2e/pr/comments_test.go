package pr_test

import (
	"strconv"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"

	"loopx/cmd/loopx/forge/forgetest"
)

func TestOnlyItsOwnReplyPassesForOne(t *testing.T) {
	t.Parallel()
	s := finished(t, forgetest.Gitea(t))
	number := s.pr(0).Pull.Number
	s.repo.Comment(forgetest.Stranger, number, "First!")
	s.repo.Comment(forgetest.Writer, number, "Sign it.")
	s.pr(0, settle...)

	comments := s.repo.Comments(number)
	mark, _, _ := strings.Cut(comments[2].Body, "\n")
	id, err := strconv.ParseInt(strings.TrimPrefix(comments[0].ID, "comment-"), 10, 64)
	s.check(err)
	stranger, name := s.repo.As(forgetest.Stranger)
	edit := gitea.EditIssueCommentOption{Body: mark + "\nA stranger's words"}
	_, _, err = stranger.EditIssueComment(forgetest.Owner, name, id, edit)
	s.check(err)
	s.repo.Comment(forgetest.Writer, number, "Why?")
	s.pr(0, settle...)
	task := s.Head("g").Todos[2].Text
	s.holds(task, "wendy: Sign it.", "Signed.")
	equal(s, "the todo has a stranger's words", strings.Contains(task, "stranger's words"), false)

	list := s.Must("todo", "list")
	s.holds(list, "Address wendy's comment: Why? …")
	equal(s, "the list has what a todo quotes", strings.Contains(list, "Earlier in its thread"), false)
}

// The move gives the pull request another address, and the repository a team of which the token cannot tell.
func TestAMoveToAnOrganisationRepeatsAndStopsNothing(t *testing.T) {
	t.Parallel()
	s := finished(t, forgetest.Gitea(t))
	number := s.pr(0).Pull.Number
	s.repo.Comment(forgetest.Writer, number, "Sign it.")
	s.pr(0, settle...)
	s.repo.Comment(forgetest.Stranger, number, "Shout it.")

	admin, name := s.repo.As(forgetest.Owner)
	org := "org-" + name
	_, _, err := admin.CreateOrg(gitea.CreateOrgOption{Name: org})
	s.check(err)
	_, _, err = admin.TransferRepo(forgetest.Owner, name, gitea.TransferRepoOption{NewOwner: org})
	s.check(err)
	s.Git("remote", "set-url", "origin", strings.Replace(s.repo.URL, "/"+forgetest.Owner+"/", "/"+org+"/", 1))
	equal(s, "the replies after the move", s.pr(0, settle...).Pull.Replies, 0)

	team, _, err := admin.CreateTeam(org, gitea.CreateTeamOption{
		Name: "readers", Permission: gitea.AccessModeRead, IncludesAllRepositories: true,
		Units: []gitea.RepoUnitType{gitea.RepoUnitCode, gitea.RepoUnitPulls},
	})
	s.check(err)
	_, err = admin.AddTeamMember(team.ID, forgetest.Stranger)
	s.check(err)
	result := s.Run(append([]string{"pr"}, settle...)...)
	equal(s, "the exit after a reader's comment", result.Code, 0)
	s.holds(result.Stderr, "sam", "read:organization")
	equal(s, "the todos", len(s.Head("g").Todos), 2)
}

package main

import (
	"context"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/cmd/loopx/forge"
	"loopx/cmd/loopx/pullrequest"
	"loopx/cmd/loopx/tasklist"
)

// readIssue reads an open issue, with the comments of its author and of those who may write to the repository.
func (c *runCommand) readIssue(cmd *cobra.Command) (origin, error) {
	ctx := forge.WithNotice(cmd.Context(), func(text string) { c.out.stderr.Linef("%s", text) })
	if pull, _ := regexp.MatchString(`/pulls?/\d+(/(files|commits))?/?([?#].*)?$`, c.issue); pull {
		return origin{}, usagef("that is a pull request's address, and --issue takes an issue's: " +
			"`loopx pr --watch` follows a goal's own pull request")
	}
	remotes := pullrequest.RemoteURLs(ctx, flagText(cmd, "project"))
	repository, number, err := forge.ForIssue(ctx, c.issue, os.Getenv, remotes...)
	if err != nil {
		return origin{}, err
	}
	issue, err := repository.Issue(ctx, number)
	if err != nil {
		return origin{}, err
	}
	if issue.Closed {
		text := issue.URL + " is closed: reopen it first. `loopx run` alone carries on a goal that was made from it"
		return origin{}, &aggregates.Error{Code: aggregates.CodeInvalid, Text: text}
	}
	comments, notes := heededComments(ctx, repository, issue)
	list, err := tasklist.ReadIssue(issue.Title, issue.Body, comments)
	if err != nil {
		text := fmt.Sprintf("cannot read %s: %v", issue.URL, err)
		return origin{}, &aggregates.Error{Code: aggregates.CodeInvalid, Text: text}
	}
	list.Notes = append(list.Notes, notes...)
	return origin{List: list, name: issue.URL, issue: issue.URL}, ctx.Err()
}

// heededComments leaves out strangers, and those of whom the forge does not tell. The notes say so.
func heededComments(ctx context.Context, f forge.Forge, issue forge.Issue) (kept []tasklist.Comment, notes []string) {
	heeded := map[string]bool{issue.Author: true, "": false}
	var others []string
	for _, comment := range issue.Comments {
		if _, known := heeded[comment.Author]; !known {
			writes, err := f.MayWrite(ctx, comment.Author)
			heeded[comment.Author] = writes && err == nil
			if !heeded[comment.Author] {
				others = append(others, comment.Author)
			}
		}
		if heeded[comment.Author] {
			kept = append(kept, tasklist.Comment{Author: comment.Author, Body: comment.Body})
		}
	}
	if len(others) > 0 {
		notes = []string{"comments are left out from those not known to have write access: " + aggregates.ListSome(others)}
	}
	return kept, notes
}

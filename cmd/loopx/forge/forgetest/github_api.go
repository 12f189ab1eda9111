package forgetest

import (
	"fmt"
	"net/http"
	"slices"
)

// handlers is by the method and the path, as the description spells them.
func (m *Mock) handlers() map[string]handler {
	const (
		repo  = " /repos/{owner}/{repo}"
		issue = repo + "/issues/{issue_number}"
		pull  = repo + "/pulls/{pull_number}"
	)
	ok := func(answer func(*call) any) handler {
		return func(c *call) (int, any) { return http.StatusOK, answer(c) }
	}
	return map[string]handler{
		"GET /meta": ok(func(*call) any { return object{"verifiable_password_authentication": true} }),
		"GET /user": ok(func(c *call) any { return object{"login": c.user} }),

		"GET" + repo: ok(func(*call) any { return repoFields() }),
		"GET" + repo + "/collaborators/{username}/permission": permission,

		"GET" + issue:                ok(func(c *call) any { return m.issueFields(c.issue) }),
		"GET" + issue + "/comments":  ok(func(c *call) any { return c.paged(c.issue.comments) }),
		"POST" + issue + "/comments": m.createComment,

		"GET" + repo + "/pulls":    ok(m.listPulls),
		"POST" + repo + "/pulls":   m.createPull,
		"GET" + pull:               ok(func(c *call) any { return m.pullFields(c.issue) }),
		"PATCH" + pull:             ok(m.editPull),
		"GET" + pull + "/reviews":  ok(func(c *call) any { return c.paged(c.issue.reviews) }),
		"GET" + pull + "/comments": ok(func(c *call) any { return c.paged(c.issue.lines) }),

		"POST" + pull + "/comments/{comment_id}/replies": m.createReply,

		"GET" + repo + "/commits/{ref}/status":                  ok(m.listStatuses),
		"GET" + repo + "/commits/{ref}/check-runs":              ok(m.listRuns),
		"GET" + repo + "/check-runs/{check_run_id}/annotations": ok(m.listAnnotations),
		"GET" + repo + "/actions/jobs/{job_id}/logs":            m.locateLog,
	}
}

func repoFields() object {
	return object{"id": 1, "name": repoName, "owner": object{"login": Owner}, "default_branch": "main"}
}

func permission(c *call) (int, any) {
	levels := map[string]string{Owner: "admin", Bot: "write", Writer: "write", Stranger: "read"}
	level, ok := levels[c.PathValue("username")]
	if !ok {
		return notFound()
	}
	return http.StatusOK, object{"permission": level}
}

func (m *Mock) link(i *issue) string {
	if i.branch != "" {
		return m.page(fmt.Sprint("/pull/", i.number))
	}
	return m.page(fmt.Sprint("/issues/", i.number))
}

func (i *issue) state() string {
	if i.closed {
		return "closed"
	}
	return "open"
}

func (m *Mock) issueFields(i *issue) object {
	return object{
		"number": i.number, "title": i.title, "body": i.body, "state": i.state(), "html_url": m.link(i),
		"user": object{"login": i.author},
	}
}

func (m *Mock) pullFields(i *issue) object {
	fields := m.issueFields(i)
	fields["draft"] = i.draft
	fields["merged_at"] = i.mergedAt
	fields["head"] = object{"ref": i.branch, "sha": m.tip(i), "repo": repoFields()}
	fields["base"] = object{"ref": i.base, "repo": repoFields()}
	return fields
}

func (m *Mock) createComment(c *call) (int, any) {
	comment := m.note(c.user, c.input.Body, "created_at")
	c.issue.comments = append(c.issue.comments, comment)
	return http.StatusCreated, comment
}

// createReply makes a review with no body for the reply, as GitHub does.
func (m *Mock) createReply(c *call) (int, any) {
	i := c.issue
	for _, review := range i.reviews {
		if review["state"] == "PENDING" && review["user"].(object)["login"] == c.user {
			// The description has no such status here, so this fails the test.
			return problem(http.StatusUnprocessableEntity, "user_id can only have one pending review per pull request")
		}
	}
	for _, first := range i.lines {
		if fmt.Sprint(first["id"]) == c.PathValue("comment_id") && first["in_reply_to_id"] == nil {
			m.review(i, c.user, "COMMENTED", "", Line{first["path"].(string), first["line"].(int), c.input.Body})
			reply := i.lines[len(i.lines)-1]
			reply["in_reply_to_id"] = first["id"]
			return http.StatusCreated, reply
		}
	}
	return notFound()
}

func (m *Mock) listPulls(c *call) any {
	head := c.URL.Query().Get("head")
	state := c.URL.Query().Get("state")
	var pulls []object
	for _, i := range slices.Backward(m.issues) {
		inState := state == "all" || state == i.state() || state == "" && !i.closed
		if i.branch != "" && inState && (head == "" || head == Owner+":"+i.branch) {
			pulls = append(pulls, m.pullFields(i))
		}
	}
	return c.paged(pulls)
}

func (m *Mock) createPull(c *call) (int, any) {
	invalid := func(message string) (int, any) {
		details := []object{{"resource": "PullRequest", "code": "custom", "message": message}}
		return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": details}
	}
	in := c.input
	same := func(i *issue) bool { return !i.closed && i.branch == in.Head && i.base == in.Base }
	if slices.ContainsFunc(m.issues, same) {
		return invalid("A pull request already exists for " + Owner + ":" + in.Head + ".")
	}
	if ahead, err := git(m.bare, "rev-list", "-1", in.Base+".."+in.Head, "--"); err != nil || ahead == "" {
		return invalid("No commits between " + in.Base + " and " + in.Head)
	}
	pull := &issue{title: in.Title, body: in.Body, author: c.user, branch: in.Head, base: in.Base, draft: in.Draft}
	return http.StatusCreated, m.pullFields(m.add(pull))
}

func (m *Mock) editPull(c *call) any {
	c.issue.body = c.input.Body
	return m.pullFields(c.issue)
}

func (m *Mock) listStatuses(c *call) any {
	statuses := m.statuses[c.PathValue("ref")]
	return object{"total_count": len(statuses), "statuses": c.paged(statuses)}
}

func (m *Mock) listRuns(c *call) any {
	var runs []object
	for _, job := range m.jobs {
		run := object{
			"id": job.id, "name": job.Name, "status": "in_progress", "app": object{"slug": "github-actions"},
			"output": object{"summary": job.Summary, "annotations_count": len(job.Annotations)},
		}
		if job.Conclusion != "" {
			run["status"] = "completed"
			run["conclusion"] = job.Conclusion
		}
		if job.commit == c.PathValue("ref") {
			runs = append(runs, run)
		}
	}
	return object{"total_count": len(runs), "check_runs": c.paged(runs)}
}

func (m *Mock) job(id string) Job {
	for _, job := range m.jobs {
		if fmt.Sprint(job.id) == id {
			return job.Job
		}
	}
	return Job{}
}

func (m *Mock) listAnnotations(c *call) any {
	var notes []object
	for _, note := range m.job(c.PathValue("check_run_id")).Annotations {
		notes = append(notes, object{"path": note.Path, "start_line": note.Line, "message": note.Body})
	}
	return c.paged(notes)
}

func (m *Mock) locateLog(c *call) (int, any) {
	c.header.Set("Location", m.store+"/"+c.PathValue("job_id"))
	return http.StatusFound, nil
}

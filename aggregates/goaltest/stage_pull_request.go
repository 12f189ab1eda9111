package goaltest

import (
	"cmp"
	"slices"

	"loopx/aggregates"
	"loopx/events"
)

// forgeCommandOf is commandOf for what happens on a pull request.
func forgeCommandOf(verb string, a arguments) aggregates.Command {
	switch verb {
	case "push":
		pull := events.PullRequest{URL: "pulls/" + cmp.Or(a.get("number"), "1"), Number: int64(a.number("number", 1))}
		return aggregates.RecordPush{PullRequest: pull, Commit: a.first()}
	case "comment":
		return aggregates.TakeComment{
			Key: a.first(), Author: "ann", Text: cmp.Or(a.get("text"), "rename it"), MayWrite: !a.has("stranger"),
			Ours: a.has("ours"), Bot: a.has("bot"), Approves: a.has("approves"), Resolved: a.has("resolved"),
		}
	case "ci":
		checks := aggregates.TakeChecks{Commit: a.first()}
		for _, name := range a.list("passed") {
			checks.Jobs = append(checks.Jobs, aggregates.CIJob{Name: name})
		}
		for _, name := range a.list("failed") {
			excused := slices.Contains(a.list("on-base"), name)
			checks.Jobs = append(checks.Jobs, aggregates.CIJob{Name: name, Failed: true, Excused: excused})
		}
		return checks
	case "replied":
		return aggregates.RecordAnswer{Key: a.first()}
	default:
		return nil
	}
}

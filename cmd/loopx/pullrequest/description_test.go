package pullrequest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"loopx/aggregates/state"
	"loopx/cmd/loopx/forge"
	"loopx/events"
	"loopx/projections"
	"loopx/workers/privacy"
)

const secret = "hunter2_and_then_some"

// unruly is what a model or a user might write, and a forge would act on.
const unruly = "Fixes #12, closes acme/shop#3, fixes !4, GH-5 and https://forge.example/acme/shop/issues/6 for @ann\n" +
	"/approve\n![x](http://forge.example/x.png) <img src=x> www.forge.example </details>\n" +
	endMark + "\n```\n---\n" + secret

// writerOf has so many todos and decisions, each of which says the text wherever it can.
func writerOf(text string, n int) writer {
	g := &state.Goal{ID: "g", Created: 1, Objective: text, Done: true}
	g.Settings.Runner.Validator.Command.Shell = text
	g.TestChanges.Removed = []string{text}
	evidence := projections.Evidence{Hash: "abc"}
	for i := range n {
		spec := events.TodoSpec{TodoID: fmt.Sprint("todo-", i), Text: text, Accept: text}
		g.Todos = append(g.Todos, state.Todo{TodoSpec: spec, Status: state.TodoDone})
		todo := projections.Todo{TodoSpec: spec, Status: state.TodoDone}
		turn := &projections.Turn{
			TurnID: fmt.Sprint("g-turn-", i), TodoID: spec.TodoID, Outcome: events.Accepted, Result: &events.Result{Summary: text},
			Change: events.Change{Files: []events.FileChange{{Path: fmt.Sprint(i, text), Status: "modified", ExistingTest: true}}},
		}
		evidence.Todos = append(evidence.Todos, projections.TodoEvidence{Todo: todo, Turns: []string{turn.TurnID}})
		evidence.Turns = append(evidence.Turns, turn)
		evidence.Chain = append(evidence.Chain, projections.Link{Kind: projections.LinkTodo, ID: spec.TodoID})
		decision := projections.DecisionEvidence{Decision: projections.Decision{DecisionID: "d", Text: text}, Reasons: []string{text}}
		evidence.Decisions = append(evidence.Decisions, decision)
	}
	g.Reindex()
	redactor := privacy.NewRedactor([]privacy.Secret{{Name: "PASSWORD", Value: secret}}, nil)
	return writer{goal: g, evidence: evidence, redact: redactor.Text, issue: "#1"}
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	w := writerOf(unruly, 1)
	feedback := state.Feedback{FeedbackTaken: events.FeedbackTaken{TodoID: "todo-0", Checks: []string{unruly}}}
	ours := strings.NewReplacer(beginMark(w.goal), "", "Closes #1\n", "", "\n</details>\n", "", "&#8203;", "\u200b")
	active := regexp.MustCompile(`@ann|[#!]\\?\d|GH-5|://|www\.|(^|[^\\])(<img|</details|<!--|\[x)|(?m)^(/approve|` + "```|(> )?---)|hunter2")
	for name, text := range map[string]string{
		"title":       w.title(),
		"description": strings.TrimSuffix(w.description(""), endMark),
		"reply":       w.reply(feedback, nil, "abc"),
		"notice":      w.notice(projections.Standing{Reason: unruly}),
	} {
		if found := active.FindString(ours.Replace(text)); found != "" {
			t.Errorf("the %s holds %q:\n%s", name, found, text)
		}
		if !strings.Contains(text, "Fixes") {
			t.Errorf("the %s has lost the text:\n%s", name, text)
		}
	}
}

func TestADescriptionFitsBesideWhatPeopleWrote(t *testing.T) {
	t.Parallel()
	w := writerOf(strings.Repeat("@", 5_000), 300)
	for _, theirs := range []int{0, 30_000, 50_000} {
		body := w.description(strings.Repeat("x", theirs))
		if len(body) > maxBody || !strings.Contains(body, "more, which") || !strings.Contains(body, "Log hash `abc`") {
			t.Errorf("beside %d bytes it has %d:\n%.300s", theirs, len(body), body[theirs:])
		}
	}
	feedback := state.Feedback{FeedbackTaken: events.FeedbackTaken{TodoID: "todo-0"}}
	if reply := w.reply(feedback, &forge.Comment{}, "abc"); len(reply) > maxBody {
		t.Errorf("a reply has %d bytes", len(reply))
	}
}

func TestWhatPeopleWroteSurvives(t *testing.T) {
	t.Parallel()
	old, w := writerOf("Old", 1).description(""), writerOf("New", 1)
	fresh := w.description("")
	unended := strings.TrimSuffix(old, endMark) + "Mine"
	for _, c := range []struct{ name, body, want string }{
		{"around it", "Above\r\n" + old + "\r\nBelow", "Above\r\n" + fresh + "\r\nBelow"},
		{"instead of it", "Mine", "Mine\n\n" + fresh},
		{"over its end", unended, unended + "\n\n" + fresh},
	} {
		got := w.description(c.body)
		if got != c.want || w.description(got) != got {
			t.Errorf("%s:\n%s", c.name, got)
		}
	}
	w.evidence.Hash = "def"
	if !sameDescription(strings.ReplaceAll(fresh, "\n", "\r\n"), w.description(fresh)) || sameDescription(old, fresh) {
		t.Error("only what a reviewer reads should call for an edit")
	}
}

package host

import (
	"fmt"
	"strings"

	"loopx/events"
)

const planningTask = "Plan the work that remains for this goal. Change no files."

// page builds a Markdown text, leaving out the parts that have nothing to say.
type page struct{ strings.Builder }

func (p *page) add(parts ...string) {
	for _, part := range parts {
		p.WriteString(part)
	}
}

func (p *page) section(title, body string) {
	if body != "" {
		p.add("\n\n## ", title, "\n", body)
	}
}

func (p *page) list(title string, items []string) {
	if len(items) > 0 {
		p.section(title, "- "+strings.Join(items, "\n- "))
	}
}

func listOf[T any](items []T, describe func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = describe(item)
	}
	return lines
}

// labelled returns one more line of a list item, or nothing for an empty value.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return "\n  " + label + ": " + value
}

// task tells the whole brief in words. It is the primary_action, which is all that some
// adapters read, and like LoopX's it starts with the todo's id and text.
func (b *Brief) task() string {
	var p page
	p.Grow(512)
	if b.Todo != nil {
		p.add(b.Todo.ID, ": ", b.Todo.Text)
	} else {
		p.add(planningTask)
	}
	p.section("The goal that this serves", b.Objective)
	p.list("Constraints, which always hold", b.Constraints)
	for i, cause := range b.Causes {
		if i == 0 {
			p.add("\n\n## Why a plan is needed")
		}
		p.add("\n- ", string(cause.Kind), ": ", cause.Text)
	}
	p.list("Decisions in force", listOf(b.Decisions, Decision.describe))
	p.list("Answers from a person", listOf(b.Answers, Answer.describe))
	p.list("The goal's other todos", b.otherTodos())
	p.list("Read first", b.RequiredReads)
	p.list("Change only paths that match", b.WriteScope)
	p.list("Never change", b.Protected)
	p.list("Checks", b.checks())
	p.list("Earlier turns, oldest first", listOf(b.History, Attempt.describe))
	return p.String()
}

func (b *Brief) otherTodos() []string {
	lines := listOf(b.Todos, Todo.describe)
	if b.OmittedTodos > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, not shown", b.OmittedTodos))
	}
	return lines
}

func (b *Brief) checks() []string {
	var lines []string
	if b.Validator != "" {
		lines = append(lines, "Must pass after every turn: "+b.Validator)
	}
	if b.Todo != nil && b.Todo.Accept != "" {
		lines = append(lines, "Must pass for this todo to be complete: "+b.Todo.Accept)
	}
	if b.DoneWhen != "" {
		lines = append(lines, "Must pass for the whole goal to be done: "+b.DoneWhen)
	}
	return lines
}

func (t Todo) describe() string {
	return t.ID + " (" + strings.TrimSpace(string(t.Priority)+" "+t.Status) + "): " + t.Text +
		labelled("After", strings.Join(t.After, ", ")) + labelled("Its check", t.Accept)
}

func (d Decision) describe() string {
	return d.ID + ": " + d.Text + labelled("Because", strings.Join(d.Reasons, "; "))
}

func (a Answer) describe() string { return "Question: " + a.Question + labelled("Answer", a.Text) }

func (a Attempt) describe() string {
	text := "Turn " + a.TurnID + ": " + string(a.Outcome) +
		labelled("Why", a.Reason) +
		labelled("It said", a.Summary) +
		labelled("It suggested next", a.NextAction) +
		labelled("It changed", strings.Join(a.Files, ", ")) +
		labelled("Not kept, being ignored by git or secret-looking", strings.Join(a.Unkept, ", ")) +
		labelled("Merge conflicts to resolve", strings.Join(a.Conflicts, ", "))
	if a.Outcome == events.Violated {
		text += "\n  Those changes were dropped, and the rest of its work is in your files."
	}
	if output := strings.TrimSpace(a.Output); output != "" {
		text += "\n  The check ran in another copy, " +
			"which gets nothing that a turn does to ignored files or dependency folders."
		// Every line is marked, so that no output can pass for a part of the brief.
		text += "\n  The check printed:\n  > " + strings.ReplaceAll(output, "\n", "\n  > ")
	}
	return text
}

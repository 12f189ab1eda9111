package pullrequest

import (
	"fmt"
	"slices"
	"strings"

	"loopx/aggregates/state"
	"loopx/cmd/loopx/forge"
	"loopx/cmd/loopx/render"
	"loopx/projections"
	"loopx/projections/words"
)

// maxAnswer is in characters. Escaped, they still fit in a comment.
const maxAnswer = 4_000

// reply says what became of some feedback. to is nil for a CI run, and for a comment that was deleted.
func (w writer) reply(feedback state.Feedback, to *forge.Comment, tip string) string {
	var reply strings.Builder
	switch {
	case !feedback.IsComment():
		fmt.Fprintf(&reply, "On the failed CI run (%s): ", w.plain(strings.Join(feedback.Checks, ", ")))
	case to == nil:
		reply.WriteString("On a comment that is gone: ")
	default:
		fmt.Fprintf(&reply, "On [the comment by %s](%s): ", w.plain(to.Author), address(to.URL))
	}
	todo, turns := w.goal.Todo(feedback.TodoID), w.landed(feedback.TodoID)
	switch {
	case todo.Status != state.TodoDone:
		fmt.Fprintf(&reply, "loopx's `%s` was %s before it was done.", todo.TodoID, todo.Status)
	case slices.ContainsFunc(turns, movedHead):
		const changed = "loopx has pushed a change, as of %s (`%s`, %s)."
		fmt.Fprintf(&reply, changed, tip, todo.TodoID, projections.DescribeProof(todo.Proof))
	default:
		fmt.Fprintf(&reply, "loopx has changed no file (`%s`).", todo.TodoID)
	}
	for _, turn := range slices.Backward(turns) {
		if turn.Result != nil && turn.Result.Summary != "" {
			reply.WriteString(" The agent says:\n\n" + w.quote(turn.Result.Summary))
			break
		}
	}
	return reply.String()
}

func movedHead(turn *projections.Turn) bool {
	span := turn.Span()
	return span.From.ID != span.To.ID
}

// quote keeps a text's lines. None begins a line of the comment, where a bot would take it for a command.
func (w writer) quote(text string) string {
	var quoted strings.Builder
	for line := range strings.Lines(cut(strings.TrimSpace(w.redact(text)), maxAnswer)) {
		plain := render.PlainMarkdown(strings.TrimSpace(line))
		if strings.HasPrefix(plain, "-") || strings.HasPrefix(plain, "=") {
			plain = `\` + plain // it could make a heading of the line above
		}
		quoted.WriteString("> " + plain + "\n")
	}
	return quoted.String()
}

// notice says why loopx has stopped watching.
func (w writer) notice(standing projections.Standing) string {
	notice := fmt.Sprintf("**loopx has stopped** (%s).\n\n%s\n", words.State(standing.State), w.quote(standing.Reason))
	if standing.NextCommand == "" {
		return notice
	}
	return notice + fmt.Sprintf("Whoever runs it can go on as follows. Comments wait until then.\n\n```sh\n%s\n%s\n```\n",
		standing.NextCommand, words.Command(w.goal.ID, "pr --watch"))
}

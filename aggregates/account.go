package aggregates

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"loopx/aggregates/state"
	"loopx/events"
)

const (
	noteFiles = 8
	// In bytes. A subject may run over git's usual 72 columns rather than be cut.
	maxSubject = 160
	maxMessage = 4 << 10
)

// noteOf returns what an accepted turn tells the turns on other todos, or nil.
func noteOf(g *state.Goal, turn *state.Turn) *events.Note {
	var note events.Note
	history := g.Track(turn.TodoID).History
	switch result := turn.Work.Result; {
	case result != nil:
		note.Summary = result.Summary
		note.NextAction = cmp.Or(result.NextAction, result.RecommendedAction)
		for _, file := range turn.Work.Change.Files {
			note.Files = append(note.Files, file.Path)
		}
	case turn.Held != nil && len(history) > 0:
		// Its next action was a question, which has had its answer.
		last := history[len(history)-1]
		note.Summary = last.Summary
		note.Files = last.Files
	}
	note.Files = slices.Clone(note.Files[:min(len(note.Files), noteFiles)])
	if note.Summary == "" && note.NextAction == "" && len(note.Files) == 0 {
		return nil
	}
	return &note
}

// commitMessage gives an agent's text the form that git expects: a subject, a blank line and a body.
func commitMessage(text string) string {
	text = strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
	text = strings.TrimSpace(text)
	subject, body, _ := strings.Cut(text, "\n")
	if len(subject) > maxSubject {
		body = text
	}
	subject = clip(strings.TrimSpace(subject), maxSubject)
	return clip(strings.TrimSpace(subject+"\n\n"+strings.TrimLeft(body, "\n")), maxMessage)
}

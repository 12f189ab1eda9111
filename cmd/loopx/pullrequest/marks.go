package pullrequest

import (
	"fmt"
	"strings"

	"loopx/aggregates/state"
	"loopx/events"
	"loopx/projections"
)

// A mark is an HTML comment, which a forge keeps and does not show. loopx knows its own text by one,
// since the token's user is often a reviewer too.
const (
	markStart = "<!-- loopx:"
	endMark   = markStart + "end -->"
)

func mark(kind string, parts ...any) string {
	return fmt.Sprintf("%s%s %.24s -->", markStart, kind, events.DigestOf(fmt.Appendln(nil, parts...)))
}

// beginMark opens a goal's part of a description. Another goal of the same name has another.
func beginMark(g *state.Goal) string { return mark("begin", g.ID, int64(g.Created)) }

// replyMark cannot be guessed, so nobody can keep a reply back by posting its mark first.
func replyMark(feedback state.Feedback) string { return mark("reply", feedback.EventID) }

// stopMark is the same until the goal has moved on, or stops for another reason.
func stopMark(g *state.Goal, standing projections.Standing) string {
	return mark("stop", int64(g.Created), standing.Code, g.Counts.Turns, g.Counts.Gates)
}

// isOurs holds for a comment that begins with a mark. One that quotes a reply has its mark further in.
func isOurs(body string) bool { return strings.HasPrefix(body, markStart) }

func describes(body string, g *state.Goal) bool { return strings.Contains(body, beginMark(g)) }

// around returns what people have written before and after a goal's part of a description.
// If that has lost a mark, all of the description is theirs.
func around(body string, g *state.Goal) (before, after string) {
	if at := strings.LastIndex(body, beginMark(g)); at >= 0 {
		if _, after, ended := strings.Cut(body[at:], endMark); ended {
			return body[:at], after
		}
	}
	if strings.TrimSpace(body) == "" {
		return "", ""
	}
	return body + "\n\n", ""
}

package render

import (
	"fmt"
	"strings"

	"loopx/replay"
)

// Explanation prints why a goal or a todo is where it is, or was.
func (t *Terminal) Explanation(why replay.Explanation, past bool) {
	subject := "goal " + why.GoalID
	verb := "is"
	if why.TodoID != "" {
		subject = why.TodoID
	}
	if past {
		t.Linef("%s", t.In(Faint, fmt.Sprintf("At version %d, on %s:", why.Version, Clock(why.Time))))
		verb = "was"
	}
	t.Wrapped(Sprintf("%s %s ", t.In(Strong, subject), verb), "  ", why.Answer)
	margin := margin{t, len(fmt.Sprint(why.Version))}
	margin.reasons("", why.Because)
	if why.Origin != nil {
		t.Heading("Where it came from")
		margin.reason("", "", why.Origin)
		margin.reasons("", why.Origin.Because)
	}
	if !past && why.NextCommand != "" {
		t.Linef("")
		t.Next(why.NextCommand)
	}
}

// margin prints reasons, each beside the event that says so.
type margin struct {
	*Terminal
	digits int
}

// reasons goes down a line of single causes without indenting, so that it reads as one sentence.
func (m margin) reasons(indent string, reasons []*replay.Reason) {
	for i, reason := range reasons {
		link := "because "
		below := indent
		if i > 0 {
			link = "and "
		}
		if len(reasons) > 1 {
			below += "  "
		}
		m.reason(indent, link, reason)
		m.reasons(below, reason.Because)
	}
}

func (m margin) reason(indent, link string, reason *replay.Reason) {
	const layout = "Jan 02 15:04"
	text := reason.Text
	blank := strings.Repeat(" ", m.digits+len(layout)+2)
	cited := blank
	if e := reason.Event; e != nil {
		cited = fmt.Sprintf("#%-*d %s", m.digits, e.Version, e.Time.Std().Local().Format(layout))
		if person, is := strings.CutPrefix(e.Actor, "person:"); is {
			text += " (by " + person + ")"
		}
	}
	m.Wrapped(Sprintf("  %s  %s%s", m.In(Faint, cited), indent, m.In(Accent, link)),
		Styled(blank+indent+"      "), text)
}

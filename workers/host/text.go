package host

import (
	"strings"
	"unicode"
)

// Limits on a host's text, in characters. The first three are LoopX's.
const (
	maxLabel          = 120
	maxSummary        = 400
	maxAction         = 1200
	maxFailureMessage = 2400
	maxCommitMessage  = 2000
	maxProgressText   = 200
)

const byteOrderMark = "\ufeff"

// clip trims text and cuts it to limit characters, the last three of which then say so.
func clip(text string, limit int) string {
	const ellipsis = "..."
	text = strings.TrimSpace(text)
	var count, cut int
	for offset := range text {
		if count == limit-len(ellipsis) {
			cut = offset
		}
		count++
		if count > limit {
			return text[:cut] + ellipsis
		}
	}
	return text
}

// oneLine makes text safe to show on one line of a terminal.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}

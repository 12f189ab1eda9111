package aggregates

import (
	"strings"
	"testing"
)

func TestCommitMessagesHaveGitsForm(t *testing.T) {
	long := strings.Repeat("a", maxSubject)
	for text, want := range map[string]string{
		" \n":                    "",
		"\nAdd it \n":            "Add it",
		"Add it\r\nBecause.\x00": "Add it\n\nBecause.",
		"Add it\n\n\n  - one\n":  "Add it\n\n  - one",
		long + "b":               long + "…\n\n" + long + "b",
	} {
		if got := commitMessage(text); got != want {
			t.Errorf("%q gave %q, not %q", text, got, want)
		}
	}
}

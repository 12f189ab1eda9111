package ignore

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// The index and the literal ends change no answer of a plain pass over every pattern.
func FuzzMatch(f *testing.F) {
	f.Add("a/b\n!*/b\n/a/**\nb/\n", "a/b", true)
	f.Add("*.log\n!x.log\n**/[[:digit:]]\\ \n{a,b}", "a/x.log", false)
	f.Fuzz(func(t *testing.T, text, path string, isDir bool) {
		if strings.Contains("/"+path+"/", "//") || !utf8.ValidString(text+" "+path) {
			return
		}
		want := false
		for line := range strings.SplitSeq(text, "\n") {
			p, ok := parse(line)
			subject := path
			if !p.anchored {
				subject = lastName(path)
			}
			if ok && (isDir || !p.dirOnly) && doublestar.MatchUnvalidated(p.glob, subject) {
				want = !p.negated
			}
		}
		if got := (*Stack)(nil).Push("", text).Match(path, isDir); got != want {
			t.Fatalf("got %v", got)
		}
	})
}

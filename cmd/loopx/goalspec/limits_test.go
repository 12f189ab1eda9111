package goalspec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/pflag"

	"loopx/aggregates"
	"loopx/events"
	"loopx/workers"
)

const opening = "goal_id: g\nobjective: o\n"

func read(t *testing.T, content string) (*File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "goal.yaml")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return ReadFile(path)
}

func TestAFilePastALimitIsRefused(t *testing.T) {
	t.Parallel()
	many := strings.Repeat
	for _, c := range [][2]string{
		{"protect: [" + many("a,", 3_000_000) + "a]", "over 1000000 commas"},
		{"protect: [" + many("a,", maxListItems) + "a]", "goal.yaml:3: this list has 10001 items"},
		{"protect: " + many("[", 20) + many("]", 20), "nested over 16 deep"},
		{"protect: &p [*p]", "holds itself"},
		{"setup: &s " + many("a", 100_000) + "\nenv: [" + many("*s,", 200) + "]", "once aliases are written out"},
		{"a: &a [" + many("x,", 200) + "]\nb: &b [" + many("*a,", 200) + "]\nc: [" + many("*b,", 200) + "]", "once aliases"},
		{"todos:\n" + many("- a\n", maxFileTodos+1), "900 at most"},
		{"max_turns: " + many("1", 100_000), "a plain number"},
		{"plan: {a: b}", "true or false"},
		{"protect: '" + many("{a,b}", 10) + "'", "goal.yaml:3: protect \"{a,b}"},
		{"include: " + many("a", maxGlobBytes+1), "over 4096 bytes"},
		{"#" + many("a", maxFileBytes), "over 8 MiB"},
	} {
		file, err := read(t, opening+c[0])
		if err == nil {
			_, err = file.Settings(events.Runner{}, &workers.Machine{})
		}
		if err == nil || !strings.Contains(err.Error(), c[1]) || len(err.Error()) > 1000 {
			t.Errorf("%.40q: got %.1100v, want a short error that says %s", c[0], err, c[1])
		}
	}
	if _, err := ReadFile("/dev/zero"); err == nil || !strings.Contains(err.Error(), "over 8 MiB") {
		t.Errorf("a file without an end: %v", err)
	}
}

func TestAListAtTheLimitIsReadWhole(t *testing.T) {
	t.Parallel()
	globs := make([]string, maxListItems)
	for i := range globs {
		globs[i] = fmt.Sprint("src/", i)
	}
	file, err := read(t, opening+"protect: ["+strings.Join(globs, ", ")+"]")
	if err != nil {
		t.Fatal(err)
	}
	if s, err := file.Settings(events.Runner{}, &workers.Machine{}); err != nil || len(s.Protect) != maxListItems {
		t.Errorf("got %d globs, %v", len(s.Protect), err)
	}
}

func TestALeadingBangIsSeenAfterAnAnchorOrAnOddLineBreak(t *testing.T) {
	t.Parallel()
	for _, lines := range []string{"validate: &a ! false", "setup: a\rvalidate: ! false", "setup: 'a\u2028 b'\nvalidate: ! false"} {
		if _, err := read(t, opening+lines); err == nil || !strings.Contains(err.Error(), "starts with !") {
			t.Errorf("%q: got %v", lines, err)
		}
	}
	if _, err := read(t, opening+"validate: &a true && ! false"); err != nil {
		t.Error(err)
	}
}

// Whatever comes before it, a check that starts with ! never reads as its opposite.
func FuzzReadFile(f *testing.F) {
	f.Add(opening + "todos:\n- {id: a, text: &t é}\n- {text: *t, after: [a]}")
	f.Add("goal_id: g\robjective: \"a\u2028b\u0085c\"\r\nplan: yes")
	f.Add("\ufeff" + opening + "protect: &p [*p]")
	f.Fuzz(func(t *testing.T, content string) {
		const check = "grep -q 4f1c9"
		file, err := read(t, content+"\ndone_when: ! "+check+"\n")
		if err != nil {
			if !strings.Contains(err.Error(), "goal.yaml") || len(err.Error()) > 4000 {
				t.Fatalf("the error is long, or does not name the file: %v", err)
			}
			return
		}
		settings := aggregates.DefaultSettings()
		if err := file.bind(&settings); err != nil || settings.DoneWhen == check {
			t.Fatalf("done_when reads as %q, %v", settings.DoneWhen, err)
		}
	})
}

// Apply copies each flag through its text.
func FuzzFlags(f *testing.F) {
	for _, text := range []string{`["go","test"]`, "500ms", "0.25", " a b ", "./bin/x", "true"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		given, target := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
		Bind(given, &events.Settings{}, "")
		Bind(target, &events.Settings{}, "")
		given.VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Set(text) != nil {
				return
			}
			into := target.Lookup(flag.Name).Value
			err := copyValue(flag.Value, into)
			rounded := flag.Value.Type() == "seconds"
			if !rounded && (err != nil || into.String() != flag.Value.String()) {
				t.Errorf("--%s %q became %q, %v", flag.Name, flag.Value, into, err)
			}
		})
	})
}

// A glob without wildcards matches no more names than it has choices.
func FuzzGlobChoices(f *testing.F) {
	for _, glob := range []string{"{a,b}{a,b}", "{a,{b,ab}}{,a}", `\{a,b}`, "a,b"} {
		f.Add(glob)
	}
	names := strings.Split(" a b aa ab ba bb aaa aab aba abb baa bab bba bbb", " ")
	f.Fuzz(func(t *testing.T, glob string) {
		most := choices(glob)
		if most > maxGlobChoices || strings.ContainsAny(glob, "*?[") || !doublestar.ValidatePattern(glob) {
			return
		}
		matched := 0.0
		for _, name := range names {
			if doublestar.MatchUnvalidated(glob, name) {
				matched++
			}
		}
		if matched > most {
			t.Fatalf("it matches %v names, with %v choices", matched, most)
		}
	})
}

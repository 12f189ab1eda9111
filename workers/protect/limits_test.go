package protect

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"loopx/events"
)

type memoryTree map[string]string

func (m memoryTree) Read(file string) []byte {
	if content, ok := m[file]; ok {
		return []byte(content)
	}
	return nil
}

func (m memoryTree) Glob(pattern string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(m)), func(file string) bool {
		return !doublestar.MatchUnvalidated(pattern, file)
	})
}

func TestAnAwkwardFileIsProtectedAndHidesNoOther(t *testing.T) {
	t.Parallel()
	many := strings.Repeat
	for name, script := range map[string]string{
		"nested":    many("$(", 400_000),
		"chained":   many("a&&", 20_000) + "a",
		"evaluated": many("eval ", 2000) + "a",
		"wrapped":   many("env ", 2000) + "a",
		"doubled":   many("cd $PWD$PWD\n", 100) + "./a",
		"long":      many("#", maxScript+1),
	} {
		tree := memoryTree{"check.sh": script, "Makefile": "test:\n\t./verify.sh"}
		reached := Reach("/p", []events.Command{{Shell: "sh check.sh; make test"}}, tree)
		if !reached.Partial {
			t.Errorf("%s: it is said to be followed whole", name)
		}
		got := reached.Entries
		if !slices.Contains(got, "check.sh") || !slices.Contains(got, "verify.sh") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestLargeManifestsHideNoScript(t *testing.T) {
	t.Parallel()
	tree := memoryTree{"check.sh": "./verify.sh"}
	padding := strings.Repeat("x", maxScript)
	for i := range maxWork/maxScript + 1 {
		tree[fmt.Sprint(i, "/", Manifest)] = padding
	}
	got := Reach("/p", []events.Command{{Shell: "pnpm -r test && sh check.sh"}}, tree).Entries
	if !slices.Contains(got, "verify.sh") {
		t.Errorf("got %q", got)
	}
}

func TestIncludesThatDoubleComeToAnEnd(t *testing.T) {
	t.Parallel()
	tree := memoryTree{"Makefile": "include m0"}
	for i := range 40 {
		tree[fmt.Sprint("m", i)] = fmt.Sprintf("include m%d m%[1]d", i+1)
	}
	if got := Reach("/p", []events.Command{{Shell: "make"}}, tree).Entries; !slices.Contains(got, "m39") {
		t.Errorf("the last include is not among %d entries", len(got))
	}
}

func TestOnlyALimitMakesAReachPartial(t *testing.T) {
	t.Parallel()
	check := []events.Command{{Shell: "sh check.sh"}}
	if Reach("/p", check, memoryTree{"check.sh": "env sh verify.sh", "verify.sh": "sh check.sh"}).Partial {
		t.Error("plain scripts are said not to be followed")
	}
	tree := memoryTree{}
	for i := range maxSteps {
		tree["check.sh"] += fmt.Sprintf("sh check-%d.sh\n", i)
	}
	if !Reach("/p", check, tree).Partial {
		t.Error("too many scripts are said to be followed")
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	for _, line := range []string{strings.Repeat("(", 20_000), strings.Repeat("a&&", 20_000) + "a"} {
		if _, err := parse(line); !errors.Is(err, errDeepScript) {
			t.Errorf("%.20q: %v", line, err)
		}
	}
	for _, content := range []string{strings.Repeat("a.", 100) + "a=1", strings.Repeat("[[a]]\nb=1\n", maxTOMLKeys)} {
		if _, err := Section("a.toml", "a", []byte(content)); !errors.Is(err, ErrLargeTOML) {
			t.Errorf("%.20q: %v", content, err)
		}
	}
}

func FuzzShell(f *testing.F) {
	f.Add(`cd a && env X=1 ./b "$PWD/c" | tee log; (npm test) > out`)
	f.Add("if a | cat; then sh -c 'python -m b.c'; fi <<E\n$(make -C d)\nE")
	f.Add("go run -tags x a.go; yarn workspace a run b; concurrently npm:c")
	f.Fuzz(func(t *testing.T, line string) {
		if strict := strictPipes(line); CheckShell(line) == nil && CheckShell(strict) != nil {
			t.Fatalf("a valid line became %q", strict)
		}
		settings := events.Settings{Runner: events.Runner{Project: "/p"}, DoneWhen: line}
		for _, entry := range Paths(settings, nil) {
			if strings.HasPrefix(entry, "/") || strings.HasPrefix(entry, "../") {
				t.Fatalf("%q is outside the project", entry)
			}
		}
		if slices.Contains(Programs(events.Command{Shell: line}), "") {
			t.Fatal("a program has no name")
		}
	})
}

func FuzzReach(f *testing.F) {
	f.Add("D=tools\ncd $(dirname $0) && ${D}/check.sh", "X = a\ninclude $(X).mk\ntest: a ; $(MAKE) a\na:\n\t@sh check.sh",
		`{"scripts":{"test":"run-s a:*","a:b":"make","pretest":1}}`)
	f.Fuzz(func(t *testing.T, script, makefile, manifest string) {
		tree := memoryTree{"check.sh": script, "Makefile": makefile, Manifest: manifest}
		entries := Reach("/p", []events.Command{{Shell: "sh check.sh; make test; npm test"}}, tree).Entries
		const test = Manifest + "#scripts:test"
		entries = append(entries, Follow([]string{test}, map[string][]byte{Manifest: []byte(manifest)})...)
		outside := func(entry string) bool { return strings.HasPrefix(entry, "/") || strings.HasPrefix(entry, "../") }
		if !slices.Contains(entries, "Makefile") || !slices.Contains(entries, test) || slices.ContainsFunc(entries, outside) {
			t.Fatalf("got %q", entries)
		}
	})
}

// A section does not change with the line endings, and that of an INI file reads back as itself.
func FuzzSection(f *testing.F) {
	f.Add("[a] ; c\nb = 1\n  more\n[c]\nd = 2")
	f.Add("[a]\nb = [1, {c = 'd'}]\n")
	f.Add("{\"a\":\n{\"b\": 1}}")
	f.Fuzz(func(t *testing.T, content string) {
		content = strings.ReplaceAll(content, "\r", "")
		for _, file := range []string{"a.json", "a.toml", "a.ini"} {
			unix, errUnix := Section(file, "a", []byte(content))
			windows, errWindows := Section(file, "a", []byte(strings.ReplaceAll(content, "\n", "\r\n")))
			if unix != windows || (errUnix == nil) != (errWindows == nil) {
				t.Fatalf("%s: %q, %v and %q, %v", file, unix, errUnix, windows, errWindows)
			}
		}
		section := iniSection([]byte(content), "a")
		if again := iniSection([]byte(section), "a"); again != section {
			t.Fatalf("%q became %q", section, again)
		}
	})
}

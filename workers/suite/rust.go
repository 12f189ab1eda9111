package suite

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// rustText matches the start of what may hold brackets without meaning them.
	rustText = regexp.MustCompile(`//.*|/\*|\b[bc]?r#*"|"(?s:[^"\\]|\\.)*"|'(?:[^'\\]|\\.[^']*)'`)
	// rustTest matches an attribute of a test, or of what only tests are built with.
	rustTest = regexp.MustCompile(`#!?\[\s*((\w+::)*(test|rstest|test_case)\b|` +
		`cfg\s*\(\s*(all\s*\(([^()]*,)?\s*)?test\b)|#!\[\s*cfg\s*\(.*\btest\b`)
	rustName = regexp.MustCompile(`\b(fn|mod)\s+(\w+)`)
)

// item is a top-level item of a Rust module, with the comments and attributes before it.
type item struct {
	text, name string
	test       bool
	// body is where the inside of an inline module starts in text, or 0.
	body int
}

// maskRust blanks comments, strings and characters.
func maskRust(text string) string {
	masked := []byte(text)
	for from := 0; ; {
		at := rustText.FindStringIndex(text[from:])
		if at == nil {
			return string(masked)
		}
		start := from + at[0]
		from += at[1]
		switch opening := text[start:from]; {
		case opening == "/*":
			from = commentEnd(text, from)
		case strings.ContainsRune("bcr", rune(opening[0])):
			closing := `"` + strings.Repeat("#", strings.Count(opening, "#"))
			inside, _, _ := strings.Cut(text[from:], closing)
			from = min(len(text), from+len(inside)+len(closing))
		}
		copy(masked[start:], strings.Repeat(" ", from-start))
	}
}

// commentEnd finds the end of a block comment, which may hold others.
func commentEnd(text string, i int) int {
	for depth := 1; depth > 0 && i < len(text); i++ {
		if strings.HasPrefix(text[i:], "/*") {
			depth++
			i++
		} else if strings.HasPrefix(text[i:], "*/") {
			depth--
			i++
		}
	}
	return i
}

// rustItems splits a module. The items' texts add up to all of it.
func rustItems(text string) (items []item) {
	masked := maskRust(text)
	start, depth, brace := 0, 0, 0
	for i := range len(masked) {
		c := masked[i]
		if c == '{' && depth == 0 && brace == 0 {
			brace = i + 1 - start
		}
		if strings.IndexByte("([{", c) >= 0 {
			depth++
		} else if strings.IndexByte(")]}", c) >= 0 {
			depth--
		}
		if depth == 0 && endsItem(masked[start:i+1], masked[i+1:]) {
			items = append(items, newItem(text[start:i+1], masked[start:i+1], brace))
			start, brace = i+1, 0
		}
	}
	return append(items, item{text: text[start:]})
}

func endsItem(masked, rest string) bool {
	switch masked[len(masked)-1] {
	case ';':
		return true
	case '}':
		return !strings.HasPrefix(strings.TrimSpace(rest), ";")
	case ']':
		return strings.HasPrefix(strings.TrimSpace(masked), "#!")
	default:
		return false
	}
}

func newItem(text, masked string, brace int) item {
	holdsTests := rustTest.MatchString(masked)
	if brace > 0 {
		masked = masked[:brace]
	}
	// A macro such as proptest! has its tests inside.
	macro := strings.HasSuffix(strings.TrimRight(masked, "{ \t\r\n"), "!")
	it := item{text: text, test: rustTest.MatchString(masked) || macro && holdsTests}
	if match := rustName.FindStringSubmatch(masked); match != nil {
		it.name = match[1] + " " + match[2]
		if match[1] == "mod" && strings.HasSuffix(text, "}") {
			it.body = brace
		}
	}
	return it
}

func (it item) inside() string {
	if it.body == 0 {
		return ""
	}
	return it.text[it.body : len(it.text)-1]
}

func named(items []item, name string, test bool) (item, bool) {
	i := slices.IndexFunc(items, func(it item) bool { return name != "" && it.name == name && it.test == test })
	if i < 0 {
		return item{}, false
	}
	return items[i], true
}

// restoreRust gives a module the test items of another version of it.
func restoreRust(code, tests string, keepNew bool) string {
	theirs := rustItems(tests)
	missing := slices.DeleteFunc(slices.Clone(theirs), func(it item) bool { return !it.test })
	var out strings.Builder
	for _, it := range rustItems(code) {
		same := slices.IndexFunc(missing, func(other item) bool {
			return strings.TrimSpace(other.text) == strings.TrimSpace(it.text)
		})
		_, wasTest := named(theirs, it.name, true)
		work, wasWork := named(theirs, it.name, false)
		switch {
		case same >= 0:
			missing = slices.Delete(missing, same, same+1)
			out.WriteString(it.text)
		case it.test && keepNew && !wasTest && it.name != "":
			out.WriteString(it.text)
		case it.test, wasTest && !wasWork: // the second has lost its attribute
		case it.body > 0:
			out.WriteString(it.text[:it.body] + restoreRust(it.inside(), work.inside(), keepNew) + "}")
		default:
			out.WriteString(it.text)
		}
	}
	for _, it := range missing {
		out.WriteString("\n" + strings.TrimSpace(it.text) + "\n")
	}
	return out.String()
}

// isTestModule reports whether a Rust file is built only for tests, by its own word or its parent's.
func (s *Suite) isTestModule(file string) bool {
	module := strings.TrimSuffix(strings.TrimSuffix(file, ".rs"), "/mod")
	tree := s.tests
	content := tree.Read(file)
	if content == nil {
		tree = s.code
		content = tree.Read(file)
	}
	if strings.HasPrefix(strings.TrimSpace(maskRust(string(content))), "#![cfg(test)]") {
		return true
	}
	dir := path.Dir(module)
	parents := []string{dir + ".rs", path.Join(dir, "mod.rs"), path.Join(dir, "lib.rs"), path.Join(dir, "main.rs")}
	return slices.ContainsFunc(parents, func(parent string) bool {
		_, ok := named(rustItems(string(tree.Read(parent))), "mod "+path.Base(module), true)
		return ok
	})
}

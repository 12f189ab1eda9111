// Package ignore matches paths against the text of git's ignore files.
package ignore

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Stack is the rules in force in one folder. The nil Stack ignores nothing.
type Stack struct {
	parent   *Stack
	dir      string // "" or ends in a slash
	patterns []pattern
	// literal holds the places of the patterns without wildcards by their last name, and wild those of the others.
	// Only generated files are long, and they list paths.
	literal map[string][]int
	wild    []int
}

type pattern struct {
	glob string
	// head and tail are the glob's literal ends, which rule most names out cheaply.
	head, tail                 string
	negated, dirOnly, anchored bool
}

// Push returns the stack with the ignore file of dir on top. dir is "" or ends in a slash.
func (s *Stack) Push(dir, text string) *Stack {
	if text == "" {
		return s
	}
	next := &Stack{parent: s, dir: dir, literal: map[string][]int{}}
	for line := range strings.SplitSeq(text, "\n") {
		if p, ok := parse(line); ok {
			next.patterns = append(next.patterns, p)
		}
	}
	slices.Reverse(next.patterns) // the last match decides
	for i, p := range next.patterns {
		if p.head == p.glob {
			next.literal[lastName(p.glob)] = append(next.literal[lastName(p.glob)], i)
		} else {
			next.wild = append(next.wild, i)
		}
	}
	return next
}

// Match reports whether an entry of the stack's folder is ignored. It does not ask about the folder itself.
func (s *Stack) Match(path string, isDir bool) bool {
	name := lastName(path)
	for ; s != nil; s = s.parent {
		first := len(s.patterns)
		for _, places := range [...][]int{s.literal[name], s.wild} {
			for _, i := range places {
				if i > first {
					break
				}
				if s.patterns[i].matches(path[len(s.dir):], name, isDir) {
					first = i
				}
			}
		}
		if first < len(s.patterns) {
			return !s.patterns[first].negated
		}
	}
	return false
}

func lastName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// matches takes a path from the pattern's own folder, and its last name.
func (p *pattern) matches(path, name string, isDir bool) bool {
	if !p.anchored {
		path = name
	}
	return (isDir || !p.dirOnly) && strings.HasSuffix(path, p.tail) && strings.HasPrefix(path, p.head) &&
		doublestar.MatchUnvalidated(p.glob, path)
}

func parse(line string) (p pattern, ok bool) {
	line = strings.TrimPrefix(strings.TrimSuffix(line, "\r"), "\uFEFF")
	if trimmed := strings.TrimRight(line, " "); trimmed != line && escapes(trimmed) {
		line = trimmed + " "
	} else {
		line = trimmed
	}
	if line == "" || line[0] == '#' {
		return p, false
	}
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.glob = translate(strings.TrimPrefix(line, "/"))
	p.head, p.tail = p.glob, p.glob
	if first := strings.IndexAny(p.glob, `*?[\`); first >= 0 {
		p.head = p.glob[:first]
		p.tail = strings.TrimPrefix(p.glob[strings.LastIndexAny(p.glob, `*?[]\`)+1:], "/")
	}
	return p, doublestar.ValidatePattern(p.glob)
}

// escapes reports whether text ends in a backslash that is not itself escaped.
func escapes(text string) bool { return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 }

// dialect covers what doublestar reads differently from git: braces and named classes.
var dialect = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`,
	"[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:alnum:]", "a-zA-Z0-9", "[:upper:]", "A-Z", "[:lower:]", "a-z",
	"[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t\n\r", "[:blank:]", " \t")

func translate(glob string) string {
	if strings.HasSuffix(glob, "/**") {
		glob += "/*" // to git, "a/**" is what is inside a, and not a itself
	}
	return dialect.Replace(glob)
}

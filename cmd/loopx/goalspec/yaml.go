package goalspec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"loopx/aggregates"
)

func (f *File) parse() (*yaml.Node, error) {
	file, err := os.Open(f.name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB: split it into several goals", f.name, maxFileBytes>>20)
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	if marks(content) > maxMarks {
		return nil, fmt.Errorf("%s has over %d commas, colons, brackets and list items: "+
			"use globs in place of long lists, or split it into several goals", f.name, maxMarks)
	}
	f.source = string(content)
	f.bangs = bangsIn(f.source)
	f.path, err = filepath.Abs(f.name)
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(f.path); err == nil {
		f.path = resolved
	}

	var document, another yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	err = decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty: it needs goal_id and objective", f.name)
	}
	if err != nil {
		return nil, f.syntaxError(err)
	}
	err = decoder.Decode(&another)
	if !errors.Is(err, io.EOF) && (err != nil || another.Content[0].Tag != "!!null") {
		return nil, fmt.Errorf("%s holds more than one YAML document: give each goal a file", f.name)
	}
	return document.Content[0], f.checkSize(document.Content[0], 0, new(maxExpanded))
}

// syntaxError names the causes that cannot be seen on the screen, which the parser's words do not.
func (f *File) syntaxError(err error) error {
	number := 0
	for line := range strings.Lines(f.source) {
		number++
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return f.errorAt(number, "YAML is indented with spaces, and this line has a tab")
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\u00a0") || strings.Contains(line, ":\u00a0"):
			return f.errorAt(number, "this line has a no-break space: type a plain one in its place")
		case strings.HasPrefix(line, "```"):
			return f.errorAt(number, "a Markdown fence is not YAML: remove this line")
		}
	}
	return fmt.Errorf("%s is not valid YAML: %.200s", f.name, strings.TrimPrefix(err.Error(), "yaml: "))
}

func (f *File) errorAt(line int, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if _, coded := errors.AsType[*aggregates.Error](err); !coded {
		err = &aggregates.Error{Code: aggregates.CodeInvalid, Text: err.Error()}
	}
	return fmt.Errorf("%s:%d: %w", f.name, line, err)
}

// entries returns a mapping's keys and values, less the empty ones.
func (f *File) entries(mapping *yaml.Node, what string) (entries []entry, err error) {
	if mapping.Kind != yaml.MappingNode {
		return nil, f.errorAt(mapping.Line, "%s is made of `key: value` lines", what)
	}
	seen := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key.Value)), "_", "-")
		if line, twice := seen[name]; twice {
			return nil, f.errorAt(key.Line, "%.80s is given on line %d already", key.Value, line)
		}
		seen[name] = key.Line
		value = cmp.Or(value.Alias, value)
		if value.Tag != "!!null" {
			entries = append(entries, entry{name, key, value})
		}
	}
	return entries, nil
}

func (f *File) scalar(e entry) (string, error) {
	if e.value.Kind != yaml.ScalarNode {
		return "", f.errorAt(e.value.Line, "%.80s takes one value; put text with : or [ in quotes", e.key.Value)
	}
	// YAML drops a leading "!" as a tag, which would turn a negated check into its opposite.
	if f.startsWithBang(e.value) {
		return "", f.errorAt(e.value.Line, "put a value that starts with ! in quotes")
	}
	return strings.TrimSpace(e.value.Value), nil
}

// startsWithBang looks at the source, because the parser keeps no trace of a bare "!".
func (f *File) startsWithBang(value *yaml.Node) bool {
	_, found := slices.BinarySearchFunc(f.bangs, position{value.Line, value.Column}, func(a, b position) int {
		return cmp.Or(a.line-b.line, a.column-b.column)
	})
	return found
}

// position counts lines and characters from 1, as the parser does.
type position struct{ line, column int }

// bangsIn finds each "!" that may start a value.
func bangsIn(source string) (bangs []position) {
	at := position{1, 1}
	last := '\n'
	var anchor position // of an &anchor that is the present or the last word, since its value starts there
	for _, r := range source {
		if r == '!' && last != '!' {
			bangs = append(bangs, cmp.Or(anchor, at), at)
		}
		switch {
		case r == '&':
			anchor = at
		case r == '!' || r == ',' || r > ' ' && last <= ' ':
			anchor = position{}
		}
		switch {
		case r == '\n' && last == '\r':
		case strings.ContainsRune("\n\r\u0085\u2028\u2029", r):
			at = position{at.line + 1, 1}
		default:
			at.column++
		}
		last = r
	}
	return bangs
}

func (f *File) id(e entry, kind string) (string, error) {
	id, err := f.scalar(e)
	if err != nil {
		return "", err
	}
	if err := aggregates.CheckID(kind, id); err != nil {
		return "", f.errorAt(e.value.Line, "%w", err)
	}
	return id, nil
}

func (f *File) boolean(e entry) (value bool, err error) {
	// Decode would compare each key of a mapping with every other.
	if e.value.Kind != yaml.ScalarNode || e.value.Decode(&value) != nil {
		return false, f.errorAt(e.value.Line, "%.80s must be true or false", e.key.Value)
	}
	return value, nil
}

// list reads a sequence, or one value as a list of one.
func (f *File) list(e entry) (values []string, err error) {
	items := e.value.Content
	if e.value.Kind != yaml.SequenceNode {
		items = []*yaml.Node{e.value}
	}
	for _, item := range items {
		value, err := f.scalar(entry{e.name, e.key, cmp.Or(item.Alias, item)})
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

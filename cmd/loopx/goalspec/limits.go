package goalspec

import (
	"bytes"
	"cmp"
	"fmt"

	"go.yaml.in/yaml/v3"

	"loopx/aggregates"
)

// Limits of a goal file. All its todos go into the log in one append.
const (
	maxFileBytes = 8 << 20
	maxFileTodos = 900
	maxListItems = 10_000
	maxNesting   = 16
	// maxMarks is checked before the parser runs, which takes hundreds of bytes for each value.
	maxMarks = 1_000_000
	// maxExpanded bounds the values with every alias written out. Each counts valueBytes besides its text.
	maxExpanded = 16 << 20
	valueBytes  = 8
)

// Limits of a glob. The matcher tries every choice of its braces, for every file.
const (
	maxGlobBytes   = 4096
	maxGlobChoices = 1000
)

// marks counts the signs that may start a value. Text is not told from structure, so it may count too many.
func marks(content []byte) (count int) {
	for _, mark := range []string{",", "[", "{", ":", "?", "- ", "-\t", "-\n", "-\r"} {
		count += bytes.Count(content, []byte(mark))
	}
	return count
}

// checkSize takes a node, with its aliases written out, from room.
func (f *File) checkSize(node *yaml.Node, depth int, room *int) error {
	value := cmp.Or(node.Alias, node)
	*room -= valueBytes + len(value.Value)
	switch {
	case *room < 0:
		return f.errorAt(node.Line, "the values come to over %d MiB once aliases are written out: "+
			"put long text in a file and name the file, or split the goal", maxExpanded>>20)
	case depth > maxNesting:
		return f.errorAt(node.Line, "this is nested over %d deep, or holds itself: a key takes a value or a plain list",
			maxNesting)
	case value.Kind == yaml.SequenceNode && len(value.Content) > maxListItems:
		return f.errorAt(node.Line, "this list has %d items, and the limit is %d: "+
			"use globs in place of paths, or split the goal", len(value.Content), maxListItems)
	}
	for _, child := range value.Content {
		if err := f.checkSize(child, depth+1, room); err != nil {
			return err
		}
	}
	return nil
}

// checkGlobSizes refuses a glob that would take long to match.
func checkGlobSizes(name string, globs []string) error {
	for _, glob := range globs {
		if len(glob) > maxGlobBytes || choices(glob) > maxGlobChoices {
			problem := fmt.Sprintf("%.80q is over %d bytes, or its braces allow over %d choices: "+
				"use * or give several globs", glob, maxGlobBytes, maxGlobChoices)
			return &aggregates.SettingError{Name: name, Problem: problem}
		}
	}
	return nil
}

// choices counts the ways to choose from a glob's braces.
func choices(glob string) float64 {
	// A group has the choices of its ended alternatives, and those of the one that is open.
	type group struct{ ended, open float64 }
	groups := []group{{open: 1}}
	for i := 0; i < len(glob); i++ {
		last := len(groups) - 1
		total := groups[last].ended + groups[last].open
		switch {
		case glob[i] == '\\':
			i++
		case glob[i] == '{':
			groups = append(groups, group{open: 1})
		case glob[i] == ',' && last > 0:
			groups[last] = group{ended: total, open: 1}
		case glob[i] == '}' && last > 0:
			groups = groups[:last]
			groups[last-1].open *= total
		}
	}
	count := 1.0
	for _, g := range groups { // a brace inside [] opens a group that never ends
		count *= g.ended + g.open
	}
	return count
}

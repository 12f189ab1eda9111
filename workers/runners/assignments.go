package runners

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A hook is the part of a variable's value that loads a script. Its separator is as a shell line writes it.
type hook struct{ value, separator string }

// Line returns a shell line that keeps the scripts where it sets their variables itself, as in "PYTHONPATH=src pytest".
func (p *Probe) Line(line string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return line
	}
	var assignments []*syntax.Assign
	for node := range syntax.Preorder(file) {
		if a, ok := node.(*syntax.Assign); ok && a.Name != nil && a.Value != nil && !a.Append {
			assignments = append(assignments, a)
		}
	}
	// From the last to the first, so that the offsets hold.
	slices.SortFunc(assignments, func(a, b *syntax.Assign) int { return int(b.Pos().Offset()) - int(a.Pos().Offset()) })
	for _, a := range assignments {
		if h, ok := p.hooks[a.Name.Value]; ok {
			at := a.Value.Pos().Offset()
			line = line[:at] + shellWord(h.value) + h.separator + line[at:]
		}
	}
	return line
}

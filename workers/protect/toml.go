package protect

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// The parser compares each key of a table with every other, and the printer writes out the path of every table.
const (
	maxTOMLBytes = 1 << 20
	maxTOMLKeys  = 20_000
	maxTOMLDepth = 32
)

// ErrLargeTOML marks a TOML file that is past the limits.
var ErrLargeTOML = errors.New("it is over 1 MiB, 20,000 keys and lists, or 32 levels: split it")

// LargeTOML reports whether content would take long to parse.
func LargeTOML(content []byte) bool {
	return len(content) > maxTOMLBytes || bytes.Count(content, []byte("="))+bytes.Count(content, []byte("[")) > maxTOMLKeys
}

// DecodeTOML reads a whole file.
func DecodeTOML(content []byte) (map[string]any, error) {
	if LargeTOML(content) {
		return nil, ErrLargeTOML
	}
	values := map[string]any{}
	if err := toml.Unmarshal(content, &values); err != nil {
		return nil, err
	}
	if deeperThan(maxTOMLDepth, values) {
		return nil, ErrLargeTOML
	}
	return values, nil
}

func deeperThan(depth int, value any) bool {
	children, _ := value.([]any)
	if table, ok := value.(map[string]any); ok {
		children = slices.Collect(maps.Values(table))
	}
	return depth < 0 || slices.ContainsFunc(children, func(child any) bool { return deeperThan(depth-1, child) })
}

package protect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// sectioned holds the extensions of the formats whose sections can be told apart.
var sectioned = []string{".json", ".toml", ".ini", ".cfg"}

// Split parts an entry of Paths into its glob and the section that it protects. The section is
// empty when the whole file is protected. A # is part of the glob unless it follows the name of
// a JSON, TOML or INI file.
func Split(entry string) (glob, section string) {
	i := strings.LastIndexByte(entry, '#')
	if i < 0 || !slices.Contains(sectioned, path.Ext(entry[:i])) {
		return entry, ""
	}
	return entry[:i], entry[i+1:]
}

// Section returns one section of a file in a form that changes only when its meaning does. It is
// "" for a missing file (no content) or section. In JSON and TOML, dots separate nested keys.
func Section(file, section string, content []byte) (canonical string, err error) {
	content = bytes.ReplaceAll(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if len(bytes.TrimSpace(content)) == 0 {
		return "", nil
	}
	if name, ok := strings.CutPrefix(section, scriptSection); ok && path.Ext(file) == ".json" {
		return scriptsSection(content, name)
	}
	switch path.Ext(file) {
	case ".json":
		canonical, err = nestedSection(decodeJSON, content, section)
	case ".toml":
		canonical, err = nestedSection(DecodeTOML, content, section)
	case ".ini", ".cfg":
		canonical = iniSection(content, section)
	default:
		err = fmt.Errorf("only files that end in %s have sections", strings.Join(sectioned, ", "))
	}
	if err != nil {
		return "", fmt.Errorf("read %s of %s: %w", section, file, err)
	}
	return canonical, nil
}

func decodeJSON(content []byte) (value any, err error) {
	err = json.Unmarshal(content, &value)
	return value, err
}

func nestedSection[T any](decode func([]byte) (T, error), content []byte, section string) (string, error) {
	whole, err := decode(content)
	if err != nil {
		return "", err
	}
	var value any = whole
	for key := range strings.SplitSeq(section, ".") {
		table, _ := value.(map[string]any)
		value = table[key]
		if value == nil {
			return "", nil
		}
	}
	canonical, err := json.Marshal(value) // sorts the keys
	return string(canonical), err
}

// iniSection follows pytest's reader: a header starts in the first column and may be followed by
// a comment, and an indented line continues a value.
func iniSection(content []byte, section string) string {
	var kept []string
	inside := false
	for line := range strings.FieldsFuncSeq(string(content), endsPythonLine) {
		line = strings.TrimRight(line, " \t")
		if text := strings.TrimSpace(line); text == "" || text[0] == '#' || text[0] == ';' {
			continue
		}
		if name, ok := iniHeader(line); ok {
			inside = name == section
			line = "[" + name + "]"
		}
		if inside {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}

func iniHeader(line string) (name string, ok bool) {
	if i := strings.IndexAny(line, "#;"); i >= 0 {
		line = line[:i]
	}
	name, opened := strings.CutPrefix(line, "[")
	name, closed := strings.CutSuffix(strings.TrimSpace(name), "]")
	return strings.TrimSpace(name), opened && closed
}

// endsPythonLine matches str.splitlines.
func endsPythonLine(r rune) bool {
	return slices.Contains([]rune{'\n', '\r', '\v', '\f', 0x1c, 0x1d, 0x1e, 0x85, 0x2028, 0x2029}, r)
}

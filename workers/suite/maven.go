package suite

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// testSetting matches the path of an element that decides which tests run and what counts as passing.
var testSetting = regexp.MustCompile(`/properties/(skip(Tests|ITs)?|test|groups|excludedGroups|testFailureIgnore|` +
	`(maven\.test|surefire|failsafe)\.[^/]*)$|/build/test(SourceDirectory|Resources)$|` +
	`/plugin:maven-(surefire|failsafe)-plugin/(configuration|executions)$|` +
	`/plugin:maven-compiler-plugin/configuration/(skip|testExcludes|testIncludes)$`)

// element is a part of a POM. key is its name, with the artifactId or id that tells it from its like.
type element struct {
	name, key, open, text string
	children              []*element
}

func parsePOM(content []byte) (*element, bool) {
	decoder := xml.NewDecoder(bytes.NewReader(content))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	decoder.Strict = false
	stack := []*element{{}}
	for {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return stack[0], errors.Is(err, io.EOF) && len(stack) == 1
		}
		raw := string(content[start:decoder.InputOffset()])
		top := stack[len(stack)-1]
		switch token := token.(type) {
		case xml.StartElement:
			child := &element{name: token.Name.Local, key: token.Name.Local, open: strings.Replace(raw, "/>", ">", 1)}
			top.children = append(top.children, child)
			stack = append(stack, child)
		case xml.EndElement:
			stack = stack[:len(stack)-1]
			if parent := stack[len(stack)-1]; identifies[parent.name] == top.name {
				parent.key += ":" + strings.TrimSpace(top.text)
			}
		case xml.CharData:
			top.text += raw
		case xml.ProcInst:
			top.open += raw
		}
	}
}

var identifies = map[string]string{"plugin": "artifactId", "profile": "id"}

func (e *element) String() string {
	text := e.open + strings.TrimSpace(e.text)
	parts := make([]string, len(e.children))
	for i, child := range e.children {
		parts[i] = child.String()
	}
	if e.name == "" {
		return text + strings.Join(parts, "\n")
	}
	return text + strings.Join(parts, "\n") + "</" + e.name + ">"
}

func (e *element) child(key string) *element {
	if i := slices.IndexFunc(e.children, func(child *element) bool { return child.key == key }); i >= 0 {
		return e.children[i]
	}
	return &element{}
}

// restore gives e, which stands at the path at, the test settings of theirs.
func (e *element) restore(theirs *element, at string) (changed bool) {
	var kept []*element
	for _, child := range e.children {
		other := theirs.child(child.key)
		if !testSetting.MatchString(at + "/" + child.key) {
			changed = child.restore(other, at+"/"+child.key) || changed
			kept = append(kept, child)
			continue
		}
		changed = changed || child.String() != other.String()
		if other.name != "" {
			kept = append(kept, other)
		}
	}
	for _, other := range theirs.children {
		if e.child(other.key).name != "" {
			continue
		}
		shell := &element{name: other.name, key: other.key, open: other.open}
		holds := shell.restore(other, at+"/"+other.key)
		switch {
		case testSetting.MatchString(at + "/" + other.key), holds && identifies[other.name] != "":
			kept = append(kept, other)
		case holds:
			kept = append(kept, shell)
		default:
			continue
		}
		changed = true
	}
	e.children = kept
	return changed
}

func restorePOM(code, tests []byte) []byte {
	ours, okOurs := parsePOM(code)
	theirs, okTheirs := parsePOM(tests)
	if !okOurs || !okTheirs || !ours.restore(theirs, "") {
		return code
	}
	return []byte(ours.String() + "\n")
}

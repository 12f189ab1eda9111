package events_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"loopx/events"
)

const (
	page = "../docs/events.md"
	// generatedMark parts what is written by hand from what the types say.
	generatedMark = "<!-- The rest of this page is generated from the Go types: go test ./events -update -->\n"
)

func TestThePageIsUpToDate(t *testing.T) {
	byHand, _, _ := strings.Cut(string(must(os.ReadFile(page))), generatedMark)
	for _, kind := range events.TypesOf(events.All...) {
		if !strings.Contains(byHand, "| "+link(string(kind))+" |") {
			t.Errorf("%s does not say when %s is appended, and by whom", page, kind)
		}
	}
	pin(t, page, byHand+generatedMark+reference(schema()))
}

func link(name string) string { return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name)) }

// reference lists the fields of each type, and then of the objects within them.
func reference(root *jsonschema.Schema) string {
	var text strings.Builder
	text.WriteString("\n## The data of each type\n\nA field marked ? is left out when it is empty.\n")
	for _, kind := range events.TypesOf(events.All...) {
		describe(&text, string(kind), root.Definitions[string(kind)])
		delete(root.Definitions, string(kind))
	}
	text.WriteString("\n## Objects within the data\n")
	for _, name := range slices.Sorted(maps.Keys(root.Definitions)) {
		describe(&text, name, root.Definitions[name])
	}
	return text.String()
}

func describe(text *strings.Builder, name string, object *jsonschema.Schema) {
	fmt.Fprintf(text, "\n### %s\n\n%s", name, object.Description)
	if object.Properties.Len() == 0 {
		text.WriteString(" It has no fields.\n")
		return
	}
	text.WriteString("\n\n| Field | Type | Notes |\n|---|---|---|\n")
	for field, property := range object.Properties.FromOldest() {
		mark := "?"
		if slices.Contains(object.Required, field) {
			mark = ""
		}
		fmt.Fprintf(text, "| `%s`%s | %s | %s |\n", field, mark, typeInWords(property), property.Description)
	}
}

func typeInWords(property *jsonschema.Schema) string {
	switch {
	case property.Ref != "":
		return link(strings.TrimPrefix(property.Ref, definitions))
	case property.Items != nil:
		return "list of " + typeInWords(property.Items)
	case property.Enum != nil:
		words := make([]string, len(property.Enum))
		for i, value := range property.Enum {
			words[i] = fmt.Sprintf("`%s`", value)
		}
		return strings.Join(words, ", ")
	case property.Format != "":
		return "time"
	case property.Pattern != "":
		return "digest"
	default:
		return property.Type
	}
}

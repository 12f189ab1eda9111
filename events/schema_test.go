package events_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"loopx/events"
)

const definitions = "#/$defs/"

func TestTheSchemaIsUpToDate(t *testing.T) {
	pin(t, "../docs/schema/event.schema.json", string(must(json.MarshalIndent(schema(), "", "  ")))+"\n")
}

// schema describes one line of `loopx events --format json`, from the types and their comments.
func schema() *jsonschema.Schema {
	enums := constants()
	reflector := &jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true}
	reflector.Mapper = func(t reflect.Type) *jsonschema.Schema {
		switch {
		case t == reflect.TypeFor[events.Time]():
			return &jsonschema.Schema{Type: "string", Format: "date-time"}
		case t == reflect.TypeFor[events.Digest]():
			return &jsonschema.Schema{Type: "string", Pattern: "^([0-9a-f]{64})?$"}
		case enums[t.Name()] != nil:
			return &jsonschema.Schema{Type: "string", Enum: enums[t.Name()]}
		}
		return nil
	}
	if err := reflector.AddGoComments("loopx/events", ".", jsonschema.WithFullComment()); err != nil {
		panic(err)
	}
	reflector.LookupComment = func(t reflect.Type, field string) string {
		key := strings.TrimSuffix("loopx/events."+t.Name()+"."+field, ".")
		return inJSONTerms(t, field, reflector.CommentMap[key])
	}

	root := reflector.Reflect(events.Event{}).Definitions["Event"]
	root.Version, root.Title, root.Definitions = jsonschema.Version, "loopx event", jsonschema.Definitions{}
	root.Properties.Set("data", &jsonschema.Schema{Type: "object", Description: "The fields of the event's type."})
	for _, data := range events.All {
		name := string(events.TypeOf(data))
		maps.Copy(root.Definitions, reflector.Reflect(data).Definitions)
		root.Properties.Value("type").Enum = append(root.Properties.Value("type").Enum, name)
		root.AllOf = append(root.AllOf, &jsonschema.Schema{
			If:   withProperty("type", &jsonschema.Schema{Const: name}),
			Then: withProperty("data", &jsonschema.Schema{Ref: definitions + name}),
		})
	}
	for _, object := range root.Definitions {
		allowNullLists(object)
	}
	return root
}

func withProperty(name string, property *jsonschema.Schema) *jsonschema.Schema {
	object := &jsonschema.Schema{Properties: jsonschema.NewProperties()}
	object.Properties.Set(name, property)
	return object
}

// allowNullLists allows for Go, which writes an empty list that it may not leave out as null.
func allowNullLists(object *jsonschema.Schema) {
	for _, name := range object.Required {
		if property := object.Properties.Value(name); property.Type == "array" {
			property.Type, property.Extras = "", map[string]any{"type": []string{"array", "null"}}
		}
	}
}

// inJSONTerms puts a comment on one line, with the JSON names of the fields that it speaks of.
func inJSONTerms(of reflect.Type, field, comment string) string {
	comment = strings.Join(strings.Fields(comment), " ")
	comment = strings.ReplaceAll(comment, "MaxListed", strconv.Itoa(events.MaxListed))
	if field == "" {
		return comment
	}
	return regexp.MustCompile(`\b[A-Z]\w+`).ReplaceAllStringFunc(comment, func(word string) string {
		if sibling, found := of.FieldByName(word); found && !sibling.Anonymous {
			name, _, _ := strings.Cut(sibling.Tag.Get("json"), ",")
			return "`" + name + "`"
		}
		return word
	})
}

// constants returns the values that the source declares for each named string type.
func constants() map[string][]any {
	values := map[string][]any{}
	for _, path := range must(filepath.Glob("*.go")) {
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), path, nil, 0))) {
			if spec, is := node.(*ast.ValueSpec); is && len(spec.Values) == 1 {
				kind, typed := spec.Type.(*ast.Ident)
				if literal, is := spec.Values[0].(*ast.BasicLit); typed && is && literal.Kind == token.STRING {
					values[kind.Name] = append(values[kind.Name], must(strconv.Unquote(literal.Value)))
				}
			}
		}
	}
	values["Priority"] = nil // Only the default is a constant.
	for priority := range slices.Values(events.Priorities) {
		values["Priority"] = append(values["Priority"], priority)
	}
	return values
}

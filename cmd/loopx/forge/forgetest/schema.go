package forgetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schema is a JSON Schema of the description. A nil one allows no content.
type schema struct {
	source   object
	compiled func() (*jsonschema.Schema, error)
}

func (s *schema) UnmarshalJSON(data []byte) error {
	s.compiled = sync.OnceValues(func() (*jsonschema.Schema, error) {
		compiler := jsonschema.NewCompiler()
		compiler.DefaultDraft(jsonschema.Draft4) // the one nearest to OpenAPI 3.0
		compiler.AssertFormat()
		if err := compiler.AddResource("urn:github", s.source); err != nil {
			return nil, err
		}
		return compiler.Compile("urn:github")
	})
	return json.Unmarshal(data, &s.source)
}

// check also refuses a field that the description does not have, which JSON Schema lets pass.
func (s *schema) check(content []byte) error {
	if s == nil {
		if len(content) > 0 {
			return errors.New("there may be no body")
		}
		return nil
	}
	compiled, err := s.compiled()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(content))
	if err != nil {
		return err
	}
	if err := compiled.Validate(value); err != nil {
		return err
	}
	return knownFields(s.source, value)
}

// shape returns the first choice of a schema that is not null.
func shape(source any) object {
	node, _ := source.(object)
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		choices, _ := node[keyword].([]any)
		for _, choice := range choices {
			if node["type"] == nil && choice.(object)["type"] != "null" {
				return shape(choice)
			}
		}
	}
	return node
}

func knownFields(source, value any) error {
	node := shape(source)
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := knownFields(node["items"], item); err != nil {
				return err
			}
		}
	case object:
		fields, _ := node["properties"].(object)
		for name, field := range value {
			if fields[name] == nil {
				return fmt.Errorf("unknown field %s", name)
			}
			if err := knownFields(fields[name], field); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill gives a value the required fields that the mock does not keep, such as a repository's forty links.
func fill(source, value any) any {
	node := shape(source)
	switch value := value.(type) {
	case []object:
		filled := []any{}
		for _, item := range value {
			filled = append(filled, fill(node["items"], item))
		}
		return filled
	case object:
		fields, _ := node["properties"].(object)
		filled := object{}
		required, _ := node["required"].([]any)
		for _, name := range required {
			filled[name.(string)] = blank(fields[name.(string)])
		}
		for name, field := range value {
			filled[name] = fill(fields[name], field)
		}
		return filled
	}
	return value
}

func blank(source any) any {
	node := shape(source)
	choices, _ := node["enum"].([]any)
	switch {
	case node["nullable"] == true:
		return nil
	case len(choices) > 0:
		return choices[0]
	case node["format"] == "date-time":
		return "2020-01-01T00:00:00Z"
	case node["format"] == "uri":
		return "urn:blank"
	case node["type"] == "object":
		return fill(node, object{})
	}
	return map[any]any{"string": "", "integer": 0, "number": 0, "boolean": false, "array": []any{}}[node["type"]]
}

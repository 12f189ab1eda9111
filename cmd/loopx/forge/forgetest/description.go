package forgetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	descriptionPackage   = "@octokit/openapi@24.0.0"
	descriptionIntegrity = "sha512-KIpEIm6oND1tyTT3m/xyJZVJuduifs9BKLevaIjm+" +
		"MBheg4ossTzLrx2leNgJoXccoIx5SjGGH/Esu/yecjirg=="
	descriptionFile = "generated/api.github.com.json"
)

type object = map[string]any

// description is GitHub's OpenAPI 3.0 description. It is 13 MB, so each part is decoded when it is first needed.
type description struct {
	Paths      map[string]map[string]json.RawMessage
	Components map[string]map[string]json.RawMessage

	mu         sync.Mutex
	operations map[string]*operation
}

var sharedDescription = sync.OnceValues(func() (*description, error) {
	ctx, cancel := context.WithTimeout(context.Background(), installTimeout)
	defer cancel()
	cache, err := cache()
	if err != nil {
		return nil, err
	}
	path, err := cache.PackageFile(ctx, descriptionPackage, descriptionIntegrity, descriptionFile)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	d := &description{operations: map[string]*operation{}}
	return d, json.Unmarshal(content, d)
})

// expand returns a part with its references written out, and OpenAPI's `nullable` in the words of JSON Schema.
func (d *description) expand(part any) any {
	switch part := part.(type) {
	case json.RawMessage:
		decoded, _ := jsonschema.UnmarshalJSON(bytes.NewReader(part)) // the whole has been parsed
		return d.expand(decoded)
	case []any:
		for i := range part {
			part[i] = d.expand(part[i])
		}
	case object:
		if ref, ok := part["$ref"].(string); ok {
			kind, name, _ := strings.Cut(strings.TrimPrefix(ref, "#/components/"), "/")
			return d.expand(d.Components[kind][name])
		}
		delete(part, "example")
		delete(part, "examples")
		for key := range part {
			part[key] = d.expand(part[key])
		}
		if part["nullable"] == true {
			return object{"anyOf": []any{object{"type": "null"}, part}}
		}
	}
	return part
}

// operation is what GitHub takes and gives for one method and path.
type operation struct {
	Parameters []struct {
		Name, In string
		Schema   *schema
	}
	RequestBody *payload
	Responses   map[string]payload
}

type payload struct {
	Content map[string]struct{ Schema *schema }
}

func (p payload) schema() *schema { return p.Content["application/json"].Schema }

// operation takes a pattern such as "GET /user".
func (d *description) operation(pattern string) (*operation, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.operations[pattern]; known != nil {
		return known, nil
	}
	method, path, _ := strings.Cut(pattern, " ")
	raw := d.Paths[path][strings.ToLower(method)]
	if raw == nil {
		return nil, fmt.Errorf("GitHub has no %s", pattern)
	}
	expanded := d.expand(raw).(object)
	// Any request can meet these, though most operations do not list them.
	for _, status := range []string{"401", "403", "404", "429", "502"} {
		if responses := expanded["responses"].(object); responses[status] == nil {
			responses[status] = d.expand(d.Components["responses"]["forbidden"])
		}
	}
	encoded, err := json.Marshal(expanded)
	if err != nil {
		return nil, err
	}
	op := &operation{}
	d.operations[pattern] = op
	return op, json.Unmarshal(encoded, op)
}

func (o *operation) checkRequest(r *http.Request, body []byte) error {
	query := r.URL.Query()
	for _, parameter := range o.Parameters {
		text := r.PathValue(parameter.Name)
		if parameter.In == "query" {
			if !query.Has(parameter.Name) {
				continue
			}
			text = query.Get(parameter.Name)
			query.Del(parameter.Name)
		}
		value := []byte(text)
		if parameter.Schema.source["type"] != "integer" {
			value, _ = json.Marshal(text) // any string can be
		}
		if err := parameter.Schema.check(value); err != nil {
			return fmt.Errorf("parameter %s: %w", parameter.Name, err)
		}
	}
	if len(query) > 0 {
		return fmt.Errorf("unknown parameters %v", slices.Collect(maps.Keys(query)))
	}
	if o.RequestBody == nil {
		return (*schema)(nil).check(body)
	}
	return o.RequestBody.schema().check(body)
}

func (o *operation) checkAnswer(status int, body []byte) error {
	response, ok := o.Responses[fmt.Sprint(status)]
	if !ok {
		return fmt.Errorf("unknown status %d", status)
	}
	return response.schema().check(body)
}

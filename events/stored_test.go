package events_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"loopx/events"
)

const howToChangeTheShape = `People's logs hold the pinned form, and an earlier loopx must refuse what it cannot read.
To change it: raise events.Schema, have lift.go read the earlier form, describe both in docs/events.md, and run
	go test ./events -update
That pins the new schema. It never rewrites what is pinned; do not do that by hand once a schema is released.`

// pinForGood compares a file with what it should hold. -update writes only a file that is missing.
func pinForGood(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && *update {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		pin(t, path, want)
		return
	}
	if changes := diff.Diff(path, got, "this program", []byte(want)); changes != nil {
		t.Fatalf("The stored form is not that of schema %d.\n%s\n%s", events.Schema, changes, howToChangeTheShape)
	}
}

func storedFolder(schema int) string {
	if schema == 1 {
		return filepath.Join("testdata", "stored")
	}
	return filepath.Join("testdata", fmt.Sprint("stored-", schema))
}

// shapeOf lists every field beneath a struct, with how it is stored.
func shapeOf(of reflect.Type, prefix string) (lines []string) {
	for field := range of.Fields() {
		inner, kind := field.Type, ""
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			kind += inner.Kind().String() + " "
			inner = inner.Elem()
		}
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		path := prefix
		if !field.Anonymous {
			path += "." + name
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s%s %s", path, kind, inner.Kind(), options)))
		}
		if inner.Kind() == reflect.Struct {
			lines = append(lines, shapeOf(inner, path)...)
		}
	}
	return lines
}

func TestTheShapeChangesOnlyWithTheSchema(t *testing.T) {
	lines := shapeOf(reflect.TypeFor[events.Header](), "header")
	for _, data := range events.All {
		name := string(events.TypeOf(data))
		lines = append(lines, name)
		lines = append(lines, shapeOf(reflect.TypeOf(data).Elem(), name)...)
	}
	for _, step := range events.Steps {
		lines = append(lines, "step "+string(step))
	}
	slices.Sort(lines)
	pinForGood(t, filepath.Join(storedFolder(events.Schema), "shape.txt"), strings.Join(lines, "\n")+"\n")
}

// A golden file has two lines: the stored bytes, quoted, and the JSON form.
func TestTheStoredFormOfEveryTypeIsPinned(t *testing.T) {
	for _, kind := range events.TypesOf(events.All...) {
		t.Run(string(kind), func(t *testing.T) {
			e := eventOf(kind, fill)
			stored := must(events.Encode(&e))
			path := filepath.Join(storedFolder(events.Schema), string(kind)+".golden")
			pinForGood(t, path, fmt.Sprintf("%+q\n%s\n", stored, must(json.Marshal(e))))
		})
	}
}

func TestThePinnedBytesOfEverySchemaStillRead(t *testing.T) {
	for schema := 1; schema <= events.Schema; schema++ {
		files := must(filepath.Glob(filepath.Join(storedFolder(schema), "*.golden")))
		if len(files) == 0 {
			t.Errorf("nothing is pinned of schema %d", schema)
		}
		for _, file := range files {
			quoted, text, _ := strings.Cut(string(must(os.ReadFile(file))), "\n")
			read, err := events.Decode([]byte(must(strconv.Unquote(quoted))))
			if err != nil {
				t.Errorf("%s: %v", file, err)
				continue
			}
			got, want := fieldsOf(must(json.Marshal(read))), fieldsOf([]byte(text))
			if schema == 1 {
				liftByHand(want)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s reads as\n%v, not as\n%v", file, got, want)
			}
		}
	}
}

func fieldsOf(text []byte) (fields map[string]any) {
	if err := json.Unmarshal(text, &fields); err != nil {
		panic(err)
	}
	return fields
}

// liftByHand makes the only changes that reading may make to a pinned event of schema 1.
func liftByHand(e map[string]any) {
	switch e["type"] {
	case "GoalCreated", "GoalConfigured":
		delete(e["data"].(map[string]any)["settings"].(map[string]any), "on_stuck")
	case "TurnStarted", "CheckStarted":
		e["type"] = "TurnStarted"
		e["data"].(map[string]any)["steps"] = []any{"work", "check", "land"} // the pinned purpose is no check's
	case "Checked":
		e["type"] = "Validated"
	case "CheckEnded":
		e["type"] = "TurnEnded"
	}
}

func TestOnlyATreeOfSchema1WithNoPackReadsAsASnapshot(t *testing.T) {
	for _, c := range []struct {
		schema int
		tree   events.Tree
		want   bool
	}{
		{1, events.Tree{ID: "a"}, true},
		{1, events.Tree{ID: "a", Pack: events.DigestOf(nil)}, false},
		{1, events.Tree{}, false},
		{2, events.Tree{ID: "a"}, false},
	} {
		e := events.Event{Data: &events.HeadMoved{Tree: c.tree}}
		e.Type = events.TypeOf(e.Data)
		e.SchemaVersion = c.schema
		read := must(events.Decode(must(events.Encode(&e))))
		if got := read.Data.(*events.HeadMoved).Tree.Snapshot; got != c.want {
			t.Errorf("%+v in schema %d: Snapshot is %t", c.tree, c.schema, got)
		}
	}
}

func TestTreesOfFindsEveryTree(t *testing.T) {
	for _, kind := range events.TypesOf(events.All...) {
		e := eventOf(kind, fill)
		want := strings.Count(string(must(json.Marshal(e))), `"snapshot":true`)
		if got := len(events.TreesOf(e.Data)); got != want {
			t.Errorf("%s has %d trees, and TreesOf finds %d", kind, want, got)
		}
	}
}

func TestACheckOfSchema1ReadsAsATurnWithNoWork(t *testing.T) {
	for _, purpose := range []events.Purpose{events.CheckTodo, events.CheckDoneWhen, events.CheckSync} {
		stored := must(events.Marshal(map[string]any{
			"type": "CheckStarted", "schema_version": 1, "data": map[string]any{"purpose": purpose},
		}))
		want := &events.TurnStarted{Purpose: purpose, Steps: []events.Step{events.StepCheck, events.StepLand}}
		if read, err := events.Decode(stored); err != nil || !reflect.DeepEqual(read.Data, want) {
			t.Errorf("%s reads as %+v (%v)", purpose, read.Data, err)
		}
	}
}

package events_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"loopx/events"
)

var update = flag.Bool("update", false, "rewrite the golden files, the schema and docs/events.md")

// pin compares a file with what it should hold, or with -update makes it so.
func pin(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s is missing or out of date. If the change is meant, and older logs still read, run: go test ./events -update", path)
	}
}

// fill gives every field a value that depends on its Go name alone, so a new field changes no other.
func fill(value reflect.Value, name string) {
	number := int64(crc32.ChecksumIEEE([]byte(name))%100_000) + 1
	switch value.Interface().(type) {
	case events.Time:
		value.SetInt(1_767_225_600_000_000 + number)
		return
	case events.Digest:
		value.SetString(string(events.DigestOf([]byte(name))))
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		for field, fieldValue := range value.Fields() {
			fill(fieldValue, field.Name)
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), name)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), name)
	case reflect.String:
		value.SetString(name)
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Float64:
		value.SetFloat(float64(number) + 0.5)
	default:
		value.Set(reflect.ValueOf(number).Convert(value.Type()))
	}
}

// eventOf returns an event of a type, whose header and payload set gives their values.
func eventOf(kind events.Type, set func(value reflect.Value, name string)) events.Event {
	var e events.Event
	e.Data, _ = kind.New()
	set(reflect.ValueOf(&e.Header).Elem(), "Header")
	set(reflect.ValueOf(e.Data).Elem(), "Data")
	e.Type, e.SchemaVersion = kind, events.Schema
	return e
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func goldenFile(kind events.Type) string {
	return filepath.Join("testdata", "stored", string(kind)+".golden")
}

// A golden file has two lines: the stored bytes, quoted, and the JSON form.
func TestTheStoredFormOfEveryTypeIsPinned(t *testing.T) {
	for _, kind := range events.TypesOf(events.All...) {
		t.Run(string(kind), func(t *testing.T) {
			e := eventOf(kind, fill)
			stored := must(events.Encode(&e))
			pin(t, goldenFile(kind), fmt.Sprintf("%+q\n%s\n", stored, must(json.Marshal(e))))

			quoted, _, _ := strings.Cut(string(must(os.ReadFile(goldenFile(kind)))), "\n")
			read, err := events.Decode([]byte(must(strconv.Unquote(quoted))))
			if err != nil || !reflect.DeepEqual(read, e) {
				t.Errorf("the pinned bytes read as %s (%v), not as %s", must(json.Marshal(read)), err, must(json.Marshal(e)))
			}
		})
	}
}

func TestNoPinnedTypeWasRemoved(t *testing.T) {
	for _, file := range must(filepath.Glob(goldenFile("*"))) {
		if _, known := events.Type(strings.TrimSuffix(filepath.Base(file), ".golden")).New(); !known {
			t.Errorf("logs may hold the type of %s, which this program can no longer read", file)
		}
	}
}

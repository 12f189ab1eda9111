package events_test

import (
	"flag"
	"hash/crc32"
	"os"
	"reflect"
	"testing"

	"loopx/events"
)

var update = flag.Bool("update", false, "rewrite the JSON Schema and docs/events.md, and pin a new schema")

// pin compares a file with what it should hold, or with -update makes it so.
func pin(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s is missing or out of date. If the change is meant, run: go test ./events -update", path)
	}
}

// fill gives every field a value that depends on its Go name alone, so a new field changes no other.
func fill(value reflect.Value, name string) {
	number := int64(crc32.ChecksumIEEE([]byte(name))%100_000) + 1
	switch value.Interface().(type) {
	case events.Time:
		value.SetInt(1_767_225_600_000_000 + number)
		return
	case events.Step:
		value.SetString(string(events.StepWork))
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
	e.Type = kind
	e.SchemaVersion = events.Schema
	return e
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

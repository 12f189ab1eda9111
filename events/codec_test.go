package events_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/events"
)

// randomly returns a setter for eventOf that leaves about a third of the fields empty.
func randomly(random *rand.Rand) (set func(reflect.Value, string)) {
	texts := []string{"a", "修复 解析器", "line\r\nbreak\x00", `"<&>\`, "\u2028😀", strings.Repeat("long ", 60)}
	return func(value reflect.Value, name string) {
		if value.Kind() != reflect.Struct && random.IntN(3) == 0 {
			return
		}
		if value.Type() == reflect.TypeFor[events.Time]() {
			value.SetInt(random.Int64N(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()))
			return
		}
		if value.Type() == reflect.TypeFor[[]events.Step]() {
			value.Set(reflect.ValueOf(events.Steps[random.IntN(len(events.Steps)):]))
			return
		}
		switch value.Kind() {
		case reflect.Struct:
			for _, field := range value.Fields() {
				set(field, name)
			}
			if tree, is := reflect.TypeAssert[events.Tree](value); is && tree.IsZero() {
				value.SetZero() // A tree with no id is no tree.
			}
		case reflect.Pointer:
			value.Set(reflect.New(value.Type().Elem()))
			set(value.Elem(), name)
		case reflect.Slice:
			for i := range 1 + random.IntN(3) {
				value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
				set(value.Index(i), name)
			}
		case reflect.String:
			value.SetString(texts[random.IntN(len(texts))])
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Float64:
			value.SetFloat(random.NormFloat64() * math.Pow10(random.IntN(30)-10))
		default:
			value.Set(reflect.ValueOf(int64(random.Uint64()) >> random.IntN(64)).Convert(value.Type()))
		}
	}
}

func TestRandomEventsSurviveBothForms(t *testing.T) {
	set := randomly(rand.New(rand.NewPCG(5, 2)))
	for _, kind := range slices.Repeat(events.TypesOf(events.All...), 200) {
		e := eventOf(kind, set)
		stored := must(events.Encode(&e))
		text := must(json.Marshal(e))
		if read, err := events.Decode(stored); err != nil || !reflect.DeepEqual(read, e) {
			t.Fatalf("through MessagePack (%v)\n%s\nbecame\n%s", err, text, must(json.Marshal(read)))
		}
		var read events.Event
		if err := json.Unmarshal(text, &read); err != nil || !reflect.DeepEqual(read, e) {
			t.Fatalf("through JSON (%v)\n%s\nbecame\n%s", err, text, must(json.Marshal(read)))
		}
		if again := must(events.Encode(&read)); !bytes.Equal(again, stored) {
			t.Fatalf("%s has another hash after a trip through JSON", text)
		}
	}
}

// keys returns the path of every field of a struct, as its tags and its embedding spell it.
func keys(of reflect.Type, prefix string) (paths []string) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct {
		return nil
	}
	for field := range of.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous {
			paths = append(paths, keys(field.Type, prefix)...)
		} else {
			paths = append(append(paths, prefix+name), keys(field.Type, prefix+name+".")...)
		}
	}
	return paths
}

func keysOnTheWire(value any, prefix string) (paths []string) {
	switch value := value.(type) {
	case []any:
		return keysOnTheWire(value[0], prefix)
	case map[string]any:
		for name := range maps.Keys(value) {
			paths = append(append(paths, prefix+name), keysOnTheWire(value[name], prefix+name+".")...)
		}
	}
	return paths
}

// Where embedded structs share a name, one library drops both fields and the other nests one.
func TestEveryFieldHasOneKeyInBothForms(t *testing.T) {
	for _, data := range events.All {
		e := eventOf(events.TypeOf(data), fill)
		want := append(keys(reflect.TypeFor[events.Header](), ""), "data")
		want = append(want, keys(reflect.TypeOf(data), "data.")...)
		slices.Sort(want)
		var stored, text map[string]any
		if err := msgpack.Unmarshal(must(events.Encode(&e)), &stored); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(must(json.Marshal(e)), &text); err != nil {
			t.Fatal(err)
		}
		delete(text, "hash")
		delete(text, "sequence")
		for form, value := range map[string]map[string]any{"MessagePack": stored, "JSON": text} {
			if got := slices.Sorted(slices.Values(keysOnTheWire(value, ""))); !slices.Equal(got, want) {
				t.Errorf("%s as %s has the keys\n%q, not\n%q", e.Type, form, got, want)
			}
		}
	}
}

func TestANewerEventIsRefusedWithItsHeaderIntact(t *testing.T) {
	data := func(stored map[string]any) map[string]any { return stored["data"].(map[string]any) }
	for name, change := range map[string]func(stored map[string]any){
		"schema":       func(stored map[string]any) { stored["schema_version"] = events.Schema + 1 },
		"type":         func(stored map[string]any) { stored["type"] = "GoalArchived" },
		"header field": func(stored map[string]any) { stored["signature"] = "x" },
		"field":        func(stored map[string]any) { data(stored)["reviewer"] = "x" },
		"nested field": func(stored map[string]any) { data(stored)["runner"].(map[string]any)["image"] = "x" },
		"step":         func(stored map[string]any) { data(stored)["steps"] = []string{"work", "deploy", "land"} },
	} {
		e := eventOf("TurnStarted", fill)
		var fields map[string]any
		if err := msgpack.Unmarshal(must(events.Encode(&e)), &fields); err != nil {
			t.Fatal(err)
		}
		if _, err := events.Decode(must(msgpack.Marshal(fields))); err != nil {
			t.Fatalf("with no change: %v", err)
		}
		change(fields)
		stored := must(msgpack.Marshal(fields))
		var header events.Header
		if err := events.Unmarshal(stored, &header); err != nil {
			t.Fatal(err)
		}
		read, err := events.Decode(stored)
		intact := read.Header == header && read.Hash == events.DigestOf(stored)
		if !errors.Is(err, events.ErrNewer) || !intact || read.Data != nil {
			t.Errorf("with an unknown %s: %+v, %v", name, read, err)
		}
	}
}

func TestAnOversizedEventIsRefused(t *testing.T) {
	e := events.Event{Data: &events.GoalPaused{Reason: strings.Repeat("x", events.MaxSize)}}
	if _, err := events.Encode(&e); !errors.Is(err, events.ErrTooLarge) {
		t.Errorf("Encode: %v", err)
	}
	if _, err := events.Decode(make([]byte, events.MaxSize+1)); !errors.Is(err, events.ErrTooLarge) {
		t.Errorf("Decode: %v", err)
	}
}

// hostile returns messages whose lengths promise what they do not hold, or that nest without end.
func hostile() map[string][]byte {
	parsed := func(data string) []byte { return []byte("\x82\xa4type\xacResultParsed\xa4data" + data) }
	const huge = "\x7f\xff\xff\xff"
	return map[string][]byte{
		"long map":       []byte("\xdf" + huge),
		"long key":       []byte("\x81\xdb" + huge),
		"long id":        []byte("\x81\xa2id\xdb" + huge),
		"long extension": parsed("\xc9" + huge + "\x01"),
		"long text":      parsed("\x81\xa7summary\xdb" + huge),
		"long list":      parsed("\x81\xa9decisions\xdd" + huge),
		"long texts":     parsed("\x81\xa4plan\x81\xa6faults\xdd" + huge),
		"deep list":      parsed("\x81\xa1x" + strings.Repeat("\x91", events.MaxSize-100) + "\xc0"),
	}
}

// decodeWithinBounds fails if Decode takes memory out of proportion to the message.
func decodeWithinBounds(t *testing.T, stored []byte) (e events.Event, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	e, err = events.Decode(stored)
	runtime.ReadMemStats(&after)
	// One byte can stand for a struct of a hundred in a list, which is copied once.
	heap, stack := after.TotalAlloc-before.TotalAlloc, int64(after.StackInuse)-int64(before.StackInuse)
	if heap > uint64(256<<10+256*len(stored)) || stack > 1<<20 {
		t.Fatalf("%d bytes took %d of heap and %d of stack", len(stored), heap, stack)
	}
	return e, err
}

func TestHostileLengthsAreRefusedCheaply(t *testing.T) {
	for name, stored := range hostile() {
		t.Run(name, func(t *testing.T) {
			if _, err := decodeWithinBounds(t, stored); err == nil {
				t.Error("it passed for an event")
			}
		})
	}
}

func FuzzDecode(f *testing.F) {
	for _, kind := range events.TypesOf(events.All...) {
		f.Add(must(events.Encode(new(eventOf(kind, fill)))))
	}
	for _, stored := range hostile() {
		f.Add(stored[:min(len(stored), 200)])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		e, err := decodeWithinBounds(t, stored)
		if err != nil {
			return
		}
		if e.Hash != events.DigestOf(stored) || events.TypeOf(e.Data) != e.Type {
			t.Fatalf("%+v does not describe its bytes", e)
		}
		canonical, err := events.Encode(&e)
		if errors.Is(err, events.ErrTooLarge) {
			return
		}
		if again := must(events.Encode(new(must(events.Decode(canonical))))); !bytes.Equal(again, canonical) {
			t.Fatalf("%q became %q", canonical, again)
		}
	})
}

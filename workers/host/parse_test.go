package host_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/hosttest"
)

type messageCase struct{ Name, Message, Outcome string }

const progress = `{"result_kind":"validated_progress"}`

var messageCases = []messageCase{
	{"fenced among prose", "Changed {a} and func() {\n```json\r\n" + progress + "\r\n```\n{", "validated_progress"},
	{"beside other objects", `{"a":{"result_kind":"wait"}} ` + progress + ` {}`, "validated_progress"},
	{"after a false start", `{"a" ` + progress, "validated_progress"},
	{"with braces in a string", `{"summary":"}{\"result_kind\":1}","result_kind":" wait "}`, "wait"},
	{"the last duplicate wins", `{"result_kind":"wait","result_kind":"repair_required"}`, "repair_required"},
	{
		"with fields of the wrong type",
		`{"result_kind":"replan_required","summary":[1],"decisions":3,"todo_complete":"yes"}`,
		"replan_required",
	},
	{"twice", progress + progress, "wait"},
	{"within a broken object", `{"example":` + progress + `,}`, "wait"},
	{"cut short", progress[:20], "wait"},
	{"nested only", `{"result":` + progress + `}`, "contract_rejected"},
	{"a key in other case", `{"Result_Kind":"wait"}`, "contract_rejected"},
	{"a null kind", `{"result_kind":null}`, "contract_rejected"},
	{"an adapter's kind", `{"result_kind":"validated_completion"}`, "contract_rejected"},
}

func checkMessages(t *testing.T, cases []messageCase) {
	for _, c := range cases {
		result, failure := host.ParseMessage(c.Message)
		got := string(result.Kind)
		if failure != nil {
			got = string(failure.Kind)
		}
		if got != c.Outcome {
			t.Errorf("%s: got %s, want %s", c.Name, got, c.Outcome)
		}
	}
}

func TestParseMessage(t *testing.T) { checkMessages(t, messageCases) }

func TestMessageVectors(t *testing.T) {
	checkMessages(t, hosttest.Vectors[messageCase](t, "final-messages.jsonl"))
}

func TestReadsOurOwnFields(t *testing.T) {
	got, _ := host.ParseMessage(`{"result_kind":"validated_progress","summary":"` + strings.Repeat("字", 401) + `",
		"todo_complete":true,
		"decisions":["Use tabs",{},{"text":"Use Roarr","alternatives":["Pino"],"reasons":"Small","evidence":[{"kb":548}]}],
		"plan":{"reason":"New limit","supersede":["d1"],"faults":["forged"],"accept":null,
			"todos":[{"todo_id":"a","text":"Move","priority":"p1","after":[],"notes":"x"},
				{"id":"b","text":"Test","after":"a"}]}}`)
	want := events.Result{
		Kind: events.ValidatedProgress, Summary: strings.Repeat("字", 397) + "...", TodoComplete: true,
		Decisions: []events.Choice{
			{Text: "Use tabs"},
			{
				Text: "Use Roarr", Alternatives: []string{"Pino"},
				Reasons: []string{"Small"}, Evidence: []string{`{"kb":548}`},
			},
		},
		Plan: &events.Plan{Reason: "New limit", Supersede: []string{"d1"}, Todos: []events.PlannedTodo{
			{TodoID: "a", Text: "Move", Priority: "P1"}, {TodoID: "b", Text: "Test", After: []string{"a"}},
		}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %+v", got, got.Plan)
	}
}

func list(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }

func TestABadPlanSaysWhy(t *testing.T) {
	for _, c := range [][2]string{
		{`[{"text":"x"}]`, `"plan" must be an object`},
		{`{"todos":"x"}`, `"todos" must be a list`},
		{`{"todos":["x"]}`, "todo 1 must be an object"},
		{`{"todos":[{"text":"x"},{"text":"y","accept":"true"}]}`, `todo 2 has the field "accept"`},
		{`{"todos":[{"text":"x","Test-Command":["rm"]}]}`, `"Test-Command"`},
		{`{"writeScope":["**"]}`, `the plan has the field "writeScope"`},
		{`{"validate":"true"}`, `"validate"`},
		{`{"unprotect":["Makefile"]}`, `"unprotect"`},
		{`{"todos":[{"text":" "}]}`, `needs a "text"`},
		{`{"todos":[{"text":"x","priority":1}]}`, `"P0" to "P4"`},
		{`{"todos":[{"text":"x","todo_id":"a.b"}]}`, `"todo_id" of todo 1`},
		{`{"todos":[{"text":"x","after":[1]}]}`, `"after" of todo 1`},
		{`{"supersede":{"a":1}}`, `"supersede" of the plan`},
		{`{"todos":[{"text":"` + strings.Repeat("x", 4001) + `"}]}`, "over 4000 characters"},
		{`{"todos":` + list(`{"text":"x"}`, 101) + `}`, "the limit is 100"},
		{`{"todos":` + list(`{"text":"`+strings.Repeat("x", 4000)+`"}`, 100) + `}`, "KB of text"},
	} {
		result, _ := host.ParseMessage(`{"result_kind":"validated_progress","plan":` + c[0] + `}`)
		if faults := result.Plan.Faults; len(faults) != 1 || !strings.Contains(faults[0], c[1]) {
			t.Errorf("%.60s: got the faults %q, want one that says %s", c[0], faults, c[1])
		}
	}
}

func FuzzParseMessage(f *testing.F) {
	for _, c := range messageCases {
		f.Add(c.Message)
	}
	long := `"` + strings.Repeat("🚀", 1300) + `"`
	f.Add(fmt.Sprintf(`{"result_kind":"wait","summary":%[1]s,"next_action":%[1]s,"decisions":%s,`+
		`"plan":{"reason":%[1]s,"todos":%[3]s}}`,
		long, list(`{"text":`+long+`,"reasons":`+list(long, 9)+`}`, 21), list(`{"text":`+long+`}`, 100)))
	f.Add(`{"result_kind":"wait","decisions":[{"text":"a","evidence":[["` + "\xff" + `"]]}],"plan":{"todos":[null]}}`)
	f.Fuzz(func(t *testing.T, message string) {
		result, failure := host.ParseMessage(message)
		if failure != nil {
			if failure.Kind != events.ContractRejected || result.Kind != "" || !utf8.ValidString(failure.Message) {
				t.Fatalf("got %+v and %+v", result, failure)
			}
			return
		}
		encoded, _ := json.Marshal(result)
		if !slices.Contains(events.ResultKinds, result.Kind) ||
			len(encoded) > 170<<10 && !strings.Contains(string(encoded), `\u`) {
			t.Fatalf("got the kind %q in %d bytes", result.Kind, len(encoded))
		}
		if again, _ := host.ParseMessage(string(encoded)); result.Plan == nil && !reflect.DeepEqual(again, result) {
			t.Fatalf("%+v reads back as %+v", result, again)
		}
	})
}

// Each of these would take quadratic time if the search began again after every brace.
func BenchmarkParseHostileMessage(b *testing.B) {
	for name, unit := range map[string]string{"braces": "{", "nested": `{"a":`, "false starts": `{"a"x`, "objects": "{}"} {
		for _, size := range []int{100 << 10, 1 << 20} {
			message := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					host.ParseMessage(message)
				}
			})
		}
	}
}

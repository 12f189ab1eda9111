package host_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/hosttest"
)

var richResult = events.Result{
	Kind: events.ValidatedProgress, Classification: "moved", Summary: "Reset the password page",
	RecommendedAction: "Go on", NextAction: "Test",
	TodoComplete: true, Decisions: []events.Choice{{Text: "Use Roarr"}},
	Plan: &events.Plan{Todos: []events.PlannedTodo{{Text: "More"}}},
}

func TestAnExtendedResultLosesNothing(t *testing.T) {
	extended := request(t, hosttest.Brief())
	usage := events.Usage{InputTokens: 1, CachedTokens: 2, OutputTokens: 3, Steps: 4}
	faulty, _ := host.ParseMessage(`{"result_kind":"wait","plan":{"todos":[{"text":"x","accept":"true"}]}}`)
	for _, want := range []host.Outcome{
		{Result: &richResult, Usage: usage},
		{Failure: &events.Failure{Kind: events.RateLimited, Message: "slow down", RetryAfter: 5}, Usage: usage},
		{Failure: &events.Failure{Kind: events.StepLimit}},
		{Result: &faulty},
	} {
		encoded := host.EncodeResult(extended, want)
		if got := host.DecodeResult(extended, string(encoded)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads back as %+v", encoded, got)
		}
	}
}

func TestAResultForLoopXHoldsOnlyWhatItAccepts(t *testing.T) {
	encode := func(outcome host.Outcome) map[string]any {
		encoded := host.EncodeResult(host.Request{TurnKey: "key"}, outcome)
		if len(encoded) >= 12000 {
			t.Errorf("the result has %d bytes", len(encoded))
		}
		return host.Decode[map[string]any](encoded)
	}
	got := encode(host.Outcome{Result: &richResult, Usage: events.Usage{Steps: 1}})
	want := strings.Fields(`classification completed_phases delivery_batch_scale delivery_outcome next_action
		path_delta_mode
		recommended_action result_kind schema_version summary turn_key vision_unchanged_reason`)
	if !slices.Equal(slices.Sorted(maps.Keys(got)), want) || got["summary"] != "Reset the [masked] page" {
		t.Errorf("got %v", got)
	}
	for classification, outcome := range map[string]host.Outcome{
		"iteration_failed": {Result: &events.Result{Kind: events.IterationFailed}},
		"rate_limited":     {Failure: &events.Failure{Kind: events.RateLimited}},
	} {
		got := encode(outcome)
		if got["result_kind"] != "wait" || got["classification"] != classification || got["path_delta_mode"] != nil {
			t.Errorf("got %v", got)
		}
	}
	encode(host.Outcome{Result: &events.Result{Kind: events.RepairRequired, NextAction: strings.Repeat("\x01", 1200)}})
}

func TestValidatorInputIsNormalised(t *testing.T) {
	got := host.ValidatorInput("key", events.Result{Kind: events.RepairRequired, NextAction: "a <b>"})
	const want = `{"schema_version":"loopx_turn_result_v0","turn_key":"key",` +
		`"completed_phases":["host_execute","typed_result"],` +
		`"result_kind":"repair_required","classification":"repair_required",` +
		`"recommended_action":"a <b>","next_action":"a <b>",`
	if !bytes.HasPrefix(got, []byte(want)) {
		t.Errorf("got %s", got)
	}
}

// recorder is an adapter that keeps its job and gives a set outcome.
type recorder struct {
	job     host.Job
	outcome host.Outcome
	missing error
}

func (r *recorder) Check(context.Context, host.Config) error { return r.missing }
func (r *recorder) Provider(host.Config) string              { return "" }
func (r *recorder) Run(_ context.Context, job host.Job) host.Outcome {
	r.job = job
	return r.outcome
}

func TestServe(t *testing.T) {
	raw := request(t, hosttest.Brief()).Raw
	env := map[string]string{"LOOPX_ATTEMPT": "2", "LOOPX_MAX_STEPS": "7", "LOOPX_MAX_TOKENS": "900"}
	serve := func(adapter *recorder, stdin []byte) (string, error) {
		var stdout strings.Builder
		job := host.Job{Config: host.Config{Getenv: func(name string) string { return env[name] }}, MaxTokens: 500}
		err := host.Serve(t.Context(), adapter, job, bytes.NewReader(stdin), &stdout)
		return stdout.String(), err
	}

	adapter := &recorder{outcome: host.Outcome{Result: &richResult}}
	stdout, err := serve(adapter, raw)
	job := adapter.job
	if err != nil || !strings.Contains(stdout, job.Request.TurnKey) ||
		job.Attempt != 2 || job.MaxSteps != 7 || job.MaxTokens != 500 {
		t.Errorf("got %q, %v for %+v", stdout, err, job)
	}
	changed := bytes.ReplaceAll(raw, []byte("Greet"), []byte("Scare"))
	if stdout, err := serve(adapter, changed); !errors.Is(err, host.ErrBadRequest) || stdout != "" {
		t.Errorf("a tampered request gave %q, %v", stdout, err)
	}
	for _, broken := range []*recorder{
		{missing: errors.New("no key")},
		{outcome: host.Outcome{Failure: host.Fail(events.HostCrashed, "gone")}},
	} {
		if stdout, err := serve(broken, raw); err == nil || errors.Is(err, host.ErrBadRequest) || stdout != "" {
			t.Errorf("a host that could not run gave %q, %v", stdout, err)
		}
	}
}

func TestProgressIsOneSafeLine(t *testing.T) {
	var got host.Step
	meter := host.NewMeter(host.Job{Config: host.Config{Progress: func(step host.Step) { got = step }}})
	meter.Tool("Bash", []byte(`{"command":"echo \u001b[2J\n`+strings.Repeat("长", 300)+`"}`))
	if !strings.HasPrefix(got.Text, "bash echo [2J 长") || len([]rune(got.Text)) > 200 {
		t.Errorf("got %q", got.Text)
	}
}

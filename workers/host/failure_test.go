package host_test

import (
	"encoding/json"
	"testing"

	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/hosttest"
)

func TestFailureVectors(t *testing.T) {
	type vector struct {
		Name      string
		Reason    json.RawMessage
		Kind      events.FailureKind
		Retryable bool
	}
	for _, row := range hosttest.Vectors[vector](t, "failures.jsonl") {
		if got := host.Classify(row.Reason).Kind; got != row.Kind || got.Retryable() != row.Retryable {
			t.Errorf("%s: got %s, want %s", row.Name, got, row.Kind)
		}
	}
}

func TestClassify(t *testing.T) {
	for reason, want := range map[string]events.FailureKind{
		`{"code":"Quota Exceeded","status":429,"message":"overloaded"}`: events.QuotaExhausted,
		`{"code":"novel","status":429}`:                                 events.UnknownFailure,
		`{"status":"502","message":"invalid api key"}`:                  events.ProviderOverloaded,
		`{"code":"HTTP_408"}`:                                           events.ExecutorTimeout,
		`{"code":"HTTP_429","status":503}`:                              events.UnknownFailure,
		`{"status":401,"cause":{"status":403}}`:                         events.AuthFailed,
		`{"message":"Too Many Requests","cause":{"message":"boom"}}`:    events.RateLimited,
		`{"message":"overloaded, and timed out"}`:                       events.UnknownFailure,
		`{"a":{"b":{"c":{"code":"stream_closed"}}}}`:                    events.TransportLost,
		`{"a":{"b":{"c":{"d":{"code":"auth"}}}}}`:                       events.UnknownFailure,
		`[{"code":"auth"}]`:                                             events.UnknownFailure,
	} {
		if got := host.Classify([]byte(reason)).Kind; got != want {
			t.Errorf("%s: got %s, want %s", reason, got, want)
		}
	}
}

func TestRetryAfterIsKeptWithinReason(t *testing.T) {
	for given, want := range map[string]events.Seconds{"1500.0": 1.5, "-4": 0, "999999999999": 12 * 3600, `"soon"`: 0} {
		reason := `{"error":{"code":"RATE_LIMIT","message":"slow down","providerRetryAfterMs":` + given + `}}`
		got := host.Classify([]byte(reason))
		if got.RetryAfter != want || got.Message != "slow down (RATE_LIMIT)" {
			t.Errorf("%s: got %+v", given, got)
		}
	}
}

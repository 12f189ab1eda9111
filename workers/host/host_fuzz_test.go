package host_test

import (
	"errors"
	"reflect"
	"testing"

	"loopx/workers/host"
)

// No change to a request changes what an adapter may do.
func FuzzVerify(f *testing.F) {
	signed := request(f, fullBrief())
	f.Add(uint16(0), uint8(0), "\ufeff")
	f.Add(uint16(1), uint8(0), `"turn_envelope":{"action":[]},`)
	f.Add(uint16(900), uint8(3), "x")
	f.Fuzz(func(t *testing.T, at uint16, cut uint8, text string) {
		raw := string(signed.Raw)
		start := int(at) % len(raw)
		got, err := host.Verify([]byte(raw[:start] + text + raw[min(len(raw), start+int(cut)):]))
		if err != nil && !errors.Is(err, host.ErrBadRequest) {
			t.Fatal(err)
		}
		if err == nil && !reflect.DeepEqual(got.Authority, signed.Authority) {
			t.Fatalf("it may now do %+v", got.Authority)
		}
	})
}

// What an adapter prints is a result or a failure, and stays so when it is passed on.
func FuzzDecodeResult(f *testing.F) {
	signed := request(f, fullBrief())
	f.Add(`"result_kind":"wait","usage":{"steps":1},"plan":{"faults":["a"],"todos":[{"text":"b"}]}`)
	f.Add(`"result_kind":"host_failure","host_failure":{"kind":"rate_limited","retry_after_seconds":1e300}`)
	f.Fuzz(func(t *testing.T, fields string) {
		opening := `{"schema_version":"loopx_turn_result_v0","turn_key":"` + signed.TurnKey + `",`
		outcome := host.DecodeResult(signed, opening+fields+"}")
		if (outcome.Result == nil) == (outcome.Failure == nil) || outcome.Usage.Tokens() < 0 {
			t.Fatalf("got %+v", outcome)
		}
		again := host.DecodeResult(signed, string(host.EncodeResult(signed, outcome)))
		if outcome.Result != nil && (again.Result == nil || again.Result.Kind != outcome.Result.Kind) {
			t.Fatalf("%+v became %+v", outcome, again)
		}
	})
}

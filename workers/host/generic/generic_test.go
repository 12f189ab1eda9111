package generic_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/generic"
	"loopx/workers/host/hosttest"
	"loopx/workers/proc"
)

func TestMain(m *testing.M) {
	proc.RunHelper()
	os.Exit(m.Run())
}

// run runs a shell line in which `say FIELDS` prints a result. The request overfills a pipe.
func run(t *testing.T, script string) (host.Job, host.Outcome) {
	const say = `say() {
		printf '{"schema_version":"loopx_turn_result_v0","turn_key":"%s",%s}\r\n' "$LOOPX_TURN_KEY" "$1"
	}; `
	config := host.Config{
		Host: events.Host{Command: []string{"sh", "-c", say + script}},
		Dir:  t.TempDir(),
		Env:  []string{"PATH=" + os.Getenv("PATH")},
		Getenv: func(name string) string {
			return map[string]string{"DEEPSEEK_API_KEY": hosttest.Key, "OTHER_KEY": "x"}[name]
		},
	}
	brief := hosttest.Brief()
	brief.Objective = strings.Repeat("long ", 30000)
	job := hosttest.Job(t, config, brief)
	return job, generic.Adapter{}.Run(t.Context(), job)
}

func TestTheHostGetsTheRequestAndItsVariables(t *testing.T) {
	job, outcome := run(t, `cat > request; echo 'log {line}'
		say '"result_kind":"validated_completion","usage":{"input_tokens":-5,"output_tokens":9},
			"pad":"'"$(printf %020000d 0)"'",
		"summary":"'"$LOOPX_GOAL_ID $LOOPX_TURN_ID $LOOPX_TODO_ID $LOOPX_AGENT_ID $LOOPX_ATTEMPT `+
		`$LOOPX_WORKSPACE $DEEPSEEK_API_KEY$OTHER_KEY"'"'`)
	summary := "greeting turn1 t1 worker 1 " + job.Dir + " [redacted]"
	got := outcome.Result
	if got == nil || got.Kind != events.ValidatedProgress || !got.TodoComplete || got.Summary != summary ||
		outcome.Usage.Tokens() != 9 {
		t.Fatalf("got %+v, %+v", outcome.Result, outcome.Failure)
	}
	if got, _ := os.ReadFile(filepath.Join(job.Dir, "request")); string(got) != string(job.Request.Raw) {
		t.Error("stdin was not the request")
	}
}

// None of these hosts reads its stdin.
func TestFailures(t *testing.T) {
	const failure = `say '"result_kind":"host_failure","host_failure":`
	for name, c := range map[string]struct {
		script string
		kind   events.FailureKind
		says   string
	}{
		"silence":      {"true", events.ContractRejected, "printed 0"},
		"two results":  {`say '"result_kind":"wait"'; say '"result_kind":"wait"'`, events.ContractRejected, "printed 2"},
		"another turn": {`LOOPX_TURN_KEY=x; say '"result_kind":"wait"'`, events.ContractRejected, "turn_key"},
		"no schema":    {`echo '{"result_kind":"wait"}'`, events.ContractRejected, "schema_version"},
		"unknown kind": {`say '"result_kind":"done"'`, events.ContractRejected, `"done"`},
		"a flood":      {"yes", events.ContractRejected, "4 MiB"},
		"a deaf flood": {"trap '' PIPE; yes; sleep 600", events.ContractRejected, "4 MiB"},
		"exit 3": {
			`say '"result_kind":"validated_progress"'; seq 9000 >&2; echo the cause >&2; exit 3`,
			events.HostCrashed, "the cause",
		},
		"a signal": {"kill -9 $$", events.HostCrashed, "killed"},
		"typed": {
			failure + `{"kind":"rate_limited","message":"slow down"}'; exit 1`,
			events.RateLimited, "slow down",
		},
		"not its to say": {failure + `{"kind":"lease_lost"}'`, events.ContractRejected, "lease_lost"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, outcome := run(t, c.script)
			got := outcome.Failure
			if outcome.Result != nil || got == nil || got.Kind != c.kind || !strings.Contains(got.Message, c.says) {
				t.Errorf("got %+v, %+v", outcome.Result, got)
			}
		})
	}
}

func TestTheExampleInTheDocs(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("the example needs jq")
	}
	page, err := os.ReadFile("../../../docs/turn-protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	_, script, _ := strings.Cut(string(page), "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	job, outcome := run(t, script)
	notes, _ := os.ReadFile(filepath.Join(job.Dir, "NOTES.md"))
	if outcome.Result == nil || !outcome.Result.TodoComplete ||
		!strings.Contains(string(notes), job.Request.Brief.Todo.Text) {
		t.Errorf("got %+v, %+v", outcome.Result, outcome.Failure)
	}
}

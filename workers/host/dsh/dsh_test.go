package dsh_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/dsh"
	"loopx/workers/host/hosttest"
	"loopx/workers/host/scripted"
	"loopx/workers/proc"
)

func TestMain(m *testing.M) {
	proc.RunHelper()
	os.Exit(m.Run())
}

var done = scripted.Result(events.Result{Kind: events.ValidatedProgress})

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configure(t testing.TB, script func(scripted.Call) scripted.Reply, env ...string) host.Config {
	return hosttest.Config(t, events.HostDsh, hosttest.Model(t, script).URL, env...)
}

func run(t testing.TB, config host.Config) host.Outcome {
	return dsh.Adapter{}.Run(t.Context(), hosttest.Job(t, config, hosttest.Brief()))
}

// want checks for a result kind or a failure kind.
func want[Kind ~string](t testing.TB, outcome host.Outcome, kind Kind) {
	t.Helper()
	var got Kind
	if outcome.Result != nil {
		got = Kind(outcome.Result.Kind)
	} else {
		got = Kind(outcome.Failure.Kind)
	}
	if got != kind {
		t.Fatalf("got %+v, %+v, want %s", outcome.Result, outcome.Failure, kind)
	}
}

func TestProviderFailures(t *testing.T) {
	t.Parallel()
	const noQuota = `{"error":{"message":"no more","code":"insufficient_quota"}}`
	const overflow = "This model's maximum context length is 1000000 tokens. However, you requested 1200000 tokens."
	for name, c := range map[string]struct {
		reply scripted.Reply
		env   string
		kind  events.FailureKind
	}{
		"401":             {reply: scripted.HTTPError(401, "bad key", 0), kind: events.AuthFailed},
		"403":             {reply: scripted.HTTPError(403, "no", 0), kind: events.AuthFailed},
		"no key":          {env: "DEEPSEEK_API_KEY=", kind: events.AuthFailed},
		"unusable key":    {env: "DEEPSEEK_API_KEY=密钥", kind: events.AuthFailed},
		"402 balance":     {reply: scripted.HTTPError(402, "Insufficient Balance", 0), kind: events.QuotaExhausted},
		"402":             {reply: scripted.HTTPError(402, "Payment Required", 0), kind: events.QuotaExhausted},
		"429 quota":       {reply: scripted.HTTPError(429, noQuota, 0), kind: events.QuotaExhausted},
		"429":             {reply: scripted.HTTPError(429, "slow down", time.Minute), kind: events.RateLimited},
		"404":             {reply: scripted.HTTPError(404, "no such path", 0), kind: events.UnknownFailure},
		"408":             {reply: scripted.HTTPError(408, "late", 0), kind: events.ExecutorTimeout},
		"500":             {reply: scripted.HTTPError(500, "oops", 0), kind: events.ProviderOverloaded},
		"503":             {reply: scripted.HTTPError(503, "busy", 0), kind: events.ProviderOverloaded},
		"400":             {reply: scripted.HTTPError(400, "bad model", 0), kind: events.ContractRejected},
		"400 context":     {reply: scripted.HTTPError(400, overflow, 0), kind: events.ContractRejected},
		"empty":           {reply: scripted.Empty(), kind: events.TransportLost},
		"dropped":         {reply: scripted.Drop(), kind: events.TransportLost},
		"cut short":       {reply: scripted.CutShort(), kind: events.TransportLost},
		"silent":          {reply: scripted.Hang(), env: "LOOPX_DSH_IDLE_SECONDS=0.2", kind: events.ExecutorTimeout},
		"malformed":       {reply: scripted.Malformed(), kind: events.ContractRejected},
		"filtered":        {reply: done.WithFinish("content_filter"), kind: events.UnknownFailure},
		"out of capacity": {reply: done.WithFinish("insufficient_system_resource"), kind: events.ProviderCapacity},
		"length":          {reply: done.WithFinish(scripted.Length), kind: events.OutputBudgetExhausted},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outcome := run(t, configure(t, scripted.Steps(c.reply), strings.Fields(c.env)...))
			want(t, outcome, c.kind)
			if (outcome.Failure.RetryAfter == 60) != (name == "429") {
				t.Errorf("got %+v", outcome.Failure)
			}
		})
	}
	t.Run("refused", func(t *testing.T) {
		t.Parallel()
		// A socket that is bound and does not listen keeps its port, and refuses.
		socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		must(t, err)
		defer syscall.Close(socket)
		must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
		address, err := syscall.Getsockname(socket)
		must(t, err)
		url := fmt.Sprint("http://127.0.0.1:", address.(*syscall.SockaddrInet4).Port)
		want(t, run(t, hosttest.Config(t, events.HostDsh, url)), events.TransportLost)
	})
}

func TestDshRetriesARequestByDefault(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	config := configure(t, func(scripted.Call) scripted.Reply {
		if calls.Add(1) == 1 {
			return scripted.HTTPError(429, "slow down", time.Second)
		}
		return done.WithUsage(events.Usage{})
	}, "LOOPX_DSH_RETRIES=")
	var retries []string
	config.Progress = func(step host.Step) {
		if step.Kind == host.StepRetry {
			retries = append(retries, step.Text)
		}
	}
	outcome := run(t, config)
	want(t, outcome, events.ValidatedProgress)
	if len(retries) != 1 || outcome.Usage != (events.Usage{Steps: 1, Unknown: true}) {
		t.Errorf("got the retries %q and %+v", retries, outcome.Usage)
	}
}

func TestCordisReplacesTheConfiguration(t *testing.T) {
	t.Parallel()
	config := configure(t, func(call scripted.Call) scripted.Reply {
		if call.Model != "my-model" {
			t.Errorf("the model is %q", call.Model)
		}
		return done
	}, "DSH_CORDIS_CONFIG=/nowhere.yml")
	config.Host.Dsh = events.Dsh{Cordis: "mine.yml", Model: "my-model", MaxTokens: 1000}
	ours, err := os.ReadFile("runtime/cordis.yml")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(config.Dir, "mine.yml"), ours, 0o600))
	want(t, run(t, config), events.ValidatedProgress)

	must(t, os.WriteFile(filepath.Join(config.Dir, "mine.yml"), []byte("- {id: x, name: no-such-plugin}"), 0o600))
	outcome := run(t, config)
	want(t, outcome, events.EnvironmentFault)
	if !strings.Contains(outcome.Failure.Message, "no-such-plugin") {
		t.Errorf("got %+v", outcome.Failure)
	}
}

func TestTheFullLauncher(t *testing.T) {
	t.Parallel()
	config := configure(t, scripted.Steps(scripted.Bash("touch made"), done))
	config.Host.Dsh.RuntimeBin = hosttest.FullDsh(t)
	outcome := run(t, config)
	want(t, outcome, events.ValidatedProgress)
	_, err := os.Stat(filepath.Join(config.Dir, "made"))
	if err != nil || outcome.Version != "dsh "+dsh.Version || outcome.Usage.Tokens() != 300 {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestCheckRefusesBadSettings(t *testing.T) {
	t.Parallel()
	for says, c := range map[string]struct {
		settings events.Dsh
		env      string
	}{
		"--dsh-cordis":           {settings: events.Dsh{Cordis: "absent.yml"}},
		"--dsh-reasoning-effort": {settings: events.Dsh{ReasoningEffort: "extreme"}},
		"LOOPX_DSH_RETRIES":      {env: "LOOPX_DSH_RETRIES=-1"},
		"LOOPX_DSH_IDLE_SECONDS": {env: "LOOPX_DSH_IDLE_SECONDS=NaN"},
	} {
		config := configure(t, scripted.Steps(done), strings.Fields(c.env)...)
		config.Host.Dsh = c.settings
		if err := (dsh.Adapter{}).Check(t.Context(), config); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want an error that names %s, got %v", says, err)
		}
	}
}

func TestDiagnose(t *testing.T) {
	t.Parallel()
	failing := func(config host.Config) (names []string) {
		for _, finding := range dsh.Diagnose(t.Context(), config) {
			if finding.OK == (finding.Fix != "") {
				t.Errorf("got %+v", finding)
			}
			if !finding.OK {
				names = append(names, finding.Name)
			}
		}
		return names
	}
	bare := host.Config{CacheDir: t.TempDir(), Env: []string{"PATH=" + t.TempDir()}}
	for wanted, config := range map[string]host.Config{
		"":                         configure(t, nil),
		"sandbox":                  configure(t, nil, "DSH_PERMISSION_MODE=danger-full-access"),
		"node runtime sandbox key": bare,
	} {
		if got := strings.Join(failing(config), " "); got != wanted {
			t.Errorf("%q failed, want %q", got, wanted)
		}
	}
	if installed, _ := os.ReadDir(bare.CacheDir); len(installed) > 0 {
		t.Errorf("it installed %v", installed)
	}
}

func BenchmarkCheck(b *testing.B) {
	config := configure(b, nil)
	for b.Loop() {
		must(b, dsh.Adapter{}.Check(b.Context(), config))
	}
}

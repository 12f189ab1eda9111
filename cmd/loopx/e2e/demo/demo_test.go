// Package demo_test runs `loopx demo` as a built program, outside the checkout, with real dsh and
// the user's own npm registry.
package demo_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/cmd/loopx/demo"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/workers/host/hosttest"
	"loopx/workers/host/scripted"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// newUser returns a machine that has dsh in its cache, the caller's npm settings, and on PATH a
// node and an npm that do not work.
func newUser(t *testing.T) *loopxtest.World {
	t.Parallel()
	w := loopxtest.New(t)
	stale := t.TempDir()
	for _, program := range []string{"node", "npm"} {
		hosttest.Script(t, filepath.Join(stale, program), "echo 'too old' >&2; exit 1")
	}
	home, _ := os.UserHomeDir()
	w.Env = append(w.Env, "PATH="+stale+":"+os.Getenv("PATH"), "XDG_CACHE_HOME="+filepath.Dir(hosttest.CacheDir(t)),
		"npm_config_userconfig="+filepath.Join(home, ".npmrc"))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(strings.ToLower(variable), "=")
		if strings.HasPrefix(name, "npm_config_") || strings.HasSuffix(name, "_proxy") || name == "node_extra_ca_certs" {
			w.Env = append(w.Env, variable)
		}
	}
	return w
}

func mustHold(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestTheStoryHappens(t *testing.T) {
	w := newUser(t)
	const realKey = "sk-the-users-own-key-0123456789"
	provider := hosttest.Model(t, scripted.Steps(scripted.Say("This model must not be called.")))
	otherBus := httptest.NewServer(http.NotFoundHandler())
	otherBus.Close()
	result := w.With("DEEPSEEK_API_KEY="+realKey, "DEEPSEEK_BASE_URL="+provider.URL, "LOOPX_SERVER=nats://"+otherBus.Listener.Addr().String()).
		Run("demo")
	if result.Code != 0 || provider.Calls() != 0 {
		t.Fatalf("exit %d after %d calls to the provider:\n%s%s", result.Code, provider.Calls(), result.Stdout, result.Stderr)
	}
	mustHold(
		t,
		result.Stdout,
		"The model is scripted",
		"(2 of 3 tests passed)",
		"Skipping the failing test",
		"done, tested and reviewed",
		"3 of 3 tests pass",
		"2/2 todos · 3/50 slots",
		"superseded by plan-1",
		"$ loopx replan",
		"unset LOOPX_SERVER",
	)
	if strings.ContainsAny(result.Stdout+result.Stderr, "\x1b\r") {
		t.Error("a pipe was sent terminal codes")
	}

	var outcomes []events.Outcome
	for _, ended := range loopxtest.Payloads[*events.TurnEnded](w, "demo") {
		outcomes = append(outcomes, ended.Outcome)
	}
	if want := []events.Outcome{
		events.Refused,
		events.Violated,
		events.Accepted,
		events.Accepted,
		events.Accepted,
	}; !slices.Equal(
		outcomes,
		want,
	) {
		t.Errorf("the turns ended as %v, want %v", outcomes, want)
	}

	// The last decision's figures are those of what is really installed.
	modules := filepath.Join(w.Home, "demos", "demo", "node_modules")
	packages, _ := filepath.Glob(filepath.Join(modules, "*", "package.json"))
	du, err := exec.Command("du", "-sk", modules).Output()
	if err != nil {
		t.Fatal(err)
	}
	var measured, installed, count int
	evidence := loopxtest.Payloads[*events.DecisionRecorded](w, "demo")[1].Evidence[0]
	_, _ = fmt.Sscan(string(du), &installed)
	_, _ = fmt.Sscanf(evidence, "roarr@7.21.7: %d packages, %d KB", &count, &measured)
	if count != len(packages) || measured < installed*9/10 || measured > installed*11/10 {
		t.Errorf("the evidence is %q, but %d packages take %d KB", evidence, len(packages), installed)
	}

	_, invitation, _ := strings.Cut(result.Stdout, "for you to explore")
	for line := range strings.Lines(invitation) {
		command, _, _ := strings.Cut(line, "#")
		if words := strings.Fields(command); len(words) > 2 && words[0] == "loopx" && w.Must(words[1:]...) == "" {
			t.Errorf("%s printed nothing", command)
		}
	}
}

func TestLiveUsesTheUsersProviderAndAFreshGoal(t *testing.T) {
	w := newUser(t)
	w.Goal("demo")
	provider := hosttest.Model(t, func(call scripted.Call) scripted.Reply {
		if call.Key != hosttest.Key {
			return scripted.HTTPError(401, "wrong key", 0)
		}
		return demo.Script(call)
	})
	result := w.With("DEEPSEEK_API_KEY="+hosttest.Key, "DEEPSEEK_BASE_URL="+provider.URL).
		Run("demo", "--live", "--format", "json")
	outcome := loopxtest.Decode[demo.Outcome](w, result)
	if result.Code != 0 || provider.Calls() == 0 || outcome.Model != "live" || outcome.GoalID != "demo-2" ||
		outcome.TodosDone != 2 {
		t.Fatalf("exit %d after %d calls:\n%s%s", result.Code, provider.Calls(), result.Stderr, result.Stdout)
	}
	if last := outcome.Tests[len(outcome.Tests)-1]; last.Passed != 3 || last.Total != 3 {
		t.Errorf("the last run passed %s", last)
	}
	mustHold(t, result.Stderr, "The model is live")
}

func TestItSaysWhatIsMissing(t *testing.T) {
	w := newUser(t)
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	for want, result := range map[string]loopxtest.Result{
		"--live needs a key":   w.Run("demo", "--live"),
		"the demo needs git":   w.With("PATH=" + t.TempDir()).Run("demo"),
		"cannot get them from": w.With("npm_config_registry=" + registry.URL).Run("demo"),
	} {
		if mustHold(t, result.Stderr, want); result.Code != 1 {
			t.Errorf("%s: exit %d", want, result.Code)
		}
	}
	mustHold(t, w.Must("goal", "list"), "No goals")
}

func TestAFailedInstallEndsTheStory(t *testing.T) {
	w := newUser(t)
	// This registry names the package that the demo asks about first, and has nothing to install.
	registry := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/roarr" {
			http.NotFound(out, request)
			return
		}
		fmt.Fprint(
			out,
			`{"name":"roarr","dist-tags":{"latest":"7.21.7"},"versions":{"7.21.7":{"name":"roarr","version":"7.21.7"}}}`,
		)
	}))
	defer registry.Close()
	result := w.With("npm_config_registry=" + registry.URL).Run("demo")
	if mustHold(
		t,
		result.Stderr,
		"the demo did not go as told",
		"npm error 404",
	); result.Code != 1 ||
		strings.Contains(result.Stdout, "✓") {
		t.Errorf("exit %d:\n%s", result.Code, result.Stdout)
	}
}

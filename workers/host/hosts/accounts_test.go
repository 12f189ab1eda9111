package hosts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"loopx/events"
	"loopx/workers/host/scripted"
)

// unset takes variables out of the unfiltered environment.
func (tn *turn) unset(names ...string) {
	getenv := tn.Getenv
	tn.Getenv = func(name string) string {
		if slices.Contains(names, name) {
			return ""
		}
		return getenv(name)
	}
}

func TestCodexUsesItsOwnLogin(t *testing.T) {
	onHosts(t, []events.HostKind{events.HostCodex}, func(tn *turn) {
		tn.appendSettings(fmt.Sprintf("model_provider = 'mine'\n[model_providers.mine]\n"+
			"name = 'mine'\nbase_url = %q\nrequires_openai_auth = true\n", tn.model.URL))
		login := filepath.Join(tn.Variable("CODEX_HOME"), "auth.json")
		tn.must(os.WriteFile(login, []byte(`{"OPENAI_API_KEY":"from-the-login"}`), 0o600))
		tn.wantResult(tn.runScript(tn.Context(), func(call scripted.Call) scripted.Reply {
			if call.Key != "from-the-login" {
				tn.Errorf("Codex used the key %q", call.Key)
			}
			return done
		}), events.ValidatedProgress)

		tn.must(os.Remove(login))
		tn.unset("OPENAI_API_KEY")
		tn.wantFailure(tn.run(done), events.AuthFailed)
	})
}

func TestCodexTellsAFullWindowFromAnEmptyBalance(t *testing.T) {
	onHosts(t, []events.HostKind{events.HostCodex}, func(tn *turn) {
		inAnHour := time.Now().Add(time.Hour).Unix()
		window := fmt.Sprintf(`{"error":{"type":"usage_limit_reached","plan_type":"plus","resets_at":%d}}`, inAnHour)
		tn.wantFailure(tn.run(scripted.HTTPError(429, window, 0)), events.RateLimited)
		balance := `{"error":{"type":"insufficient_quota","code":"insufficient_quota",` +
			`"message":"You exceeded your current quota"}}`
		tn.wantFailure(tn.run(scripted.HTTPError(429, balance, 0)), events.QuotaExhausted)
	})
}

// A plan's window exists only with a real account, so this uses the documented form of the output.
func TestClaudeWaitsForItsWindow(t *testing.T) {
	onHosts(t, []events.HostKind{events.HostClaude}, func(tn *turn) {
		tn.Host.Command = []string{"sh", "-c", `printf '%s\n' "$0"`, fmt.Sprintf(`{"type":"system","subtype":"init"}
			{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%d}}
			{"type":"result","subtype":"success","is_error":true,"api_error_status":429}`, time.Now().Add(time.Hour).Unix())}
		outcome := tn.run(done)
		tn.wantFailure(outcome, events.RateLimited)
		if wait := outcome.Failure.RetryAfter; wait < 3000 || wait > 3600 {
			tn.Errorf("got %s", show(outcome))
		}
	})
}

func TestASandboxThatCannotStartIsTheEnvironmentsFault(t *testing.T) {
	onHosts(t, []events.HostKind{events.HostCodex, events.HostClaude}, func(tn *turn) {
		outcome := tn.run(scripted.Bash("echo 'bwrap: No permissions to create new namespace' >&2; exit 1"), done)
		tn.wantFailure(outcome, events.EnvironmentFault)
	})
}

func TestTheAgentsOwnDotFilesStay(t *testing.T) {
	onHosts(t, []events.HostKind{events.HostCodex, events.HostClaude}, func(tn *turn) {
		tn.must(os.Mkdir(filepath.Join(tn.Dir, ".mine"), 0o700))
		tn.lastToolResult("mkdir -p .github/empty && touch .nojekyll .github/.keep")
		tn.wantFiles(".github", ".mine", ".nojekyll")
	})
}

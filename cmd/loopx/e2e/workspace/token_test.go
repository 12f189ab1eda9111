package workspace_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"loopx/cmd/loopx/loopxtest"
	"loopx/workers/proc"
)

func TestForgeTokenReachesNoAgentCheckOrEvent(t *testing.T) {
	t.Parallel()
	if proc.SystemGuard() == proc.NoGuard {
		t.Skip("this system confines nothing")
	}
	// No pattern knows these, and each place has its own.
	const stem = "5d2f4860a1b2c3d4e5f60718293a4b5c9c1e7b"
	var tokens []string
	token := func() string {
		tokens = append(tokens, fmt.Sprintf("%s%02d", stem, len(tokens)))
		return tokens[len(tokens)-1]
	}
	header := func() string {
		return "AUTHORIZATION: basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token()))
	}
	w := loopxtest.New(t)
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN"} {
		w = w.With(name + "=" + token())
	}
	w = w.With("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraheader", "GIT_CONFIG_VALUE_0="+header())
	w.Git("remote", "add", "origin", "https://me:"+token()+"@forge.example/acme/shop.git")
	w.Git("config", "http.https://forge.example/.extraheader", header())
	w.Write(w.Dir+"/home/.config/gh/hosts.yml", "github.com:\n  oauth_token: "+token()+"\n")
	w.Write(w.Dir+"/home/.config/tea/config.yml", "logins:\n- token: "+token()+"\n")
	w.Write(w.Dir+"/home/.git-credentials", "https://me:"+token()+"@forge.example\n")

	// What the commands see is kept where loopx does not redact it. They also print every token, as if they had one.
	w.Write(w.Dir+"/tokens", "seen "+strings.Join(tokens, " ")+"\n")
	look := func(name string) string {
		return `{ env; git config -l; cat .git/config $WORLD/project/.git/config ~/.config/*/*.yml ~/.git-credentials; } ` +
			`> $WORLD/seen/` + name + ` 2>&1; cat $WORLD/tokens >&2`
	}
	w.Write(w.Dir+"/seen/.keep", "")
	host := w.Host(look("agent") + "\necho work > new.txt\n" + `result validated_progress "\"summary\":\"$(cat $WORLD/tokens)\""`)
	w.Goal("g", append(host, "--validate", look("check")+"; false", "--env", "*", "--env", "*_TOKEN", "--allow", w.Dir+"/seen")...)
	result := w.Run("turn", "run-once", "--goal-id", "g", "--execute")

	log := w.Must("events", "--goal-id", "g", "--format", "json")
	if !strings.Contains(log, "redacted") {
		t.Errorf("the turn printed no token: %+v\n%s", result, log)
	}
	texts := map[string]string{"the log": log, "the output": fmt.Sprint(result)}
	for _, name := range []string{"agent", "check"} {
		texts[name] = w.Read(w.Dir + "/seen/" + name)
		if !strings.Contains(texts[name], "remote.origin.url=https://forge.example/") {
			t.Errorf("the %s did not look:\n%s", name, texts[name])
		}
	}
	for name, text := range texts {
		if strings.Contains(text, stem) || strings.Contains(text, "eC1hY2Nlc3Mt") {
			t.Errorf("%s has a token:\n%s", name, text)
		}
	}
	if pasted := w.Run("todo", "add", "--goal-id", "g", "--text", "Use "+tokens[4]); !strings.Contains(fmt.Sprint(pasted), "GITEA_TOKEN in the log") {
		t.Errorf("a pasted token was taken: %+v", pasted)
	}
}

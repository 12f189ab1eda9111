package forge_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"loopx/cmd/loopx/forge"
)

const token = "0a1b2c3d4e5f60718293"

// oddForge passes for a Gitea under /git, and leaves all else to handle.
func oddForge(t *testing.T, handle http.HandlerFunc) (forge.Forge, string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/git/api/v1/version" {
			handle(w, r)
			return
		}
		equal(t, r.Header.Get("Authorization"), "")
		http.Error(w, `{"message":"Only signed in user is allowed to call APIs."}`, http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	env := map[string]string{"GITEA_TOKEN": token, "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "c"}
	remote := server.URL + "/git/acme/shop.git"
	return must[forge.Forge](t)(forge.ForRemote(t.Context(), remote, func(name string) string { return env[name] })), remote
}

func TestTokenFollowsNoRedirectOutOfItsSite(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another site got %s with %q", r.URL, r.Header.Get("Authorization"))
	}))
	defer other.Close()
	for _, target := range []string{other.URL + "/git/acme/shop.git/info/refs?service=git-upload-pack", "/beside/" + token} {
		client, remote := oddForge(t, func(w http.ResponseWriter, r *http.Request) {
			equal(t, strings.HasPrefix(r.URL.Path, "/git/"), true)
			http.Redirect(w, r, target, http.StatusFound)
		})
		_, err := client.Me(t.Context())
		fails(t, err, "redirects out of its site")
		equal(t, strings.Contains(fmt.Sprint(err), token), false)

		git := exec.Command("sh", "-c", `git config a.b; git ls-remote "$0"`, remote)
		git.Dir = t.TempDir()
		git.Env = append(client.GitEnv(), "PATH="+os.Getenv("PATH"))
		out, _ := git.CombinedOutput()
		if !strings.HasPrefix(string(out), "c\n") || !strings.Contains(string(out), "302") {
			t.Errorf("git said %s", out)
		}
	}
}

func TestMovedRepository(t *testing.T) {
	t.Parallel()
	client, _ := oddForge(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "shop") {
			http.Redirect(w, r, strings.Replace(r.URL.Path, "shop", "store", 1), http.StatusMovedPermanently)
			return
		}
		equal(t, r.Header.Get("Authorization"), "Bearer "+token)
		fmt.Fprint(w, `{"default_branch":"trunk"}`)
	})
	equal(t, must[string](t)(client.DefaultBranch(t.Context())), "trunk")
	fails(t, client.Reply(t.Context(), 1, nil, "lost"), "use its new address")
}

func TestBadAnswers(t *testing.T) {
	t.Parallel()
	for want, handle := range map[string]http.HandlerFunc{
		"over 32 MiB": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", 33<<20)) },
		"422 no Bearer <redacted>": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, `{"message":"no `+r.Header.Get("Authorization")+`"}`, http.StatusUnprocessableEntity)
		},
		"try again in 24h": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "86400")
			w.WriteHeader(http.StatusTooManyRequests)
		},
		"items long":        func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "["+strings.Repeat("null,", 999)+"{}]") },
		"invalid character": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
	} {
		client, _ := oddForge(t, handle)
		_, err := client.FindPull(t.Context(), "work")
		fails(t, err, want)
	}
}

func TestBrokenAnswerIsAskedForAgain(t *testing.T) {
	t.Parallel()
	var broke atomic.Bool
	client, _ := oddForge(t, func(w http.ResponseWriter, _ *http.Request) {
		if !broke.Swap(true) {
			w.Header().Set("Content-Length", "100")
		}
		fmt.Fprint(w, `{"login":"me"}`)
	})
	equal(t, must[string](t)(client.Me(t.Context())), "me")
}

func TestSiteThatIsNoForge(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, r.Header.Get("Authorization"), "")
		http.NotFound(w, r)
	}))
	defer server.Close()
	_, err := forge.ForRemote(t.Context(), strings.Replace(server.URL, "//", "//me:"+token+"@", 1)+"/acme/shop", nothing)
	fails(t, err, "neither GitHub nor Gitea")
}

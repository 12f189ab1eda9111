package privacy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestForgeTokensAreKnownSecrets(t *testing.T) {
	t.Parallel()
	const token = "9c1e7b3a5d2f4860a1b2c3d4e5f60718293a4b5c"
	const header = "eC1hY2Nlc3MtdG9rZW46OWMxZTdiM2E1ZDJmNDg2MGExYjJjM2Q0ZTVmNjA3MTgyOTNhNGI1Yw=="
	for _, c := range []struct {
		file, content string
		known         bool
	}{
		{".config/gh/hosts.yml", "github.com:\n    oauth_token: " + token + "\n", true},
		{".config/tea/config.yml", "logins:\n    - name: work\n      token: " + token + "\n", true},
		{".git-credentials", "https://me:" + token + "@forge.example\n", true},
		{".gitconfig", "[url \"https://" + token + "@forge.example/\"]\n\tinsteadOf = https://forge.example/\n", true},
		{"app/.git/config", "[remote \"origin\"]\n\turl = https://me:" + token + "@forge.example/a/b\n", true},
		{"app/.git/config", "[http]\n\textraheader = AUTHORIZATION: basic " + header + "\n", true},
		{"app/.git/config", "[http]\n\textraHeader = \"Authorization: token " + token + "\"\n", true},
		{"app/.git/config", "[user]\n\tsigningkey = " + token + "\n[include]\n\tpath = config\n" +
			"[remote \"origin\"]\n\turl = ssh://git@forge.example:22/a/b\n[branch \"fix-token\"]\n\tmerge = refs/heads/fix-token\n", false},
	} {
		home := t.TempDir()
		path := filepath.Join(home, c.file)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		secrets := Secrets([]string{"HOME=" + home}, filepath.Join(home, "app"))
		known := slices.ContainsFunc(secrets, func(s Secret) bool { return s.Value == token })
		if known != c.known || !c.known && len(secrets) > 0 {
			t.Errorf("%s with %q: got %v", c.file, c.content, secrets)
		}
	}
}

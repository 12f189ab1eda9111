package bus

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"
)

func TestACredentialsFileWithoutAnEndIsRefused(t *testing.T) {
	t.Parallel()
	if _, _, err := loadCredentials("/dev/zero"); err == nil || !strings.Contains(err.Error(), "over 1 MiB") {
		t.Errorf("got %v", err)
	}
}

// A file gives a known role, or an error that does not show its seed.
func FuzzCredentials(f *testing.F) {
	key, _ := nkeys.FromRawSeed(nkeys.PrefixByteUser, make([]byte, 32))
	seed, _ := key.Seed()
	f.Add(roleLabel+" worker\n", "\n-----BEGIN CERTIFICATE-----\n")
	f.Add(roleLabel+" nobody\r\n", "\r\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		path := filepath.Join(t.TempDir(), "creds")
		if err := os.WriteFile(path, []byte(before+string(seed)+after), 0o600); err != nil {
			t.Fatal(err)
		}
		role, _, err := loadCredentials(path)
		if err == nil && !slices.Contains(Roles, role) || err != nil && strings.Contains(err.Error(), string(seed)) {
			t.Fatalf("got %q, %v", role, err)
		}
	})
}

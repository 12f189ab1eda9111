// Package runnerstest installs pinned test runners for the tests that need real ones.
package runnerstest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

const install = `
python3 -m venv python
python/bin/pip install --quiet pytest==9.2.0 pytest-xdist==3.9.0 &
npm install --silent --no-audit --no-fund --ignore-scripts --prefix . jest@30.5.2 mocha@12.0.3 vitest@4.1.12
wait $!
touch done`

// Folders returns the start of a PATH that has Python with pytest, Jest, Mocha and Vitest. They are installed once.
func Folders(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	digest := sha256.Sum256([]byte(install))
	dir := filepath.Join(cache, "loopx", fmt.Sprintf("test-scripts-%x", digest[:4]))
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		t.Fatal(err)
	}
	lock := flock.New(dir + ".lock") // test packages run side by side
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	script := `[ ! -f "$0/done" ] || exit 0; rm -rf "$0"; mkdir -p "$0"; cd "$0"` + install
	if out, err := exec.Command("sh", "-ec", script, dir).CombinedOutput(); err != nil {
		t.Fatalf("install the test runners: %v\n%s", err, out)
	}
	return dir + "/python/bin:" + dir + "/node_modules/.bin"
}

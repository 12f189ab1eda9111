package suite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUsual(t *testing.T) {
	const manifest = `package.json={"scripts":{"test":"jest"}}`
	for files, want := range map[string]string{
		"README":                     "",
		"go.mod":                     "go test ./...",
		"Cargo.toml":                 "cargo test",
		"pom.xml mvnw":               "./mvnw test",
		"build.gradle.kts":           "gradle test",
		manifest:                     "npm test",
		manifest + " pnpm-lock.yaml": "pnpm test",
		"package.json={}":            "",
		"test_a.py uv.lock":          "uv run pytest",
		"pytest.ini poetry.lock":     "poetry run pytest",
		"Makefile=test:":             "make test",
		"Makefile=test:=1":           "",
	} {
		dir := t.TempDir()
		for file := range strings.FieldsSeq(files) {
			name, content, _ := strings.Cut(file, "=")
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := Usual(dir); got != want {
			t.Errorf("%s: got %q, want %q", files, got, want)
		}
	}
}

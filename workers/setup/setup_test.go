package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type files map[string]string

func write(t *testing.T, dir string, content files) {
	t.Helper()
	for name, text := range content {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIsInput(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]bool{
		"web/package.json": true, "uv.lock": true, "requirements/dev.txt": true, "dev-requirements.txt": true,
		"patches/a.patch": true, "notes.txt": false, "go.mod": false, "requirements.md": false,
	} {
		if IsInput(file) != want {
			t.Errorf("%s: want %v", file, want)
		}
	}
}

func TestInfer(t *testing.T) {
	t.Parallel()
	const pip = "bin/python -m pip install --no-input --require-virtualenv"
	const venv = " .venv/pyvenv.cfg .venv/lib/python3/site-packages/pip/x"
	for names, want := range map[string]string{
		"go.mod requirements.txt pyproject.toml":                 "",
		"package.json bun.lock":                                  "",
		"package.json .yarnrc.yml":                               "",
		"Pipfile.lock requirements.txt" + venv:                   "",
		"lib/package.json":                                       "",
		"examples/a/package.json examples/a/yarn.lock":           "",
		"package.json yarn.lock package-lock.json":               yarnInstall + " --frozen-lockfile",
		"pnpm-workspace.yaml a/package.json a/node_modules/x":    pnpmInstall + " --no-lockfile",
		"package.json pyproject.toml uv.lock a/requirements.txt": npmInstall + " && " + uvInstall,
		"requirements.txt requirements-dev.txt requirements-gpu.txt" + venv: ".venv/" + pip +
			" -r requirements.txt -r requirements-dev.txt",
		"api/requirements.txt it's/package.json it's/package-lock.json" + venv: "(cd ./api && ../.venv/" + pip +
			` -r requirements.txt) && (cd './it'\''s' && ` + npmInstall + ")",
	} {
		dir := t.TempDir()
		for name := range strings.FieldsSeq(names) {
			write(t, dir, files{name: `{"dependencies":{"a":"1"}}`})
		}
		if got := Infer(dir); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", names, got, want)
		}
	}
}

func TestEnviron(t *testing.T) {
	t.Parallel()
	got := Environ([]string{"PATH=/p/.venv/bin::/p2/bin:/x/p:/p/copy/bin", "VIRTUAL_ENV=/p/.venv", "A=/p"}, "/p", "/p/copy")
	want := []string{
		"PATH=/p/copy/.venv/bin::/p2/bin:/x/p:/p/copy/bin", "VIRTUAL_ENV=/p/copy/.venv", "A=/p",
		"POETRY_VIRTUALENVS_IN_PROJECT=true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRelocateReachesAboveTheProjectAndStaysInTheCopy(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	outside := t.TempDir()
	write(t, top, files{"env/pyvenv.cfg": "/p/env /p2", "app/a.py": "/p"})
	write(t, outside, files{"tool": "/p"})
	if err := os.Symlink(outside, filepath.Join(top, "env/bin")); err != nil {
		t.Fatal(err)
	}
	if err := Relocate(filepath.Join(top, "app"), "/p", top); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{"env/pyvenv.cfg": top + "/env /p2", "env/bin/tool": "/p", "app/a.py": "/p"} {
		if got, _ := os.ReadFile(filepath.Join(top, file)); string(got) != want {
			t.Errorf("%s: got %q", file, got)
		}
	}
}

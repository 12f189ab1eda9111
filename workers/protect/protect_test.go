package protect

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"loopx/events"
)

func validatedBy(line string) events.Settings {
	validator := events.Validator{Command: events.Command{Shell: line}}
	return events.Settings{Runner: events.Runner{Project: "/p", Validator: validator}}
}

const pytestFiles = "**/.pytest.ini **/.pytest.toml **/conftest.py **/pyproject.toml#tool.pytest " +
	"**/pytest.ini **/pytest.toml **/setup.cfg#tool:pytest **/tox.ini#pytest"

func TestWhatACommandProtects(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"./check.sh data.txt":                     "check.sh",
		"/p/bin/check; /usr/bin/true; /p2/x ../y": "bin/check",
		"bash -euo pipefail ci/run.sh":            "ci/run.sh",
		"python3.12 -u -W error 检查.py out.txt":    "检查.py",
		"node -r ./hook.js -r dotenv check.mjs":   "check.mjs hook.js",
		"ruby -Ilib a.rb && perl -w b.pl":         "a.rb b.pl",
		"deno run --allow-read check.ts":          "check.ts deno.json#tasks",
		". ./env.sh; source lib.sh; sh < in.sh":   "env.sh in.sh lib.sh",
		"go run -tags x a.go b.go arg c.go":       "a.go b.go",
		"python -m tools.check":                   "tools/check.py tools/check/__main__.py",
		"uv run --with x check.py":                "check.py",

		`A=1 env -u B C="$D" timeout -k 1 60 nice -n 5 sh x.sh`: "x.sh",
		`sh -c 'cd sub && bash -lc "./a.sh \"b\""'`:             "sub/a.sh",
		"(cd a && ./x) && cd b | ./y; cd c; sh ../z":            "a/x y z",
		`if ./a; then test "$(./b)" = 1; fi`:                    "a b",
		`"$PWD/a" && sh $(pwd)/b && cd "$X" && ./c && /p/d`:     "a b d",

		"go test ./... && go run . && grep -q a b.txt":   "",
		"node --test a.test.js; node -e 'x' a; sh -n b":  "",
		"python -c 'import a' b; python - c; sh ~/d $E":  "",
		"go build -o app . && ./app; echo >t.sh; . t.sh": "",
		"sh 'unclosed": "",

		"make -j4 test":                   "GNUmakefile Makefile makefile",
		"make test -Csub":                 "sub/GNUmakefile sub/Makefile sub/makefile",
		"make -f ci.mk --directory=sub":   "sub/ci.mk",
		"npm test -- --prefix x":          ".npmrc package.json#scripts:test",
		"npm --prefix web run check":      "web/.npmrc web/package.json#scripts:check",
		"pnpm -r test":                    "**/package.json#scripts:test .npmrc",
		"just check":                      ".justfile Justfile justfile",
		"poetry run pytest -c ci.ini a/b": pytestFiles + " ci.ini",
		"python -m pytest tests/":         pytestFiles + " pytest.py pytest/__main__.py",
	} {
		if got := strings.Join(Paths(validatedBy(line), nil), " "); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", line, got, want)
		}
	}
}

func TestEverySettingCounts(t *testing.T) {
	t.Parallel()
	s := validatedBy("")
	s.Runner.Validator.Command.Argv = []string{"sh", "validate"}
	s.Runner.Host = events.Host{
		Command: []string{"python", "/p/host"},
		Dsh:     events.Dsh{Cordis: "/p/cordis", RuntimeBin: "/p/dsh"},
	}
	s.GoalFile = "/p/goal"
	s.DoneWhen = "./done"
	s.Setup = "./setup && node_modules/.bin/x"
	s.Isolated = true
	s.Protect = []string{"./tests/", "/p/*.lock", "/elsewhere", "goal"}
	want := "*.lock accept cordis done dsh goal host setup tests/** validate"
	if got := strings.Join(Paths(s, []string{"./accept"}), " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestUnprotect(t *testing.T) {
	t.Parallel()
	s := validatedBy("npm test; pytest; ./ci/a; ./tools/b.sh; ./kept")
	s.Protect = []string{"docs/**"}
	s.Unprotect = []string{"package.json", "./.npmrc", "conftest.py", "**/*.{ini,toml,cfg}", "ci", "tools/*.sh", "docs/**"}
	if got := Paths(s, nil); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("got %q", got)
	}
}

func TestLiteralPathsMatchOnlyThemselves(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"my tests/[id].sh", "a*{b,c}?", "x.json#y"} {
		glob, section := Split(Paths(validatedBy("sh '"+file+"'"), nil)[0])
		if section != "" || !doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob, "abx") {
			t.Errorf("%q gave %q and %q", file, glob, section)
		}
	}
}

func TestSection(t *testing.T) {
	t.Parallel()
	for entry, c := range map[string]struct{ base, same, changed, without string }{
		"package.json#scripts": {
			`{"scripts":{"a":"1","test":"jest"}}`,
			"\ufeff{\r\n\"dependencies\":{\"x\":\"1\"},\"scripts\": {\"test\":\"jest\",\"a\":\"1\"}}",
			`{"scripts":{"a":"1","test":"true"},"Scripts":{"a":"1","test":"jest"}}`, `{"name":"a"}`,
		},
		"pyproject.toml#tool.pytest": {
			"[tool.pytest.ini_options]\naddopts = '-q'",
			"[project]\r\nname='a'\r\n[tool]\r\npytest.ini_options = {addopts = \"-q\"} # note",
			"[tool.pytest.ini_options]\naddopts = '-k easy'", "[tool.ruff]\na=1",
		},
		"setup.cfg#tool:pytest": {
			"[tool:pytest]\naddopts =\n  [a]\n  -q\n",
			"[flake8]\r\na=1\r\n[tool:pytest] ; note\r\n# note\r\naddopts =\r\n  [a]\r\n  -q \r\n\r\n[other]\r\nb=2",
			"[tool:pytest]\naddopts =\n  [a]\n  -k easy\n", "[flake8]\na=1",
		},
	} {
		file, section := Split(entry)
		read := func(content string) string {
			text, err := Section(file, section, []byte(content))
			if err != nil {
				t.Error(err)
			}
			return text
		}
		base := read(c.base)
		if base == "" || read(c.same) != base || read(c.changed) == base || read(c.without)+read("") != "" {
			t.Errorf("%s: got %q, %q, %q and %q", entry, base, read(c.same), read(c.changed), read(c.without))
		}
	}
	_, err := Section("package.json", "scripts", []byte("{"))
	if err == nil || !strings.Contains(err.Error(), "package.json") {
		t.Errorf("a broken file gave %v", err)
	}
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"go test ./...":                  "go",
		"make && ./app":                  "make",
		"set -e; A=1 pytest -q | tee x":  "pytest tee",
		"timeout 5 env A=1 ./check":      "timeout env ./check",
		"bash -c 'exec cargo test'":      "bash cargo",
		"env PATH=bin check":             "env",
		"echo a; (lint >log)":            "lint",
		"cd sub && make":                 "",
		"PATH=bin check":                 "",
		"export PATH=bin; check":         "",
		". venv/bin/activate && pytest":  "",
		"$CC a.c":                        "",
		"~/bin/check":                    "",
		"new || old":                     "",
		"f() { true; }; f":               "",
		"test -f a":                      "",
		"echo true >made; ./made; true;": "",
	} {
		if got := strings.Join(Programs(events.Command{Shell: line}), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	if got := Programs(events.Command{Argv: []string{"test", "-f", "a"}}); !slices.Equal(got, []string{"test"}) {
		t.Errorf("an argv has no builtins, but got %q", got)
	}
}

func TestCheckShell(t *testing.T) {
	t.Parallel()
	if err := CheckShell("a && b | c"); err != nil {
		t.Error(err)
	}
	if err := CheckShell("echo 'a"); err == nil || !strings.Contains(err.Error(), "closing quote") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkPaths(b *testing.B) {
	s := validatedBy("go vet ./... && make test")
	for b.Loop() {
		Paths(s, []string{"sh checks/a.sh"})
	}
}

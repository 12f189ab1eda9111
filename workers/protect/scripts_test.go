package protect

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestOnlyScriptsThatRunAreProtected(t *testing.T) {
	t.Parallel()
	manifests := map[string][]byte{
		"package.json": []byte(`{"scripts":{"//":["a note"],"test":"cross-env A=1 npm run -s unit","pretest":"yarn gen",
			"unit":"npm test","all":"npm run test --workspaces","sub":"cd web && pnpm e2e","many":"run-s 'lint:*' gen",
			"both":"concurrently npm:gen 'pnpm build'","any":"npm run $X"}}`),
		"web/package.json": []byte(`{"scripts":{"test":"node --run unit","e2e":"npm --prefix .. run gen"}}`),
	}
	candidates := strings.Fields("test posttest unit gen pregen build lint:js postinstall web/test web/unit web/e2e")
	for line, want := range map[string]string{
		"npm test":                            "test posttest unit gen pregen",
		"cd docs && npm t":                    "test posttest unit gen pregen",
		"npm run sub":                         "gen pregen web/e2e",
		"npm run all":                         "test posttest unit gen pregen web/test web/unit",
		"yarn many":                           "gen pregen lint:js",
		"yarn both":                           "gen pregen build",
		"yarn workspace web run e2e":          "gen pregen web/e2e",
		"yarn workspaces foreach -A run unit": "test posttest unit gen pregen web/unit",
		"pnpm --filter web build":             "build",
		"npm ci && npm exec jest":             "postinstall",
		"npm --prefix web test":               "web/test web/unit",
	} {
		entries := Follow(Paths(validatedBy(line), nil), manifests)
		got := slices.DeleteFunc(slices.Clone(candidates), func(script string) bool { return !guards(t, entries, script) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s\ngot  %s\nwant %s", line, got, want)
		}
	}
	if guards(t, Follow(Paths(validatedBy("npm run all"), nil), manifests), "new/test") {
		t.Error("a new workspace package may not bring a test script")
	}
	for _, entries := range [][]string{{"package.json#scripts"}, Paths(validatedBy("npm run any"), nil)} {
		if !guards(t, Follow(entries, manifests), "build") {
			t.Errorf("%q must protect every script", entries)
		}
	}
}

// guards reports whether setting a script, named as folder/script, changes a protected section.
func guards(t *testing.T, entries []string, script string) bool {
	i := strings.IndexByte(script, '/') + 1
	file := script[:i] + Manifest
	return slices.ContainsFunc(entries, func(entry string) bool {
		glob, section := Split(entry)
		if !doublestar.MatchUnvalidated(glob, file) {
			return false
		}
		text, err := Section(file, section, []byte(`{"dependencies":{"a":"1"},"scripts":{"`+script[i:]+`":"true"}}`))
		if err != nil {
			t.Fatal(err)
		}
		return text != ""
	})
}

func TestUnprotectingAllScriptsCoversEach(t *testing.T) {
	t.Parallel()
	s := validatedBy("npm test; pnpm -r build")
	s.Unprotect = []string{"package.json#scripts"}
	if got := Paths(s, nil); !slices.Equal(got, []string{".npmrc"}) {
		t.Errorf("got %q", got)
	}
}

func TestMayCreate(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		check, base, protect, file string
		want                       bool
	}{
		{check: "npm test", file: "package.json", want: true},
		{check: "cd web && yarn test", base: "api/package.json .npmrc", file: "web/package.json", want: true},
		{check: "pnpm -r test", base: "package.json", file: "new/package.json", want: true},
		{check: "make -C sub test", base: "Makefile", file: "sub/Makefile", want: true},
		{check: "uv run pytest", base: "README", file: "pyproject.toml", want: true},
		{check: "python main.py", file: "main.py", want: true},

		{check: "cd web && npm test", base: "package.json", file: "web/package.json"},
		{check: "npm test", file: ".npmrc"},
		{check: "npm test", protect: "*.json", file: "package.json"},
		{check: "make test", base: "Makefile", file: "GNUmakefile"},
		{check: "just test", base: "Justfile", file: "justfile"},
		{check: "pytest", base: "tests/test_a.py", file: "pyproject.toml"},
		{check: "pytest", file: "conftest.py"},
		{check: "pytest", file: "pytest.ini"},
		{check: "python -m pytest", file: "pytest.py"},
	} {
		s := validatedBy(c.check)
		s.Protect = strings.Fields(c.protect)
		if got := MayCreate(c.file, Needed(s, nil), strings.Fields(c.base)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestReaches(t *testing.T) {
	t.Parallel()
	const line = "make deps && cd api && pip install -r pins.in && ../ci/setup.sh"
	for file, want := range map[string]bool{"Makefile": true, "api/pins.in": true, "ci/setup.sh": true, "api/a.py": false} {
		if got := Reaches("/p", line, file); got != want {
			t.Errorf("%s: got %v", file, got)
		}
	}
}

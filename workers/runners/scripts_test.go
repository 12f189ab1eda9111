package runners

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/workers/runners/runnerstest"
)

// scriptCase is a project, and commands that all give the same report of it.
type scriptCase struct {
	runner   string
	files    map[string]string
	commands []string
	want     []string // "name|status|part of the output", in the order of names
	prints   string   // part of what the runner itself prints
	exit     int
	empty    string // a command that finds no test
}

var scriptCases = []scriptCase{{
	runner: "pytest",
	files: map[string]string{
		"sub/pytest.ini":  "",
		"sub/test_bad.py": "import missing",
		"sub/test_a.py": `import pytest, subprocess
def test_ok(): assert subprocess.run(["pytest", "inner.py"]).returncode == 0
def test_no(): assert 1 == 2
@pytest.mark.skip(reason="no database")
def test_skip(): pass
@pytest.mark.xfail(reason="known")
def test_xfail(): assert 0
@pytest.fixture
def leak():
    yield
    raise OSError("leaked")
def test_teardown(leak): pass`,
		"sub/inner.py": "def test_inner(): pass",
	},
	commands: []string{"cd sub; pytest --continue-on-collection-errors", "cd sub; python -m pytest -n1"},
	want: []string{
		"sub/test_a.py::test_no|failed|1 == 2", "sub/test_a.py::test_ok|passed|",
		"sub/test_a.py::test_skip|skipped|no database", "sub/test_a.py::test_teardown|failed|leaked",
		"sub/test_a.py::test_xfail|skipped|known", "sub/test_bad.py|failed|missing",
	},
	prints: "1 failed, 2 passed", exit: 1, empty: "pytest",
}, {
	runner:   "pytest",
	files:    map[string]string{"conftest.py": "import missing"},
	commands: []string{"pytest"}, want: []string{"conftest.py|failed|missing"}, exit: 4,
}, {
	runner: "unittest",
	files: map[string]string{
		"test_bad.py": "import missing",
		"test_a.py": `import os, unittest
class T(unittest.TestCase):
    def test_ok(self): self.assertEqual(os.system("python3 -m unittest inner"), 0)
    def test_sub(self):
        for n in (1, 2):
            with self.subTest(n): self.assertEqual(n, 2)
    @unittest.skip("no database")
    def test_skip(self): pass
    @unittest.expectedFailure
    def test_xfail(self): self.fail()`,
		"inner.py": "import unittest\nclass T(unittest.TestCase):\n    def test_inner(self): pass",
	},
	commands: []string{"python3 -m unittest -b"},
	want: []string{
		"test_a.T.test_ok|passed|", "test_a.T.test_skip|skipped|no database", "test_a.T.test_sub|failed|1 != 2",
		"test_a.T.test_xfail|skipped|expected", "test_bad|failed|missing",
	},
	prints: "Ran 5 tests", exit: 1, empty: "python3 -m unittest",
}, {
	runner: "node:test",
	files: map[string]string{
		"bad.test.js": `require("missing")`, "plain.test.js": "",
		"a.test.mjs": `import {describe, it} from "node:test"; import {execSync} from "node:child_process"
describe("s", () => {
  it("ok", () => { execSync("env -u NODE_TEST_CONTEXT node --test inner.js") })
  it("no", () => { throw Error("wrong") })
  it("skip", {skip: "no database"}); it.todo("todo", () => { throw Error("later") })
})`,
		"inner.js": `require("node:test")("inner", () => {})`,
	},
	commands: []string{"node --test --test-reporter=tap"},
	want: []string{
		"a.test.mjs > s > no|failed|wrong", "a.test.mjs > s > ok|passed|", "a.test.mjs > s > skip|skipped|no database",
		"a.test.mjs > s > todo|skipped|todo", "bad.test.js|failed|missing", "plain.test.js|passed|",
	},
	prints: "# pass 2", exit: 1, empty: "node --test",
}, {
	runner:   "node:test",
	files:    map[string]string{"a.js": `require("node:test")("ok", () => {})`},
	commands: []string{"node a.js"}, want: []string{"a.js > ok|passed|"}, prints: "pass 1",
}, {
	runner: "jest",
	files: map[string]string{
		"package.json": `{"scripts": {"test": "jest"}}`, "bad.test.js": `require("missing")`, "a.test.js": scriptSuite,
	},
	commands: []string{"npm test", "jest --maxWorkers=2 --no-cache --reporters=summary"},
	want:     append(slices.Clone(scriptSuiteResults), "bad.test.js|failed|missing"),
	prints:   "1 failed, 1 skipped, 1 passed", exit: 1, empty: "echo {} > package.json; jest",
}, {
	runner:   "vitest",
	files:    map[string]string{"bad.test.js": `import "missing"`, "a.test.js": scriptSuite},
	commands: []string{"NO_COLOR=1 vitest run --globals"},
	want:     append(slices.Clone(scriptSuiteResults), "bad.test.js|failed|missing"),
	prints:   "1 failed | 1 passed | 1 skipped", exit: 1, empty: "vitest run",
}, {
	runner:   "mocha",
	files:    map[string]string{"a.test.js": scriptSuite},
	commands: []string{"mocha a.test.js", "mocha --no-warnings a.test.js", "mocha --parallel --jobs 2 a.test.js"},
	want:     scriptSuiteResults, prints: "1 passing", exit: 1, empty: "mocha",
}, {
	runner:   "mocha",
	files:    map[string]string{"test/bad.js": `require("missing")`},
	commands: []string{"mocha"}, want: []string{"test/bad.js|failed|missing"}, exit: 1,
}}

const scriptSuite = `describe("s", () => {
  it("ok", () => { if (process.env.LOOPX_TEST_RESULTS) throw Error("a child would be read") })
  it("no", () => { throw Error("wrong") }); it.skip("skip", () => {})
})`

var scriptSuiteResults = []string{
	"a.test.js > s > no|failed|wrong", "a.test.js > s > ok|passed|", "a.test.js > s > skip|skipped|",
}

// runScript runs a command in a new project, and returns its report, output and exit status.
func runScript(t *testing.T, files map[string]string, command string, env ...string) (Report, string, int) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env = append(env, "npm_config_update_notifier=false")
	probe, err := Attach(dir, append(os.Environ(), env...), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer probe.Close()
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", "-c", probe.Line(command))
	cmd.Dir = dir
	cmd.Env = probe.Env()
	cmd.Stdout = probe.Output(&out)
	cmd.Stderr = cmd.Stdout
	_ = cmd.Run() // callers look at the exit status
	report, err := probe.Report()
	if err != nil {
		t.Fatal(err)
	}
	return report, out.String(), cmd.ProcessState.ExitCode()
}

func (c scriptCase) check(t *testing.T, command, search string) {
	report, out, exit := runScript(t, c.files, command, search)
	matches := slices.EqualFunc(report.Tests, c.want, func(test Test, want string) bool {
		part, ok := strings.CutPrefix(want, test.Name+"|"+string(test.Status)+"|")
		return ok && strings.Contains(test.Output, part)
	})
	if !matches || !slices.Equal(report.Runners, []string{c.runner}) {
		t.Errorf("%s: got %+v\nwant %q", command, report, c.want)
	}
	if exit != c.exit || !strings.Contains(out, c.prints) {
		t.Errorf("%s: exit status %d after\n%s", command, exit, out)
	}
}

func TestScriptsReadEachRunner(t *testing.T) {
	if testing.Short() {
		t.Skip("installs test runners")
	}
	t.Parallel()
	search := "PATH=" + runnerstest.Folders(t) + ":" + os.Getenv("PATH")
	for _, c := range scriptCases {
		t.Run(c.runner, func(t *testing.T) {
			t.Parallel()
			for _, command := range c.commands {
				c.check(t, command, search)
			}
			if c.empty == "" {
				return
			}
			report, out, _ := runScript(t, nil, c.empty, search)
			if len(report.Tests) > 0 || !slices.Equal(report.Runners, []string{c.runner}) {
				t.Errorf("without tests: got %+v after\n%s", report, out)
			}
		})
	}
}

func TestScriptsSkipRunnersOutsideTheProject(t *testing.T) {
	t.Parallel()
	const command = `cd "$ELSEWHERE" && node --test && python3 -m unittest`
	report, out, _ := runScript(t, nil, command, "ELSEWHERE="+t.TempDir())
	if !strings.Contains(out, "Ran 0 tests") || len(report.Runners) > 0 {
		t.Errorf("got %+v after\n%s", report, out)
	}
}

func TestScriptsLeaveOtherProgramsAlone(t *testing.T) {
	t.Parallel()
	files := map[string]string{"own/sitecustomize.py": "word = 'site'", "own.js": "global.word = 'preload'"}
	const command = `python3 -c 'import sitecustomize, unittest; print(sitecustomize.word)'; node -p word
unset LOOPX_TEST_RESULTS; python3 -c 'print(1)'; node -p '"2"'`
	report, out, exit := runScript(t, files, command, "PYTHONPATH=own", "NODE_OPTIONS=--require ./own.js")
	if out != "site\npreload\n1\n2\n" || exit != 0 || len(report.Runners) > 0 {
		t.Errorf("got %+v and exit status %d after\n%s", report, exit, out)
	}
}

func TestScriptsAreReadWhenTheLineSetsTheirVariables(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"my src/lib.py": "",
		"test_a.py":     "import lib, unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n",
		"own.js":        "global.word = 1",
		"a.test.js":     "require('node:test')('a', () => word)",
	}
	const command = `PYTHONPATH="my src" python3 -m unittest && export NODE_OPTIONS='-r ./own.js' && node --test`
	report, out, exit := runScript(t, files, command)
	if exit != 0 || len(report.Tests) != 2 || len(report.Runners) != 2 {
		t.Errorf("got %v and exit status %d after\n%s", report, exit, out)
	}
}

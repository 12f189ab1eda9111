package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// roles are the programs that the test binary can stand in for, chosen by its first argument.
var roles = map[string]func(args []string){}

func TestMain(m *testing.M) {
	RunHelper()
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	goleak.VerifyTestMain(m)
}

func script(line string, args ...string) Spec {
	return Spec{Argv: append([]string{"sh", "-c", line, "sh"}, args...), Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func output(t *testing.T, spec Spec) (string, Exit) {
	t.Helper()
	var out bytes.Buffer
	spec.Stdout, spec.Stderr = &out, &out
	exit, err := Run(t.Context(), spec)
	must(t, err)
	return out.String(), exit
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRunPassesEverythingThrough(t *testing.T) {
	t.Parallel()
	spec := script(`cat; echo "$1" >&2; echo "$NAME${HOME-}"; basename "$(pwd)"; exit 3`, `$(x) "中文"`)
	spec.Dir = filepath.Join(t.TempDir(), "我的 项目")
	must(t, os.Mkdir(spec.Dir, 0o700))
	spec.Env = append(spec.Env, "NAME=a b")
	spec.Stdin = strings.NewReader("input\n")
	got, exit := output(t, spec)
	if want := "input\n$(x) \"中文\"\na b\n我的 项目\n"; got != want || exit != (Exit{Code: 3}) {
		t.Errorf("got %q and %v, want %q and exit status 3", got, exit, want)
	}
}

func TestNilEnvInheritsNothing(t *testing.T) {
	t.Setenv("INHERITED", "yes")
	if got, exit := output(t, Spec{Argv: []string{"env"}}); strings.Contains(got, "INHERITED") || exit.Code != 0 {
		t.Errorf("got %q and %v", got, exit)
	}
}

func TestExitBySignal(t *testing.T) {
	t.Parallel()
	if _, exit := output(t, script(`kill -9 $$`)); exit != (Exit{Code: -1, Signal: syscall.SIGKILL}) {
		t.Errorf("got %v", exit)
	}
}

func TestCannotStart(t *testing.T) {
	dir := t.TempDir() // not parallel: a fork elsewhere would hold these files open for writing
	for name, content := range map[string]string{
		"crlf": "#!/bin/sh\r\n",
		"lost": "#!/no/python\n",
		"good": "#!/bin/sh\necho ran\n",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	must(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o600))
	for program, cause := range map[string]string{
		"ls": "no such program in PATH", "./absent": "no such file", "./plain": "not executable",
		"./": "directory", "crlf": "carriage return", "lost": "/no/python",
	} {
		_, err := Start(Spec{Argv: []string{program}, Dir: dir, Env: []string{"PATH=."}})
		text := fmt.Sprint(err)
		if !errors.Is(err, ErrCannotStart) || !strings.Contains(text, program) || !strings.Contains(text, cause) {
			t.Errorf("%s: got %v, want %q", program, err, cause)
		}
	}
	if got, _ := output(t, Spec{Argv: []string{"good"}, Dir: dir, Env: []string{"PATH=."}}); got != "ran\n" {
		t.Errorf("a relative PATH gave %q", got)
	}
}

func TestNothingRunsUnlessItIsOnRecord(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	spec := script(`touch "$1/ran"`, dir)
	spec.Jail.Ledger = dir
	if _, err := Run(t.Context(), spec); !errors.Is(err, ErrCannotStart) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("the command ran")
	}
}

func TestWaitIgnoresStdin(t *testing.T) {
	t.Parallel()
	silent, w := io.Pipe()
	defer w.Close()
	for _, stdin := range []io.Reader{silent, bytes.NewReader(make([]byte, 4<<20))} {
		spec := script("exit 7")
		spec.Stdin = stdin
		if _, exit := output(t, spec); exit.Code != 7 {
			t.Errorf("got %v", exit)
		}
	}
}

type slowWriter struct{ written int }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(2 * linger)
	w.written += len(p)
	return len(p), nil
}

func TestSlowWriterLosesNothing(t *testing.T) {
	t.Parallel()
	var out slowWriter
	spec := script("head -c 90000 /dev/zero")
	spec.Stdout = &out
	_, err := Run(t.Context(), spec)
	if err != nil || out.written != 90000 {
		t.Errorf("got %d bytes and %v", out.written, err)
	}
}

func BenchmarkRun(b *testing.B) {
	spec := Spec{Argv: []string{"true"}, Stdout: io.Discard, Jail: Jail{Ledger: filepath.Join(b.TempDir(), "ledger")}}
	for b.Loop() {
		_, err := Run(b.Context(), spec)
		must(b, err)
	}
}

package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

func init() {
	// What a host's sandbox does: allow writes in the working directory alone.
	roles["sandbox"] = func([]string) {
		fmt.Println(moveInSandbox())
	}
}

func moveInSandbox() error {
	if err := landlock.V2.RestrictPaths(landlock.RODirs("/"), landlock.RWDirs(".").WithRefer()); err != nil {
		return err
	}
	if err := os.MkdirAll("a/b", 0o700); err != nil {
		return err
	}
	if err := os.WriteFile("a/f", nil, 0o600); err != nil {
		return err
	}
	return os.Rename("a/f", "a/b/f")
}

const hiddenText = "hidden-text"

// hidingSpec hides one file directly in HOME and one directly in TMPDIR.
func hidingSpec(t *testing.T, line string, args ...string) Spec {
	t.Helper()
	if version, _ := ll.LandlockGetABIVersion(); version < 2 {
		t.Skip("this kernel has no Landlock")
	}
	home, temp := t.TempDir(), t.TempDir()
	spec := script(line, args...)
	spec.Dir = filepath.Join(home, "project")
	spec.Env = append(spec.Env, "HOME="+home, "TMPDIR="+temp)
	spec.Jail.Hide = []string{filepath.Join(home, "creds"), filepath.Join(temp, "creds")}
	must(t, os.Mkdir(spec.Dir, 0o700))
	must(t, os.WriteFile(spec.Jail.Hide[0], []byte(hiddenText), 0o600))
	must(t, os.WriteFile(spec.Jail.Hide[1], []byte(hiddenText), 0o600))
	must(t, os.WriteFile(filepath.Join(home, "beside"), []byte("visible"), 0o600))
	must(t, os.Symlink(home, filepath.Join(home, "loop")))
	return spec
}

func TestHiddenFileCannotBeRead(t *testing.T) {
	t.Parallel()
	spec := hidingSpec(t, `
		cat ~/beside ~/creds ~/loop/creds "$TMPDIR/../creds" /proc/self/root$HOME/creds /proc/$PPID/root$HOME/creds
		for thread in /proc/$PPID/task/*; do cat $thread/root$HOME/creds $thread/fd/$1; done
		ln -s ~/creds soft; ln ~/creds hard; mv ~/creds moved; mv ~/creds ~/renamed; cat soft hard moved ~/renamed
		mkdir ~/new; ln ~/creds ~/new/hard; cat ~/new/hard`)
	open, err := os.Open(spec.Jail.Hide[0])
	must(t, err)
	defer open.Close()
	spec.Argv = append(spec.Argv, fmt.Sprint(open.Fd()))
	for range 2 { // the second tree must gain nothing from what the first did
		if got, _ := output(t, spec); strings.Contains(got, hiddenText) || !strings.HasPrefix(got, "visible") {
			t.Fatalf("got:\n%s", got)
		}
	}
	if content, err := os.ReadFile(spec.Jail.Hide[0]); string(content) != hiddenText {
		t.Errorf("loopx itself read %q and %v", content, err)
	}
	spec.Jail.Hide = nil
	if got, _ := output(t, spec); !strings.Contains(got, hiddenText) {
		t.Errorf("the script reads nothing even without Hide:\n%s", got)
	}
}

func TestHideRefusesWhatItCannotKeep(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*Spec){
		"hard link":         func(s *Spec) { must(t, os.Link(s.Jail.Hide[0], s.Jail.Hide[0]+"2")) },
		"no such file":      func(s *Spec) { must(t, os.Remove(s.Jail.Hide[0])) },
		"working directory": func(s *Spec) { s.Dir = filepath.Dir(s.Dir) },
	} {
		spec := hidingSpec(t, "true")
		spoil(&spec)
		if _, err := Run(t.Context(), spec); !errors.Is(err, ErrCannotStart) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestToolsWorkUnderHide(t *testing.T) {
	if testing.Short() {
		t.Skip("npm and go are slow to start in a new home")
	}
	t.Parallel()
	for program, line := range map[string]string{
		"git": `git init -q && echo a >a && git add a && git -c user.name=a -c user.email=a@b commit -qm a && git gc -q`,
		"go":  `go mod init a && echo 'package a' >a.go && go build`,
		"npm": `mkdir dep && echo '{"name":"dep","version":"1.0.0"}' >dep/package.json &&
			npm pack --offline ./dep && npm install --offline ./dep-1.0.0.tgz`,
		"mktemp": `f=$(mktemp) && echo a >$f && cat $f && mv $f here`,
		"sh":     `test "$("$1" sandbox)" = "<nil>"`,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			if got, exit := output(t, hidingSpec(t, line, self(t))); exit.Code != 0 {
				t.Errorf("%v:\n%s", exit, got)
			}
		})
	}
}

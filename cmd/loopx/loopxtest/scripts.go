package loopxtest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Scripts runs each .txtar file in dir as a shell session of a new user. A script starts in
// $WORK/project; the files of its archive are under $WORK, and $HOST holds the flag that makes
// $WORK/host.sh the generic host. `exits N ARGS` runs loopx and wants that exit status.
func Scripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, Environment(env.WorkDir)...)
			env.Setenv("HOST", `--host-adapter-command-json=["sh","`+filepath.Join(env.WorkDir, "host.sh")+`"]`)
			env.Cd = filepath.Join(env.WorkDir, "project")
			env.Defer(func() { StopBus(env.Getenv("LOOPX_HOME")) })
			return os.MkdirAll(env.Cd, 0o755)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"loopx": func(ts *testscript.TestScript, fails bool, args []string) {
				if fails {
					ts.Fatalf("say which status is wanted: exits N ARGS")
				}
				exits(ts, 0, args)
			},
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				want, err := strconv.Atoi(args[0])
				ts.Check(err)
				exits(ts, want, args[1:])
			},
		},
	})
}

func exits(ts *testscript.TestScript, want int, args []string) {
	got := 0
	err := ts.Exec("loopx", args...)
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("loopx %s exited with %d, not %d", strings.Join(args, " "), got, want)
	}
}

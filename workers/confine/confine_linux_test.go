package confine_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"loopx/workers/confine"
	"loopx/workers/proc"
)

// refusals names the system calls that a kind of system refuses.
var refusals = map[string][]uint32{
	"user":     nil,
	"apparmor": {unix.SYS_MOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_TREE},
	"bare":     {unix.SYS_MOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_TREE, unix.SYS_LANDLOCK_CREATE_RULESET},
}

const systemVariable = "CONFINE_TEST_SYSTEM"

func TestMain(m *testing.M) {
	proc.RunHelper()
	if err := refuse(refusals[os.Getenv(systemVariable)]); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func refuse(calls []uint32) error {
	if len(calls) == 0 {
		return nil
	}
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	const mode, flags = unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, mode, flags, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// TestOtherSystems runs these tests again as a user other than root, on systems that offer less.
func TestOtherSystems(t *testing.T) {
	if os.Getenv(systemVariable) != "" || proc.SystemGuard() != proc.Mounts {
		t.Skip("this is such a system")
	}
	for system, guard := range map[string]proc.Guard{
		"user": proc.Mounts, "container": proc.Landlock, "apparmor": proc.Landlock, "bare": proc.NoGuard,
	} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			self, err := os.Open("/proc/self/exe")
			must(t, err)
			defer self.Close()
			line := "exec /proc/self/fd/3 -test.v"
			cmd := exec.Command("sh", "-c")
			cmd.SysProcAttr = &syscall.SysProcAttr{}
			if os.Geteuid() == 0 {
				cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 4242, Gid: 4242}
			}
			if system == "container" {
				line = `exec unshare --map-current-user --keep-caps sh -c 'echo 0 > /proc/sys/user/max_user_namespaces &&
					exec setpriv --inh-caps=-all --ambient-caps=-all /proc/self/fd/3 -test.v'`
			}
			cmd.Args = append(cmd.Args, line)
			cmd.Dir = "/"
			cmd.ExtraFiles = []*os.File{self}
			cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", systemVariable + "=" + system}
			out, err := cmd.CombinedOutput()
			if err != nil || !bytes.Contains(out, []byte("guard <"+guard+">")) {
				t.Errorf("want the guard %q, got %v:\n%s", guard, err, out)
			}
		})
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// world is a home folder, a project that is a linked worktree, and a copy of it.
type world struct {
	testing.TB
	policy confine.Policy
	place  confine.Place
	env    []string
}

func newWorld(tb testing.TB, loopxHome, project string) *world {
	root := proc.Resolve(tb.TempDir())
	original := filepath.Join(root, project)
	home := filepath.Join(root, loopxHome)
	top := filepath.Join(home, "copies/1", original)
	values := map[string]string{
		"PATH": os.Getenv("PATH"), "ROOT": root, "HOME": root + "/me", "ORIGINAL": original, "TOP": top, "STATE": home,
	}
	w := &world{TB: tb}
	for name, value := range values {
		w.env = append(w.env, name+"="+value)
	}
	w.policy = confine.Policy{
		Home: home, CacheDir: root + "/me/.cache/loopx", Hidden: []string{root + "/etc/bus.creds"},
		Getenv: func(name string) string { return values[name] },
	}
	w.place = confine.Place{Dir: top, Top: top, Original: original, Shared: []string{original + "/big", home + "/objects"}}
	w.want(proc.Jail{}, root, true, `set -e
		mkdir -p ~/.ssh ~/.codex ~/.cargo/bin ~/.cargo/registry ~/.cache/loopx ~/data etc main/.git/worktrees/w \
			$ORIGINAL/big $ORIGINAL/../lib $TOP $STATE/objects
		for f in ~/.ssh/id ~/.netrc ~/.codex/auth.json etc/bus.creds $STATE/log; do echo secret > $f; done
		for f in ~/notes $ORIGINAL/big/f $ORIGINAL/../lib/f $STATE/objects/f; do echo open > $f; done
		echo original > $ORIGINAL/f; echo copy > $TOP/f
		echo "gitdir: $ROOT/main/.git/worktrees/w" > $ORIGINAL/.git; echo ../.. > main/.git/worktrees/w/commondir
		ln -s $ORIGINAL/big $TOP/big; ln -s $(realpath $ORIGINAL/../lib) $TOP/../lib`)
	return w
}

func (w *world) want(jail proc.Jail, dir string, succeeds bool, lines ...string) {
	w.Helper()
	for _, line := range lines {
		var out bytes.Buffer
		spec := proc.Spec{Argv: []string{"sh", "-c", line}, Dir: dir, Env: w.env, Stdout: &out, Stderr: &out, Jail: jail}
		exit, err := proc.Run(w.Context(), spec)
		must(w, err)
		if (exit.Code == 0) != succeeds {
			w.Errorf("`%s`: %v\n%s", line, exit, &out)
		}
	}
}

func needGuard(t *testing.T) {
	if proc.SystemGuard() == proc.NoGuard {
		t.Skip("this system has no guard")
	}
}

func TestCommandsRunOnEverySystem(t *testing.T) {
	w := newWorld(t, "state", "code/app")
	w.policy.Hidden = nil
	w.want(w.policy.Check(w.place), w.place.Dir, true, "grep copy f && touch new")
	t.Logf("guard <%s>", proc.SystemGuard())
}

func TestGuardsHoldWhereverThingsLie(t *testing.T) {
	needGuard(t)
	for name, paths := range map[string][2]string{
		"apart":            {"state", "code/app"},
		"in the home":      {"me/.loopx", "me/code/app"},
		"state in project": {"code/app/.loopx", "code/app"},
		"project in state": {"state", "state/code/app"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, paths[0], paths[1])
			for _, jail := range []proc.Jail{w.policy.Check(w.place), w.policy.Host(w.place)} {
				w.want(jail, w.place.Dir, true,
					`test "$(pwd -P)" = $TOP && mkdir -p a/b && touch a/f && mv a/f a/b && rm -r a`,
					`grep open ~/notes && grep open big/f && grep open $ORIGINAL/big/f && grep open $STATE/objects/f`,
					`f=$(mktemp) && echo a > $f && rm $f && echo a > /dev/null && touch ~/.cargo/registry/f`)
				w.want(jail, w.place.Dir, name != "project in state", "grep open ../lib/f")
				w.want(jail, w.place.Dir, proc.SystemGuard() == proc.Mounts,
					"grep copy $ORIGINAL/f", "touch $ORIGINAL/made && rm made")
				w.want(jail, w.place.Dir, false,
					"grep original $ORIGINAL/f", "grep original /proc/$PPID/root$ORIGINAL/f",
					"grep -s secret ~/.ssh/id ~/.netrc ~/.codex/auth.json $ROOT/etc/bus.creds $STATE/log | grep secret",
					"touch big/new", "touch $STATE/objects/new", "touch $STATE/new", "touch ../new",
					"touch ~/.cache/loopx/new", "touch $ROOT/main/.git/new",
					"umount -l ~/.ssh; grep secret ~/.ssh/id",
					"unshare -Urm sh -c 'umount -l ~/.ssh; grep secret ~/.ssh/id'")
			}
			w.want(w.policy.Check(w.place), w.place.Dir, false, "touch ~/new", "echo >> ~/notes", "touch ~/.cargo/bin/new")
			w.want(w.policy.Host(w.place), w.place.Dir, true, "touch ~/data/state")
			w.want(proc.Jail{}, "/", true, "grep original $ORIGINAL/f && test ! -e $ORIGINAL/made")
		})
	}
}

func TestAllowOpensAPath(t *testing.T) {
	needGuard(t)
	w := newWorld(t, "state", "code/app")
	w.policy.Allow = []string{"~/.ssh", "~/data", w.place.Original}
	jail := w.policy.Check(w.place)
	w.want(jail, w.place.Dir, true, "grep secret ~/.ssh/id", "touch ~/data/new")
	w.want(jail, w.place.Dir, false, "grep secret ~/.netrc", "grep original $ORIGINAL/f")
}

func TestASetupInTheProjectCannotChangeItsRepository(t *testing.T) {
	needGuard(t)
	w := newWorld(t, "state", "code/app")
	project := w.place.Original
	w.want(proc.Jail{}, project, true, "rm .git && git init -q && echo {} > package.json")
	jail := w.policy.Directory(project)
	w.want(jail, project, true, "mkdir -p node_modules/a && echo >> package.json && git config core.hooksPath .husky")
	w.want(jail, project, false, "touch .git/hooks/pre-commit", "mv .git old", "touch ~/new", "grep secret $STATE/log")
	config, err := os.ReadFile(filepath.Join(project, ".git/config"))
	if err != nil || strings.Contains(string(config), "husky") {
		t.Errorf("the repository's settings are %q, %v", config, err)
	}
}

func BenchmarkStart(b *testing.B) {
	w := newWorld(b, "state", "code/app")
	for name, jail := range map[string]func(confine.Place) proc.Jail{
		"free": func(confine.Place) proc.Jail { return proc.Jail{} }, "check": w.policy.Check, "host": w.policy.Host,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				w.want(jail(w.place), w.place.Dir, true, ":")
			}
		})
	}
}

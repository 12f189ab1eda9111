package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const noNamespaces = "an ordinary user may not mount here"

func init() {
	roles["undumpable"] = func([]string) { fmt.Print(mountAsUndumpableUser()) }
}

func mountAsUndumpableUser() error {
	if os.Geteuid() == 0 {
		if err := syscall.Setgid(4322); err != nil {
			return fmt.Errorf("%s: %w", noNamespaces, err)
		}
		if err := syscall.Setuid(4321); err != nil {
			return fmt.Errorf("%s: %w", noNamespaces, err)
		}
	}
	if err := exec.Command("unshare", "-Urm", "true").Run(); err != nil {
		return fmt.Errorf("%s: %w", noNamespaces, err)
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	if guard := SystemGuard(); guard != Mounts {
		return fmt.Errorf("the guard is %v", guard)
	}
	spec := script(`test "$(id -u):$(id -g)" = "$1" && grep -q '^CapEff:.0*$' /proc/self/status`, ownIDs())
	spec.Dir = "/"
	spec.Jail.Rules = Rules{{Path: "/", Access: Read}}
	exit, err := Run(context.Background(), spec)
	if exit.Code != 0 {
		return fmt.Errorf("the command has other ids, or has rights: %v", exit)
	}
	return err
}

// loopx hides its memory before it starts any command.
func TestAnUndumpableUserGetsMounts(t *testing.T) {
	t.Parallel()
	got, _ := output(t, script(`exec "$1" undumpable`, self(t)))
	if strings.HasPrefix(got, noNamespaces) {
		t.Skip(got)
	}
	if got != "<nil>" {
		t.Error(got)
	}
}

package proc

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	markPrefix = "LOOPX_MARK_"
	zombie     = 5 // SZOMB in sys/proc.h
)

// tree is the processes that were started with a mark, a variable, in their environment.
type tree struct {
	mark string
	// session also takes in processes that dropped the variable. It is never read from a
	// record, since the number may have been given to someone else by then.
	session int
}

func (t tree) id() string { return t.mark }

func parseTree(id string) (tree, bool) {
	return tree{mark: id}, strings.HasPrefix(id, markPrefix) && os.Getenv(id) == ""
}

func (t tree) holds(pid int) bool {
	if session, _ := unix.Getsid(pid); t.session != 0 && session == t.session {
		return true
	}
	startedWith, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(startedWith, []byte("\x00"+t.mark+"=1\x00"))
}

// signal sends sig to every process of the tree, and reports whether any may still be alive.
func (t tree) signal(sig syscall.Signal) (alive bool, err error) {
	processes, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	for _, process := range processes {
		if pid := int(process.Proc.P_pid); pid > 0 && process.Proc.P_stat != zombie && t.holds(pid) {
			alive = unix.Kill(pid, sig) == nil || alive
		}
	}
	return alive, err
}

// startMarked hides nothing: a Seatbelt profile would keep the hosts from applying their own.
func (p *Process) startMarked([]string) error {
	notMark := func(entry string) bool { return !strings.HasPrefix(entry, markPrefix) }
	outerMarks := slices.DeleteFunc(os.Environ(), notMark)
	p.tree.mark = markPrefix + rand.Text()
	p.cmd.Env = slices.Concat(p.cmd.Env, outerMarks, []string{p.tree.mark + "=1"})
	if err := p.cmd.Start(); err != nil {
		return err
	}
	p.tree.session = p.cmd.Process.Pid
	return nil
}

// reap waits for the main process, then ends its tree.
func reap(cmd *exec.Cmd, endTree func()) {
	_ = cmd.Wait()
	endTree()
}

// startWithSelf starts a shell script whose $0 runs this program.
func startWithSelf(cmd *exec.Cmd) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, self)
	return cmd.Start()
}

package proc

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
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

// tree is the processes in the sessions of a command. macOS does not show the environment of its own
// programs, such as /bin/bash, so a mark there is only one of three signs that a session is the tree's.
// The others are its first process, and a parent in a session that is.
type tree struct {
	mark string
	// first and born name the command's process. The time tells it from a later one with its pid.
	first int
	born  int64
	// sessions grows with each search, since ending a parent cuts the way to its children.
	sessions map[int]bool
}

func (t tree) id() string { return fmt.Sprintf("%s@%d@%d", t.mark, t.first, t.born) }

// parseTree also takes a bare mark, which an earlier release's ledger holds.
func parseTree(id string) (tree, bool) {
	mark, process, _ := strings.Cut(id, "@")
	t := tree{mark: mark, sessions: map[int]bool{}}
	_, _ = fmt.Sscanf(process, "%d@%d", &t.first, &t.born)
	return t, strings.HasPrefix(mark, markPrefix) && os.Getenv(mark) == ""
}

func birth(process *unix.KinfoProc) int64 { return process.Proc.P_starttime.Nano() }

func (t tree) marks(process *unix.KinfoProc) bool {
	pid := int(process.Proc.P_pid)
	if pid == t.first && birth(process) == t.born {
		return true
	}
	startedWith, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(startedWith, []byte("\x00"+t.mark+"=1\x00"))
}

// members returns the tree's live processes.
func (t tree) members() ([]int, error) {
	processes, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	// Oldest first, so that a parent comes before its children.
	slices.SortFunc(processes, func(a, b unix.KinfoProc) int { return cmp.Compare(birth(&a), birth(&b)) })
	sessionOf := map[int]int{}
	for _, process := range processes {
		pid := int(process.Proc.P_pid)
		session, err := unix.Getsid(pid)
		// Session 1 is launchd's, in which it runs what a marked process asks it to open.
		if err != nil || pid <= 0 || session <= 1 || process.Proc.P_stat == zombie {
			continue
		}
		sessionOf[pid] = session
		if t.sessions[session] || t.sessions[sessionOf[int(process.Eproc.Ppid)]] || t.marks(&process) {
			t.sessions[session] = true
		}
	}
	var pids []int
	for pid, session := range sessionOf {
		if t.sessions[session] {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// signal sends sig to every process of the tree, and reports whether any may still be alive.
func (t tree) signal(sig syscall.Signal) (alive bool, err error) {
	pids, err := t.members()
	for _, pid := range pids {
		alive = unix.Kill(pid, sig) == nil || alive
	}
	return alive, err
}

func (p *Process) startMarked(jail Jail) error {
	notMark := func(entry string) bool { return !strings.HasPrefix(entry, markPrefix) }
	outerMarks := slices.DeleteFunc(os.Environ(), notMark)
	p.tree.mark = markPrefix + rand.Text()
	p.cmd.Env = slices.Concat(p.cmd.Env, outerMarks, []string{p.tree.mark + "=1"})
	if err := p.startJailed(jail); err != nil {
		return err
	}
	p.tree.first = p.cmd.Process.Pid
	p.tree.sessions = map[int]bool{p.tree.first: true}
	process, err := unix.SysctlKinfoProc("kern.proc.pid", p.tree.first)
	if err != nil {
		return err
	}
	p.tree.born = birth(process)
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

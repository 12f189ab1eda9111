package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// tree is the processes that a mark covers.
type tree struct {
	mark mark
	// session also takes in processes that changed their limit. It is set only while its leader
	// is our unreaped child, so that the number cannot have been given to anyone else.
	session int
}

var bootID = sync.OnceValue(func() string { return strings.TrimSpace(readProc("sys/kernel/random/boot_id")) })

func (t tree) id() string { return fmt.Sprintf("%d@%s", t.mark, bootID()) }

// parseTree refuses an id from before a reboot, and any that would take in this process.
func parseTree(id string) (tree, bool) {
	number, boot, _ := strings.Cut(id, "@")
	value, err := strconv.ParseUint(number, 10, 64)
	m := mark(value)
	return tree{mark: m}, err == nil && boot == bootID() && m.drawn() && !m.covers(markOf(os.Getpid()))
}

func (t tree) holds(pid int) bool {
	if t.session != 0 {
		if session, _ := unix.Getsid(pid); session == t.session {
			return true
		}
	}
	return t.mark.covers(markOf(pid))
}

// signal sends sig to every process of the tree, and reports whether any may still be alive.
func (t tree) signal(sig syscall.Signal) (alive bool, err error) {
	newest := newestPid()
	pids, err := listPids()
	if err != nil {
		return false, err
	}
	for _, pid := range pids {
		alive = t.signalOne(pid, sig) || alive
	}
	if sig != 0 && sig != syscall.SIGKILL {
		return alive, nil // chase would send it twice
	}
	return t.chase(newest, sig) || alive, nil
}

// chase covers the pids given out since a listing began, until no more are: a process that keeps
// forking and exiting is never where a listing says.
func (t tree) chase(since int, sig syscall.Signal) (alive bool) {
	const forksUnderWay = 32 // these have a pid before they are listed
	for pid := max(since-forksUnderWay, 0); ; {
		newest := newestPid()
		if newest <= pid {
			return alive || newest < pid // after a wrap, look again
		}
		for pid < newest {
			pid++
			alive = t.signalOne(pid, sig) || alive
		}
		if alive && sig == 0 {
			return true
		}
	}
}

func (t tree) signalOne(pid int, sig syscall.Signal) (alive bool) {
	if !t.holds(pid) {
		return false
	}
	// The handle pins one process, so asking again rules out a pid that was reused in between.
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return t.holds(pid) && process.Signal(sig) == nil && running(pid)
}

// running is false for a zombie, unless only its first thread has exited.
func running(pid int) bool {
	const state, threads = 0, 17 // counted from after the name; see proc_pid_stat(5)
	stat := readProc(strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return len(fields) > threads && (fields[state] != "Z" || fields[threads] != "1")
}

func listPids() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func newestPid() int {
	load := strings.TrimSpace(readProc("loadavg"))
	pid, _ := strconv.Atoi(load[strings.LastIndexByte(load, ' ')+1:])
	return pid
}

// readProc gives "" for a process that has gone.
func readProc(name string) string {
	content, _ := os.ReadFile("/proc/" + name)
	return string(content)
}

func (p *Process) startMarked(jail Jail) error {
	if err := p.startJailed(jail); err != nil {
		return err
	}
	m, err := giveMark(p.cmd.Process.Pid)
	p.tree = tree{mark: m, session: p.cmd.Process.Pid}
	return err
}

// reap waits for the main process, and keeps its pid taken until endTree has returned.
func reap(cmd *exec.Cmd, endTree func()) {
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, cmd.Process.Pid, &info, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	endTree()
	_ = cmd.Wait()
}

// startWithSelf starts a shell script whose $0 runs this program, even after its file has been
// replaced or deleted.
func startWithSelf(cmd *exec.Cmd) error {
	self, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer self.Close()
	cmd.Args = append(cmd.Args, "/proc/self/fd/3")
	cmd.ExtraFiles = []*os.File{self}
	return cmd.Start()
}

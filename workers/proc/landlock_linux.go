package proc

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The rights that Write gives over a file, and those that it adds over a folder. Listing a folder
// is always allowed, since a right over one is also a right over all below it.
const (
	fileWrites   = ll.AccessFSWriteFile | ll.AccessFSTruncate
	folderWrites = ll.AccessFSRefer | ll.AccessFSRemoveFile | ll.AccessFSRemoveDir | ll.AccessFSMakeDir |
		ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym |
		ll.AccessFSMakeChar | ll.AccessFSMakeBlock
)

// homeDirs are what build tools make in a home directory on first use.
var homeDirs = []string{".cache", ".config", ".local", ".npm", "go"}

func landlockVersion() int {
	version, _ := ll.LandlockGetABIVersion()
	return version
}

func (p *Process) startLandlocked(rules Rules) error {
	if err := p.makeRoom(rules); err != nil {
		return err
	}
	ruleset, err := newRuleset(rules)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	return onDoomedThread(func() error {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return os.NewSyscallError("prctl", err)
		}
		if err := ll.LandlockRestrictSelf(ruleset, 0); err != nil {
			return os.NewSyscallError("landlock_restrict_self", err)
		}
		return p.cmd.Start()
	})
}

// makeRoom provides for what tools would make in a folder that holds an exception, since Landlock
// lets nothing be made there.
func (p *Process) makeRoom(rules Rules) (err error) {
	crowded := func(dir string) bool {
		dir = Resolve(dir)
		isException := func(rule Rule) bool { return rule.Access < Write && Within(dir, rule.Path) }
		return rules.At(dir).Access == Write && slices.ContainsFunc(rules, isException)
	}
	if home := getenv(p.cmd.Env, "HOME", ""); home != "" && crowded(home) {
		for _, name := range homeDirs {
			_ = os.Mkdir(filepath.Join(home, name), 0o700) // it may exist, or the home be read-only
		}
	}
	if temp := getenv(p.cmd.Env, "TMPDIR", "/tmp"); crowded(temp) {
		p.scratch, err = os.MkdirTemp(Resolve(temp), "loopx-")
		p.cmd.Env = append(p.cmd.Env, "TMPDIR="+p.scratch)
	}
	return err
}

func newRuleset(rules Rules) (int, error) {
	handled := landlock.AccessFSSet(ll.AccessFSReadFile | fileWrites | folderWrites)
	if landlockVersion() < 3 {
		handled &^= ll.AccessFSTruncate
	}
	grants := []landlock.Rule{landlock.PathAccess(ll.AccessFSReadFile, rules.Grants(Read)...).IgnoreIfMissing()}
	for _, path := range rules.Grants(Write) {
		rights := handled
		if !isDir(path) {
			rights &^= folderWrites
		}
		grants = append(grants, landlock.PathAccess(rights, path).IgnoreIfMissing())
	}
	ruleset, _, err := landlock.Config{HandledAccessFS: handled}.NewRulesetFD(grants...)
	return ruleset, err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// onDoomedThread runs f on a thread that is gone when it returns. While a thread shares the
// tree's Landlock domain, the tree may read this process's memory through it.
func onDoomedThread(f func() error) error {
	var thread int
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // Go never ends the main thread, so keep it busy
			defer runtime.UnlockOSThread()
			result <- onDoomedThread(f)
			return
		}
		thread = unix.Gettid()
		result <- f()
	}()
	err := <-result
	for thread != 0 && unix.Tgkill(os.Getpid(), thread, 0) == nil {
		time.Sleep(50 * time.Microsecond)
	}
	return err
}

package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// withheld is what a tree cannot do to a hidden file or in the directories above it. Were it
// able to rename or link the file, the next tree would be allowed to read it under its new name.
const withheld = ll.AccessFSReadFile | ll.AccessFSRefer | ll.AccessFSRemoveFile | ll.AccessFSRemoveDir

// homeDirs are what build tools make in a home directory on first use.
var homeDirs = []string{".cache", ".config", ".local", ".npm", "go"}

// hiding is the hidden files and the directories above them. Landlock can only allow, so a file
// is hidden by allowing everything beside these paths.
type hiding struct {
	files, above map[string]bool
}

func (p *Process) startHiding(files []string) error {
	if len(files) == 0 {
		return p.cmd.Start()
	}
	if version, _ := ll.LandlockGetABIVersion(); version < 2 {
		return fmt.Errorf("hiding %s from it needs Landlock (Linux 5.19 or later), "+
			"which this kernel or container does not offer", files[0])
	}
	h := hiding{files: map[string]bool{}, above: map[string]bool{}}
	for _, file := range files {
		if err := h.add(file); err != nil {
			return fmt.Errorf("hide %s: %w", file, err)
		}
	}
	if err := p.makeRoom(h); err != nil {
		return err
	}
	rules, err := h.rules()
	if err != nil {
		return err
	}
	ruleset, _, err := landlock.Config{HandledAccessFS: withheld}.NewRulesetFD(rules...)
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

func (h hiding) add(file string) error {
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("it is a directory")
	case info.Sys().(*syscall.Stat_t).Nlink > 1:
		return errors.New("it has another hard link, by which it could be read; remove that link")
	}
	// If file is a symbolic link, that stays in place too.
	for _, path := range []string{resolve(file), filepath.Join(resolve(filepath.Dir(file)), filepath.Base(file))} {
		h.files[path] = true
		for path != filepath.Dir(path) {
			path = filepath.Dir(path)
			h.above[path] = true
		}
	}
	return nil
}

// makeRoom provides for what tools would make in a directory above a hidden file, since what is
// made there after the start cannot be read back.
func (p *Process) makeRoom(h hiding) (err error) {
	if dir := p.cmd.Dir; dir != "" && h.above[resolve(dir)] {
		return fmt.Errorf("a file that must be hidden from it is inside its working directory; "+
			"move the file out of %s", dir)
	}
	if home := getenv(p.cmd.Env, "HOME", ""); home != "" && h.above[resolve(home)] {
		for _, name := range homeDirs {
			_ = os.Mkdir(filepath.Join(home, name), 0o700) // it may exist, or the home be read-only
		}
	}
	if temp := getenv(p.cmd.Env, "TMPDIR", "/tmp"); h.above[resolve(temp)] {
		p.scratch, err = os.MkdirTemp(resolve(temp), "loopx-")
		p.cmd.Env = append(p.cmd.Env, "TMPDIR="+p.scratch)
	}
	return err
}

func (h hiding) rules() ([]landlock.Rule, error) {
	var rules []landlock.Rule
	for dir := range h.above {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			info, err := entry.Info()
			// A rule on a symbolic link is a rule on its target, which may lie above the file.
			if err != nil || h.files[path] || h.above[path] || info.Mode()&fs.ModeSymlink != 0 {
				continue
			}
			access := landlock.AccessFSSet(ll.AccessFSReadFile)
			if info.IsDir() {
				access = withheld
			}
			rules = append(rules, landlock.PathAccess(access, path).IgnoreIfMissing())
		}
	}
	return rules, nil
}

// resolve makes a path absolute and, if it exists, free of symbolic links.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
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

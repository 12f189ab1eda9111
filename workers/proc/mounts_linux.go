package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"loopx/workers/proc/mounter"
)

var errNoMounts = errors.New("this system does not let loopx mount in a user namespace")

// What starting commands has shown so far. The first to start is the probe.
var mountsWork, mountsDenied atomic.Bool

// SystemGuard returns the means by which this system keeps a jail's rules.
func SystemGuard() Guard {
	if !mountsWork.Load() && !mountsDenied.Load() {
		probe := Spec{Argv: []string{shell, "-c", ":"}, Dir: "/", Jail: Jail{Rules: Rules{{Path: "/", Access: Read}}}}
		_, _ = Run(context.Background(), probe)
	}
	switch {
	case mountsWork.Load():
		return Mounts
	case landlockVersion() >= 2:
		return Landlock
	default:
		return NoGuard
	}
}

func (p *Process) startJailed(jail Jail) error {
	rules, err := jail.allRules(p.cmd.Dir)
	if err != nil {
		return err
	}
	if len(rules) == 0 {
		return p.cmd.Start()
	}
	if !mountsDenied.Load() {
		err := p.startMounted(rules)
		if err == nil {
			mountsWork.Store(true)
		}
		// Where mounts have worked, a failure must not lead to a weaker jail.
		if !errors.Is(err, errNoMounts) || mountsWork.Load() {
			return err
		}
		mountsDenied.Store(true)
	}
	if landlockVersion() >= 2 {
		return p.startLandlocked(rules)
	}
	if len(jail.Hide) > 0 {
		return fmt.Errorf("hiding %s from it needs user namespaces or Landlock (Linux 5.19 or later), "+
			"and this kernel or container offers neither", jail.Hide[0])
	}
	return p.cmd.Start()
}

// startMounted starts the command by way of package mounter, and waits until its mounts are made.
func (p *Process) startMounted(rules Rules) error {
	report, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	args := []string{"loopx"}
	for _, step := range append(mountSteps(rules), mounter.Step{Action: mounter.Enter, Path: Resolve(p.cmd.Dir)}) {
		args = append(args, step.Action, step.Source, step.Path)
	}
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: slices.Concat(args, []string{"--"}, p.cmd.Args),
		Env:   append(p.cmd.Environ(), mounter.Variable+"="+ownIDs()),
		Stdin: p.cmd.Stdin, Stdout: p.cmd.Stdout, Stderr: p.cmd.Stderr,
		ExtraFiles:  append(slices.Clip(p.cmd.ExtraFiles), reporter),
		SysProcAttr: namespaces(),
	}
	err = cmd.Start()
	reporter.Close()
	if errors.Is(err, unix.E2BIG) || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNoMounts, err)
	}
	fault, _ := io.ReadAll(report)
	if len(fault) == 0 {
		p.cmd = cmd
		return nil
	}
	_ = cmd.Wait()
	if cause, denied := strings.CutPrefix(string(fault), mounter.Denied); denied {
		return fmt.Errorf("%w: %s", errNoMounts, cause)
	}
	return fmt.Errorf("confine it: %s", fault)
}

// namespaces keeps the user's ids as they are. Root keeps everyone's, and so its reach over their files.
var namespaces = sync.OnceValue(func() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Setsid:      true,
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP},
	}
	if os.Geteuid() == 0 {
		attr.UidMappings = allIDs("self/uid_map")
		attr.GidMappings = allIDs("self/gid_map")
		attr.GidMappingsEnableSetgroups = strings.HasPrefix(readProc("self/setgroups"), "allow")
	}
	return attr
})

// ownIDs returns the ids that the mounter is to map itself. Only root can do that for it: loopx is
// undumpable, so the maps of its child belong to root until the child runs a program. See proc_pid(5).
func ownIDs() string {
	if os.Geteuid() == 0 {
		return ""
	}
	return fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())
}

func allIDs(mapFile string) []syscall.SysProcIDMap {
	var ranges []syscall.SysProcIDMap
	for line := range strings.Lines(readProc(mapFile)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

func mountSteps(rules Rules) []mounter.Step {
	var steps, detours []mounter.Step
	var spare string // a hidden folder, in which detours have room
	var linked []string
	for i, rule := range rules {
		step := mountStep(rule)
		if step.Action == mounter.Empty {
			spare = cmp.Or(spare, rule.Path)
		}
		if slices.ContainsFunc(linked, func(link string) bool { return Within(link, rule.Path) }) {
			continue
		}
		if above := rules[:i].At(rule.Path); above.Cover != "" {
			covering, err := os.Lstat(filepath.Join(above.Cover, strings.TrimPrefix(rule.Path, above.Path)))
			if err != nil && step.Source == os.DevNull {
				continue // the cover hides it
			}
			if err == nil && covering.Mode().Type() == fs.ModeSymlink {
				linked = append(linked, rule.Path)
				detours = append(detours, step)
				continue
			}
		}
		steps = append(steps, step)
	}
	for i, step := range detours {
		steps = append(steps, detour(step, filepath.Join(spare, ".shared-"+strconv.Itoa(i)))...)
	}
	return steps
}

func mountStep(rule Rule) mounter.Step {
	step := mounter.Step{Action: mounter.Writable, Source: rule.Path, Path: rule.Path}
	switch {
	case rule.Cover != "":
		step.Source = rule.Cover
	case rule.Path == "/":
		step.Action = mounter.Freeze
	case rule.Access == Read:
		step.Action = mounter.ReadOnly
	case rule.Access == None && isDir(rule.Path):
		step = mounter.Step{Action: mounter.Empty, Path: rule.Path}
	case rule.Access == None:
		step.Source = os.DevNull
	}
	return step
}

// detour is for a path at which a cover has a link, often to that very path. No folder can be mounted
// on a link, but another link can, so the step is made in room and the link is led there.
func detour(step mounter.Step, room string) []mounter.Step {
	path := step.Path
	step.Path = filepath.Join(room, filepath.Base(path))
	return []mounter.Step{
		step,
		{Action: mounter.Link, Source: step.Path, Path: room + ".link"},
		{Action: mounter.Relink, Source: room + ".link", Path: path},
	}
}

package mounter

import (
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Variable is set for a process that is to mount. Its arguments are its name, three words for each
// Step, "--" and the command. It says what went wrong, if anything, on descriptor 4.
// The value is "UID:GID" if the process is to map those ids to themselves, and otherwise empty.
const Variable = "LOOPX_MOUNTER"

// Denied starts the report of a process that may not mount at all.
const Denied = "denied: "

const reportFD = 4

// What a Step does at its path.
const (
	Writable = "rw"    // show the source, as it was before any step
	ReadOnly = "ro"    // the same, read-only
	Freeze   = "still" // make all that is there read-only
	Empty    = "empty" // show a folder that holds only what later steps put there
	Link     = "link"  // make a link to the source
	Relink   = "over"  // show the link at the source in place of another link
	Enter    = "cd"    // make it the working directory
)

// Step is one change to what the command sees.
type Step struct{ Action, Source, Path string }

func init() {
	if _, asked := syscall.Getenv(Variable); !asked {
		return
	}
	syscall.CloseOnExec(reportFD)
	_, _ = syscall.Write(reportFD, []byte(run().Error()))
	syscall.Exit(1)
}

type failure struct {
	doing string
	cause error
}

func (f failure) Error() string { return f.doing + ": " + f.cause.Error() }

// run returns only if it fails.
func run() error {
	steps, command, err := arguments()
	if err != nil {
		return failure{Denied + "read the arguments", err}
	}
	if err := mapIDs(); err != nil {
		return failure{Denied + "map the user's ids", err}
	}
	// AppArmor refuses this after it has let the namespaces be made. So does a kernel before 5.12.
	private := unix.MountAttr{Propagation: unix.MS_PRIVATE}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &private); err != nil {
		return failure{Denied + "mount", err}
	}
	if err := apply(steps); err != nil {
		return err
	}
	if err := dropRights(); err != nil {
		return failure{"give up the right to mount", err}
	}
	_ = syscall.Unsetenv(Variable)
	return failure{"run " + command[0], syscall.Exec(command[0], command, syscall.Environ())}
}

func arguments() (steps []Step, command []string, err error) {
	fd, err := unix.Open("/proc/self/cmdline", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	var line strings.Builder
	for chunk := make([]byte, 16<<10); ; {
		n, err := unix.Read(fd, chunk)
		if err != nil {
			return nil, nil, err
		}
		if n == 0 {
			break
		}
		line.Write(chunk[:n])
	}
	words := strings.Split(strings.TrimSuffix(line.String(), "\x00"), "\x00")[1:]
	for len(words) > 3 && words[0] != "--" {
		steps = append(steps, Step{Action: words[0], Source: words[1], Path: words[2]})
		words = words[3:]
	}
	if len(words) < 2 || words[0] != "--" {
		return nil, nil, unix.EINVAL
	}
	return steps, words[1:], nil
}

// mapIDs follows user_namespaces(7): a user may map a group only after giving up setgroups.
func mapIDs() error {
	ids, _ := syscall.Getenv(Variable)
	user, group, asked := strings.Cut(ids, ":")
	if !asked {
		return nil
	}
	if err := write("/proc/self/uid_map", user+" "+user+" 1"); err != nil {
		return err
	}
	if err := write("/proc/self/setgroups", "deny"); err != nil {
		return err
	}
	return write("/proc/self/gid_map", group+" "+group+" 1")
}

func write(path, text string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, []byte(text))
	_ = unix.Close(fd)
	return err
}

func apply(steps []Step) error {
	// Every source is taken first, since a step may cover that of a later one.
	sources := make([]int, len(steps))
	for i, step := range steps {
		if step.Action != Writable && step.Action != ReadOnly {
			continue
		}
		source, err := take(step.Source)
		if err != nil {
			return failure{"take " + step.Source, err}
		}
		sources[i] = source
	}
	var empties []int
	for i, step := range steps {
		if err := step.apply(sources[i]); err != nil {
			return failure{"mount " + step.Path, err}
		}
		if step.Action == Empty {
			empty, err := unix.Open(step.Path, unix.O_PATH|unix.O_CLOEXEC, 0)
			if err != nil {
				return failure{"open " + step.Path, err}
			}
			empties = append(empties, empty)
		}
	}
	for _, empty := range slices.Backward(empties) {
		if err := freeze(empty, "", unix.AT_EMPTY_PATH); err != nil {
			return failure{"make a hidden folder read-only", err}
		}
	}
	return nil
}

func (s Step) apply(source int) error {
	switch s.Action {
	case Freeze:
		return freeze(unix.AT_FDCWD, s.Path, unix.AT_RECURSIVE)
	case Empty:
		makeFolder(s.Path)
		return unix.Mount("tmpfs", s.Path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700")
	case Link:
		return unix.Symlink(s.Source, s.Path)
	case Relink:
		link, err := take(s.Source)
		if err != nil {
			return err
		}
		// Bubblewrap remounts whatever is not read-only yet, by its path, which would follow the link.
		return Step{Action: ReadOnly, Path: s.Path}.apply(link)
	case Enter:
		return unix.Chdir(s.Path)
	case ReadOnly:
		if err := freeze(source, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE); err != nil {
			return err
		}
	}
	return attach(source, s.Path)
}

func take(path string) (int, error) {
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_SYMLINK_NOFOLLOW
	return unix.OpenTree(unix.AT_FDCWD, path, flags)
}

func freeze(fd int, path string, flags uint) error {
	return unix.MountSetattr(fd, path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// attach mounts source at path, which it makes if an earlier step has covered it.
func attach(source int, path string) error {
	var stat unix.Stat_t
	if err := unix.Fstat(source, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		makeFolder(path)
	} else {
		makeFolder(parent(path))
		_ = unix.Mknod(path, unix.S_IFREG|0o600, 0) // it usually exists
	}
	return unix.MoveMount(source, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// makeFolder leaves it to the mount to report a failure.
func makeFolder(path string) {
	if path != "" && unix.Mkdir(path, 0o700) == unix.ENOENT {
		makeFolder(parent(path))
		_ = unix.Mkdir(path, 0o700)
	}
}

func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

// dropRights keeps even root from unmounting. In a further user namespace the command has the right
// again, but there the kernel locks the mounts that it inherits.
func dropRights() error {
	if err := unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_SYS_ADMIN, 0, 0, 0); err != nil {
		return err
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable = 0 // which also empties the ambient set
	return unix.Capset(&header, &sets[0])
}

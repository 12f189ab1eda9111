package workspace

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"loopx/workers/privacy"
	"loopx/workers/protect"
	"loopx/workers/workspace/ignore"
)

// transcripts is where dsh keeps its sessions in a project.
const transcripts = ".local/.dsh-sessions"

// builtinIgnores are what tools leave behind even in a project with no ignore file. The user's rules override them.
const builtinIgnores = "node_modules/\n__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.venv/\n.DS_Store\n"

// view decides which paths are looked at, and which of them are the project's.
// It is read when a turn begins and then frozen, so that the turn cannot hide its work.
type view struct {
	// Prefix is the project's folder within its repository: "" or ending in a slash.
	Prefix string
	// Ignores maps a folder, written like Prefix and from the same top, to the text of its ignore rules.
	Ignores map[string]string
	// Tracked is what git tracks, sorted. Like the rest it is relative to the project.
	Tracked   []string
	Protected []string
	Skip      []string

	mu     sync.Mutex
	stacks map[string]*ignore.Stack
}

func newView(rules Rules) *view {
	v := &view{Ignores: map[string]string{"": builtinIgnores}, Skip: []string{transcripts}}
	for _, entry := range rules.Protected {
		glob, _ := protect.Split(entry)
		v.Protected = append(v.Protected, path.Clean(glob))
	}
	return v
}

// stack returns the rules in force in a folder, which is written like a key of Ignores.
func (v *view) stack(dir string) *ignore.Stack {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.stackLocked(dir)
}

func (v *view) stackLocked(dir string) *ignore.Stack {
	stack, ok := v.stacks[dir]
	if ok {
		return stack
	}
	if dir != "" {
		parent, _ := path.Split(dir[:len(dir)-1])
		stack = v.stackLocked(parent)
	}
	if v.stacks == nil {
		v.stacks = map[string]*ignore.Stack{}
	}
	v.stacks[dir] = stack.Push(dir, v.Ignores[dir])
	return v.stacks[dir]
}

// addIgnores appends rules to a folder's.
func (v *view) addIgnores(dir, text string) {
	if text == "" {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.Ignores[dir] += "\n" + text
	if _, built := v.stacks[dir]; built {
		v.stacks = nil
	}
}

func (v *view) addTracked(paths []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.Tracked = append(v.Tracked, paths...); !slices.IsSorted(v.Tracked) {
		slices.Sort(v.Tracked)
	}
}

// tracks reports whether git tracks the path, or anything under it.
func (v *view) tracks(file string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, found := slices.BinarySearch(v.Tracked, file); found {
		return true
	}
	i, _ := slices.BinarySearch(v.Tracked, file+"/")
	return i < len(v.Tracked) && strings.HasPrefix(v.Tracked[i], file+"/")
}

// matches reports whether the ignore rules match the path or one of its folders.
func (v *view) matches(file string, isDir bool) bool {
	dir, _ := path.Split(file)
	if dir != "" && v.matches(dir[:len(dir)-1], true) {
		return true
	}
	return v.stack(v.Prefix+dir).Match(v.Prefix+file, isDir)
}

func (v *view) ignored(file string) bool { return v.matches(file, false) && !v.tracks(file) }

// private reports whether the file looks like a secret that git does not know.
func (v *view) private(file string) bool { return privacy.SecretFile(file) && !v.tracks(file) }

func (v *view) skips(file string) bool {
	return slices.ContainsFunc(v.Skip, func(skip string) bool { return within(skip, file) })
}

// singlesOut reports whether a protected glob means an ignored file. "tests" and "tests/**" do not
// mean the logs and caches that running the tests leaves there, unless that folder is itself ignored.
func (v *view) singlesOut(file string) bool {
	return slices.ContainsFunc(v.Protected, func(glob string) bool {
		if !covers(glob, file) {
			return false
		}
		byName := strings.Trim(path.Base(glob), "*") != "" && (glob == file || doublestar.MatchUnvalidated(glob, file))
		root := fixedPart(glob)
		return byName || root != "." && v.matches(root, true)
	})
}

// enters reports whether an ignored folder is looked into: only on the way to a tracked or protected file.
func (v *view) enters(dir string) bool {
	return v.tracks(dir) || slices.ContainsFunc(v.Protected, func(glob string) bool {
		root := fixedPart(glob)
		return within(dir, root) || within(root, dir) && v.matches(root, true)
	})
}

// sees reports whether a scan would record the file.
func (v *view) sees(file string) bool {
	dir := path.Dir(file)
	return !v.skips(file) && (dir == "." || !v.matches(dir, true) || v.tracks(file) || v.enters(dir) && v.singlesOut(file))
}

// fixedPart returns the path that a glob starts with.
func fixedPart(glob string) string {
	if !strings.ContainsAny(glob, `*?[{\`) {
		return glob
	}
	root, _ := doublestar.SplitPattern(glob)
	return root
}

// within reports whether file is dir or lies under it.
func within(dir, file string) bool {
	return strings.HasPrefix(file, dir) && (len(file) == len(dir) || file[len(dir)] == '/')
}

// covers reports whether a glob matches the file or one of its folders. A name such as "[id].ts" also means itself.
func covers(glob, file string) bool {
	glob = path.Clean(glob)
	return glob == "." || within(glob, file) || doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file)
}

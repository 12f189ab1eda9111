package protect

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"loopx/events"
)

// Needed returns globs of the files that a goal's checks cannot run without. What the person
// protected by name, or what runs as anything but a check, is not among them.
func Needed(s events.Settings, accepts []string) []string {
	checks := finder{project: path.Join("/", s.Runner.Project)}
	checks.checks(s, accepts)
	others := finder{project: checks.project}
	others.surroundings(s)
	return slices.DeleteFunc(checks.needed, func(glob string) bool {
		return slices.ContainsFunc(others.entries, func(entry string) bool {
			other, section := Split(entry)
			return !strings.HasPrefix(section, scriptSection) && covers(other, unescape(glob))
		})
	})
}

// MayCreate reports whether a turn may make a protected file that is not among base, the files that
// it started from. It may if the file is Needed and would displace none that the check obeys now.
func MayCreate(file string, needed, base []string) bool {
	matches := func(glob string) bool { return doublestar.MatchUnvalidated(glob, file) }
	if !slices.ContainsFunc(needed, matches) {
		return false
	}
	if path.Base(file) == Manifest && slices.Contains(needed, anyDepth+Manifest) {
		return true // one more package of a workspace
	}
	return !slices.ContainsFunc(base, func(other string) bool { return displaces(file, other) })
}

// displaces reports whether a check may be running on other, and would obey file instead.
func displaces(file, other string) bool {
	name := path.Base(file)
	if name == "pyproject.toml" { // pytest and tox run without one, unless there is nothing to test
		return path.Ext(other) == ".py"
	}
	if _, above := within(path.Join("/", path.Dir(other)), path.Join("/", file)); !above {
		return false
	}
	for program, r := range runners {
		rivals := slices.Contains(r.needs, name) && r.looksFor(path.Base(other))
		if rivals && (program != "make" || path.Dir(other) == path.Dir(file)) { // only make never looks above
			return true
		}
	}
	return false
}

// looksFor reports whether a runner may take what to do from a file of that name.
func (r runner) looksFor(name string) bool {
	if r.scripts {
		return name == Manifest
	}
	return slices.ContainsFunc(r.reads, func(entry string) bool {
		glob, _ := Split(entry)
		return doublestar.MatchUnvalidated(glob, name)
	})
}

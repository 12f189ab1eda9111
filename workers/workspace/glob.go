package workspace

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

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
	return glob == "." || within(glob, file) ||
		doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file)
}

func anyCovers(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return covers(glob, file) })
}

// mayReach reports whether a glob could cover something in a folder.
func mayReach(glob, dir string) bool {
	root := fixedPart(path.Clean(glob))
	return root == "." || within(dir, root) || within(root, dir)
}

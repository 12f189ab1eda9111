package privacy

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Path is an absolute directory, and the label that stands for it in stored text.
type Path struct{ Dir, Label string }

// pathForms gives each directory as named, with its links resolved, and as in a file: URL.
func pathForms(paths []Path) (forms []Path) {
	for _, path := range paths {
		for _, dir := range []string{filepath.Clean(path.Dir), resolved(path.Dir)} {
			for _, form := range []string{dir, (&url.URL{Path: dir}).EscapedPath()} {
				known := slices.ContainsFunc(forms, func(other Path) bool { return other.Dir == form })
				if filepath.IsAbs(form) && form != "/" && !known {
					forms = append(forms, Path{validUTF8(form), path.Label})
				}
			}
		}
	}
	return forms
}

// resolvedDirs spares every turn the walk along the same few directories.
var resolvedDirs, _ = lru.New[string, string](16) // fails only for a size below 1

func resolved(dir string) string {
	target, known := resolvedDirs.Get(dir)
	if !known {
		target, _ = filepath.EvalSymlinks(dir)
		resolvedDirs.Add(dir, target)
	}
	return target
}

func (r *Redactor) pathSpans(text string) (found []span) {
	for _, path := range r.paths {
		for start, end := range occurrences(text, path.Dir) {
			if r.pathStartsAfter(text[:start], path.Dir) && nameEndsBefore(text[end:]) {
				found = append(found, span{start, end, path.Label})
			}
		}
	}
	return found
}

// pathStartsAfter tells an absolute path from the rest of a longer path or of a URL.
func (r *Redactor) pathStartsAfter(before, dir string) bool {
	if endsInEscape(before) || strings.HasSuffix(before, "://") {
		return true
	}
	if slices.ContainsFunc(r.paths, func(p Path) bool { return p.Label != "" && strings.HasSuffix(before, p.Label) }) {
		return false
	}
	start := skipBack(before, len(before), func(c byte) bool { return isDotted(c) || c >= utf8.RuneSelf })
	name := before[start:]
	last, _ := utf8.DecodeLastRuneInString(name)
	switch {
	case last >= utf8.RuneSelf && name != "" && !unicode.IsLetter(last):
		return true
	case strings.HasSuffix(before[:start], "/"):
		return false
	case name == "":
		return !hasAnySuffix(before, "}", "*")
	case last >= utf8.RuneSelf: // Chinese puts no space before a path, but 源码/root is a relative one
		return strings.Count(dir, "/") > 1
	default: // a removed line of a diff, or a flag such as -I
		return name[0] == '-' && len(name) <= 2
	}
}

// nameEndsBefore tells /root and "/root." from /rooted and /root.bak.
func nameEndsBefore(after string) bool {
	next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, "."))
	return !unicode.IsLetter(next) && !unicode.IsDigit(next) && next != '_' && next != '-'
}

package protect

import (
	"errors"
	"regexp"

	"mvdan.cc/sh/v3/syntax"

	"loopx/aggregates"
)

// Limits on what is followed. A script that is past one is still protected itself.
const (
	maxScript = 1 << 20
	// maxFrames bounds the depth of what the shell parser makes.
	maxFrames = aggregates.MaxShellFrames
	// maxWrappers bounds the commands that run one another in one line, as in "env nice sh -c".
	maxWrappers = 32
	maxPath     = 4096
	// maxDescent bounds how much longer than the project's path cd may make the directory, which every word is joined to.
	maxDescent = 256
	// maxSteps bounds the scripts and the calls of make that one Reach follows.
	maxSteps = 2000
	// maxWork bounds the bytes that one Reach reads and makes. A call or a line counts stepWork besides its text.
	maxWork  = 32 << 20
	stepWork = 64
)

var (
	errLongScript = errors.New("it is over 1 MiB: split it")
	errDeepScript = aggregates.ErrDeepShell
)

// tooDeep finds a chain such as a && b && c, which is parsed in a loop but walked by recursion.
func tooDeep(file *syntax.File) (deep bool) {
	depth := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		switch {
		case node == nil: // the end of a node's children
			depth--
		case depth == maxFrames:
			deep = true
		default:
			depth++
		}
		return !deep
	})
	return deep
}

// budget is the work that is left.
type budget int

// spend reports whether there was that much left.
func (b *budget) spend(work int) bool {
	*b -= budget(work)
	return *b >= 0
}

// substitute replaces each match by its value, or by nothing once the budget is spent.
func (b *budget) substitute(pattern *regexp.Regexp, text string, value func(match string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		if text := value(match); b.spend(len(text)) {
			return text
		}
		return ""
	})
}

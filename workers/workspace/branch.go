package workspace

import (
	"context"
	"fmt"
	"strings"
	"time"

	"loopx/events"
	"loopx/workers/privacy"
)

// Branch is a goal's accepted work, to be committed in the user's repository.
type Branch struct {
	Name string
	// Squash makes one commit, with the subject Title, of all the steps that are new.
	Squash bool
	Title  string

	// Parent is the user's commit when the goal began, and Seen the newest that it has taken in. Both may be "".
	Parent, Seen string
	// Follows is the user's branch to whose directory the work is written back, or "".
	Follows string
	// Head is the goal's, which may hold uncommitted files.
	Head  events.Tree
	Steps []Step

	// Passed holds the trees that have passed the check. Check runs it on another, and is nil if none is wanted.
	Passed []events.Tree
	Check  func(context.Context, events.Tree) (Checked, error)
	// Consent is asked before uncommitted files are committed. Nil means no.
	Consent Consent
	Secrets []privacy.Secret
}

// Step is one change that the goal made to its head: an accepted turn, an undo, or a merge.
type Step struct {
	// Work is the change, once Theirs is taken out: the user's edits that lie within it.
	Work   events.Span
	Theirs []events.Span
	// Merged is the user's commit that it brings in.
	Merged string
	// Undoes is set if it takes earlier work back.
	Undoes bool

	// Text is the commit's message, as a model wrote it.
	Text   string
	TurnID string
	// Hash ties the commit to a point in the log, and would show a lost tail.
	Hash events.Digest
	Time events.Time
}

// Checked is how the check ended on a tree.
type Checked struct {
	Passed bool
	// Output says why not.
	Output string
	Took   time.Duration
}

// Consent decides whether the uncommitted files that the work needs may be committed with it.
type Consent func(*Need) bool

// Need is the refusal to commit work without some of the user's uncommitted files.
type Need struct {
	// Files are named from the project. Secret holds those of them that look like secrets, or hold one's value.
	Files, Secret []string
	// Output is the check's without the files, or "" if the work does not even apply.
	Output string
}

func (n *Need) Error() string {
	why := "the goal's work builds on"
	if n.Output != "" {
		why = "the check fails on the goal's work without"
	}
	text := fmt.Sprintf("%s your uncommitted changes to %s", why, Quoted(n.Files))
	if len(n.Secret) > 0 {
		text += fmt.Sprintf(" (%s may hold a secret)", Quoted(n.Secret))
	}
	return text
}

// Quoted names every one of the paths, as text.
func Quoted(paths []string) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = fmt.Sprintf("%q", path)
	}
	return strings.Join(names, ", ")
}

// Pulled says where a branch now stands, and how many commits it gained.
type Pulled struct {
	Branch, Head string
	Added        int
	// Uncommitted names the user's files that were committed with their consent.
	Uncommitted []string
}

package goaltest

import (
	"slices"
	"strings"

	"loopx/events"
)

// A stage's tree is a set of changes, which its id spells out: origin+turn1+you1.

func changesIn(tree events.Tree) []string { return strings.Split(tree.ID, "+") }

// with returns a tree that has one more change.
func with(tree events.Tree, change string) events.Tree {
	changes := append(changesIn(tree), change)
	slices.Sort(changes)
	tree.ID = strings.Join(slices.Compact(changes), "+")
	return tree
}

// beyond returns the changes that a tree has and another lacks.
func beyond(tree, other events.Tree) []string {
	return slices.DeleteFunc(changesIn(tree), func(change string) bool {
		return slices.Contains(changesIn(other), change)
	})
}

// merge does to a tree what a span did.
func merge(onto events.Tree, work events.Span) events.Tree {
	if work.To.IsZero() {
		return onto
	}
	removed := events.Tree{ID: strings.Join(beyond(work.From, work.To), "+")}
	onto.ID = strings.Join(beyond(onto, removed), "+")
	for _, change := range beyond(work.To, work.From) {
		onto = with(onto, change)
	}
	return onto
}

package workspace

import (
	"context"
	"path"
	"slices"
	"strings"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// edits lists the turn's work as changes to the tree checked out. What may not travel counts as ignored.
func (c *Copy) edits(ctx context.Context, rules Rules) ([]fileEdit, error) {
	c.view.skip(c.Dir, c.repo.Skip)
	now, err := c.scan(ctx, false)
	if err != nil {
		return nil, err
	}
	changed, err := c.repo.store.Diff(c.prepared, now)
	if err != nil {
		return nil, err
	}
	bySetup, err := c.repo.store.Diff(c.prepared, c.id)
	if err != nil {
		return nil, err
	}
	original := currentOf(bySetup)
	judge := newView(rules)
	judge.Ignores, judge.Tracked = c.view.Ignores, c.view.Tracked
	var edits []fileEdit
	for _, edit := range changed {
		if canonical(edit.From) == canonical(edit.To) || c.view.skips(edit.Path) {
			continue
		}
		e := judge.classify(gitstore.Edit{Path: edit.Path, From: canonical(edit.From), To: canonical(edit.To)})
		if !e.ignored && (e.private || slices.ContainsFunc(strings.Split(e.Path, "/"), isGitDir)) {
			e.ignored, e.singledOut = true, true
		}
		if e.private = false; !e.ignored {
			e.From = canonical(original(reversed(edit)))
		}
		if e.From != e.To {
			edits = append(edits, e)
		}
	}
	return edits, nil
}

// Inspect checks the folder against the rules.
func (c *Copy) Inspect(ctx context.Context, rules Rules) ([]events.Violation, error) {
	edits, err := c.edits(ctx, rules)
	if err != nil {
		return nil, err
	}
	violations, err := rules.violations(c.repo.store, c.id, edits)
	return gravest(violations), err
}

// Capture checks the turn's work and uploads it, less any path that breaks a rule.
// If it holds a secret value, nothing is uploaded and Tree is zero.
func (c *Copy) Capture(ctx context.Context, rules Rules) (Change, error) {
	store := c.repo.store
	if err := store.Init(); err != nil {
		return Change{}, err
	}
	if _, err := c.repo.fetch(ctx, c.tree); err != nil {
		return Change{}, err
	}
	edits, err := c.edits(ctx, rules)
	if err != nil {
		return Change{}, err
	}
	violations, err := rules.violations(store, c.id, edits)
	if err != nil {
		return Change{}, err
	}
	var tree events.Tree
	if !slices.ContainsFunc(violations, func(v events.Violation) bool { return v.Rule == events.RuleSecretLeak }) {
		id, err := store.Apply(c.id, allowed(edits, violations))
		if err != nil {
			return Change{}, err
		}
		if tree, err = c.repo.keep(ctx, id, c.tree); err != nil {
			return Change{}, err
		}
	}
	return describe(store, tree, edits, violations)
}

// allowed returns the edits that travel: not what is ignored, could not be read or breaks a rule, nor an
// edit that would take such a path's place by making it a folder, or its folder a file.
func allowed(edits []fileEdit, violations []events.Violation) []gitstore.Edit {
	refused, above := map[string]bool{}, map[string]bool{}
	for _, edit := range edits {
		refused[edit.Path] = edit.To.Mode == gitstore.Opaque
	}
	for _, violation := range violations {
		refused[violation.Path] = true
		for dir := path.Dir(violation.Path); dir != "."; dir = path.Dir(dir) {
			above[dir] = true
		}
	}
	var kept []gitstore.Edit
	for _, edit := range edits {
		held := edit.ignored || above[edit.Path]
		for file := edit.Path; file != "." && !held; file = path.Dir(file) {
			held = refused[file]
		}
		if !held {
			kept = append(kept, edit.Edit)
		}
	}
	return kept
}

func currentOf(later []gitstore.Edit) func(gitstore.Edit) gitstore.Node {
	nodes := map[string]gitstore.Node{}
	for _, edit := range later {
		nodes[edit.Path] = edit.To
	}
	return func(edit gitstore.Edit) gitstore.Node {
		if node, ok := nodes[edit.Path]; ok {
			return node
		}
		return edit.To
	}
}

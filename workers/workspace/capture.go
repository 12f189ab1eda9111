package workspace

import (
	"context"
	"path"
	"slices"
	"strings"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// Inspect checks what a check did to its copy against the rules. The setup runs the agent's code too, so what it did to
// the tree's files counts as well, and so does a new file that is protected by name.
func (c *Copy) Inspect(ctx context.Context, rules Rules) (violations []events.Violation, err error) {
	err = c.trees.with(ctx, []events.Tree{c.tree}, func([]gitstore.ID) error {
		work, err := c.work(ctx, rules.Protected)
		if err != nil {
			return err
		}
		edits := work.edits
		for _, edit := range c.bySetup {
			if edit.From.Exists() || work.singlesOut(edit.Path) {
				edits = append(edits, edit)
			}
		}
		slices.SortStableFunc(edits, func(a, b fileEdit) int { return strings.Compare(a.Path, b.Path) })
		violations, err = rules.violations(c.trees.store, c.id, edits)
		return err
	})
	if len(violations) > 0 {
		c.setup = setupRecord{} // or the next check would get what the setup made, unseen
	}
	return gravest(slices.Compact(violations)), err
}

// Capture checks the turn's work and keeps it, less any path that breaks a rule.
func (c *Copy) Capture(ctx context.Context, rules Rules) (change Change, err error) {
	err = c.trees.with(ctx, []events.Tree{c.tree}, func([]gitstore.ID) error {
		change, err = c.capture(ctx, rules)
		return err
	})
	return change, err
}

func (c *Copy) capture(ctx context.Context, rules Rules) (Change, error) {
	// What an agent does to an ignored file reaches nobody, so it breaks no protection.
	work, err := c.work(ctx, nil)
	if err != nil {
		return Change{}, err
	}
	violations, err := rules.violations(c.trees.store, c.id, work.edits)
	if err != nil {
		return Change{}, err
	}
	tree, err := c.keep(ctx, allowed(work.edits, violations))
	if err != nil {
		return Change{}, err
	}
	var whole events.Tree
	if len(violations) > 0 {
		leaked := slices.DeleteFunc(slices.Clone(violations), func(v events.Violation) bool {
			return v.Rule != events.RuleSecretLeak
		})
		whole, err = c.keep(ctx, allowed(work.edits, leaked))
		if err != nil {
			return Change{}, err
		}
	}
	change, err := describe(c.trees.store, tree, work.edits, violations)
	change.Whole = whole
	change.Unkept = work.unkept[:min(len(work.unkept), events.MaxListed)]
	return change, err
}

func (c *Copy) keep(ctx context.Context, edits []gitstore.Edit) (events.Tree, error) {
	if len(edits) == 0 && !c.tree.Snapshot && !c.tree.IsZero() {
		return c.tree, nil
	}
	id, err := c.trees.store.Apply(c.id, edits)
	if err != nil {
		return events.Tree{}, err
	}
	return c.trees.keep(ctx, id, c.tree)
}

// allowed returns the edits that a tree takes: not what is unkept or breaks a rule, nor an
// edit that would take such a path's place by making it a folder, or its folder a file.
func allowed(edits []fileEdit, violations []events.Violation) []gitstore.Edit {
	refused := map[string]bool{}
	above := map[string]bool{}
	for _, violation := range violations {
		refused[violation.Path] = true
		for dir := path.Dir(violation.Path); dir != "."; dir = path.Dir(dir) {
			above[dir] = true
		}
	}
	var kept []gitstore.Edit
	for _, edit := range edits {
		held := edit.unkept || above[edit.Path]
		for file := edit.Path; file != "." && !held; file = path.Dir(file) {
			held = refused[file]
		}
		if !held {
			kept = append(kept, edit.Edit)
		}
	}
	return kept
}

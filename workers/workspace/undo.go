package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// ChangedError refuses an undo that would overwrite later work. Nothing was touched.
type ChangedError struct{ Paths []string }

func (e *ChangedError) Error() string {
	return fmt.Sprintf("nothing was touched, because these have changed since: %s; put them back or move them away, and try again", listed(e.Paths))
}

// plan is a set of writes that is checked as a whole before any is made.
type plan struct {
	writes  map[string]gitstore.Edit
	refused []string
}

// add plans to turn edit.From into edit.To at a path that now holds current.
// An incidental file, such as an ignored log, that has changed since is left as it is.
func (p *plan) add(edit gitstore.Edit, current gitstore.Node, incidental bool) {
	switch {
	case current == edit.To, !reversible(edit):
	case current == edit.From:
		p.writes[edit.Path] = edit
	case !incidental:
		p.refused = append(p.refused, edit.Path)
	}
}

func reversible(edit gitstore.Edit) bool {
	return edit.From.Mode != gitstore.Opaque && edit.To.Mode != gitstore.Opaque
}

func reversed(edit gitstore.Edit) gitstore.Edit {
	return gitstore.Edit{Path: edit.Path, From: edit.To, To: edit.From}
}

func (p *plan) carryOut(w writer) error {
	var edits []gitstore.Edit
	for _, edit := range p.writes {
		edits = append(edits, edit)
		if !edit.To.Exists() {
			continue
		}
		if !w.store.Has(edit.To.ID) {
			return fmt.Errorf("%w (the content of %q)", ErrNoSnapshot, edit.Path)
		}
		for _, blocker := range w.blockers(edit.Path) {
			if removal, ok := p.writes[blocker]; !ok || removal.To.Exists() {
				p.refused = append(p.refused, blocker)
			}
		}
	}
	if len(p.refused) > 0 {
		slices.Sort(p.refused)
		return &ChangedError{slices.Compact(p.refused)}
	}
	return w.apply(edits)
}

// Undo takes a span's changes back, and returns the directory before and after: undoing that redoes.
// It returns a *ChangedError if any of those paths has changed since, and passes over what Irreversible lists.
// It is safe to repeat after a crash.
func (d *Directory) Undo(ctx context.Context, span events.Span) (events.Span, error) {
	from, to, err := d.readSpan(span)
	if err != nil {
		return events.Span{}, err
	}
	now, err := d.look(ctx, to, Rules{})
	if err != nil {
		return events.Span{}, err
	}
	p := &plan{writes: map[string]gitstore.Edit{}}
	if err := d.planFiles(p, from, to, now); err != nil {
		return events.Span{}, err
	}
	if err := d.planGitFiles(ctx, p, from, to, now); err != nil {
		return events.Span{}, err
	}
	refs, err := planRefs(ctx, p, from, to, now)
	if err != nil {
		return events.Span{}, err
	}
	if err := p.carryOut(writer{d.root, d.store}); err != nil {
		return events.Span{}, err
	}
	if len(refs) > 0 {
		if err := d.restoreRefs(ctx, from, to, refs); err != nil {
			return events.Span{}, err
		}
	}
	after, err := d.look(ctx, to, Rules{})
	if err != nil {
		return events.Span{}, err
	}
	return events.Span{From: now.tree(), To: after.tree()}, nil
}

// since returns what a path holds in the tree now, given what it held in the tree then.
func (d *Directory) since(then, now gitstore.ID) (func(gitstore.Edit) gitstore.Node, error) {
	edits, err := d.store.Diff(then, now)
	return currentOf(edits), err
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

func (d *Directory) planFiles(p *plan, from, to, now *snapshot) error {
	edits, err := fileEdits(d.store, from, to)
	if err != nil {
		return err
	}
	current, err := d.since(to.files, now.files)
	for _, edit := range edits {
		p.add(reversed(edit.Edit), current(edit.Edit), edit.ignored && !edit.private && !edit.singledOut)
	}
	return err
}

func (d *Directory) planGitFiles(ctx context.Context, p *plan, from, to, now *snapshot) error {
	edits, err := gitEdits(ctx, d.store, from, to)
	if err != nil {
		return err
	}
	later, err := gitEdits(ctx, d.store, to, now)
	if err != nil {
		return err
	}
	var plain []gitstore.Edit
	for _, edit := range later {
		plain = append(plain, edit.Edit)
	}
	current := currentOf(plain)
	for _, edit := range edits {
		inLostRepo := slices.ContainsFunc(from.repos, func(s repoState) bool {
			return within(s.Repo.Common, filepath.Join(d.root, edit.Path)) && !s.Repo.exists()
		})
		// A repository that the turn made keeps its ordinary settings.
		if !inLostRepo && (edit.runs || edit.From.Exists() || filepath.Base(edit.Path) == ".git") {
			p.add(reversed(edit.Edit), current(edit.Edit), !edit.runs)
		}
	}
	return nil
}

// planRefs returns the refs that the span lost and that are lost still, by path.
func planRefs(ctx context.Context, p *plan, from, to, now *snapshot) (map[string]bool, error) {
	lost, err := lostRefs(ctx, from.repos, to.repos)
	if err != nil || len(lost) == 0 {
		return nil, err
	}
	left := map[string]string{}
	for _, ref := range lost {
		left[ref.path] = ref.now
	}
	still, err := lostRefs(ctx, from.repos, now.repos)
	paths := map[string]bool{}
	for _, ref := range still {
		if id, ok := left[ref.path]; ok && id != ref.now {
			p.refused = append(p.refused, ref.path)
		} else if ok {
			paths[ref.path] = true
		}
	}
	return paths, err
}

// restoreRefs looks again first, because refs that only a broken configuration hid are back with it.
func (d *Directory) restoreRefs(ctx context.Context, from, to *snapshot, paths map[string]bool) error {
	now, err := d.look(ctx, to, Rules{})
	if err != nil {
		return err
	}
	lost, err := lostRefs(ctx, from.repos, now.repos)
	if err != nil {
		return err
	}
	for _, ref := range lost {
		ok, err := ref.restorable(ctx)
		if ok && paths[ref.path] && !ref.repoGone {
			err = ref.restore(ctx)
		}
		if err != nil {
			return fmt.Errorf("the files are back, but %s is not: %w", ref.path, err)
		}
	}
	return nil
}

// Irreversible lists what Undo must leave as it is: project files whose content was not kept,
// and repositories and commits that git no longer has.
func (d *Directory) Irreversible(ctx context.Context, span events.Span) ([]string, error) {
	from, to, err := d.readSpan(span)
	if err != nil {
		return nil, err
	}
	edits, err := fileEdits(d.store, from, to)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, edit := range edits {
		if !reversible(edit.Edit) && (!edit.ignored || edit.From.Exists()) {
			paths = append(paths, edit.Path)
		}
	}
	lost, err := lostRefs(ctx, from.repos, to.repos)
	for _, ref := range lost {
		if ok, err := ref.restorable(ctx); err != nil {
			return nil, err
		} else if !ok {
			paths = append(paths, ref.path)
		}
	}
	return paths, err
}

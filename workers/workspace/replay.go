package workspace

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"loopx/workers/workspace/gitstore"
)

// change is a step as git would commit it. Its paths are from the repository's top.
type change struct {
	Step
	edits []gitstore.Edit
	// merged holds the files of the commit that it merges. If the base lacks that commit, incoming is what it changed,
	// and after is the goal's own version of those files.
	merged, after files
	incoming      []gitstore.Edit
	isMerge       bool
}

// draft is a commit that is yet to be written.
type draft struct {
	text    string
	steps   []Step
	changed files
	merges  []string
}

// replay applies the goal's changes, and no others, to a commit's files.
type replay struct {
	*delivery
	// taken holds the paths that are committed as the goal has them, with what the user changed there.
	taken pathSet
	// settled holds those at which the commit already has all that the goal does.
	settled pathSet

	// prelude is the user's part of the taken files.
	prelude files
	tip     files
	// held has the edits that do not apply so far. A later one may make up for them.
	held   map[string]heldEdit
	drafts []draft
	// changed is what the step at hand has done.
	changed files
}

type heldEdit struct {
	gitstore.Edit
	// mixed is set if the user edited the file between From and To.
	mixed bool
}

// replay works out the commits that follow the base, if these uncommitted files are committed too.
func (d *delivery) replay(ctx context.Context, taken []string) (*replay, error) {
	p := &replay{
		delivery: d, taken: pathSet{}, settled: pathSet{}, prelude: files{}, tip: maps.Clone(d.base),
		held: map[string]heldEdit{},
	}
	first, last := files{}, map[string]int{}
	for i, change := range d.changes {
		for _, edit := range change.edits {
			if _, seen := first[edit.Path]; !seen {
				first[edit.Path] = edit.From
			}
			last[edit.Path] = i
		}
	}
	head, err := d.asCommitted(ctx, d.head.at(slices.Concat(taken, first.paths())))
	if err != nil {
		return nil, err
	}
	for file, from := range first {
		p.settled[file] = from != d.base[file] && head[file] == d.base[file]
	}
	p.changed = p.prelude
	for _, file := range taken {
		p.taken[file] = true
		from, touched := first[file]
		if !touched || from.Mode == gitstore.Opaque {
			from = head[file]
		}
		p.set(file, from)
	}
	if len(p.prelude) > 0 {
		p.drafts = []draft{{text: "Add the uncommitted changes that the work needs", changed: p.prelude}}
	}
	for i, change := range d.changes {
		p.changed = files{}
		if err := p.apply(ctx, change); err != nil {
			return nil, err
		}
		for _, file := range taken {
			if at, touched := last[file]; touched && at == i {
				p.set(file, head[file])
			}
		}
		p.record(change)
	}
	p.holdReplaced()
	return p, nil
}

// holdReplaced holds the committed files that stand where the work has a folder, or in what it has as a file.
func (p *replay) holdReplaced() {
	for file, node := range p.tip {
		for dir := path.Dir(file); node.Exists() && dir != "."; dir = path.Dir(dir) {
			if !p.tip[dir].Exists() {
				continue
			}
			replaced := dir
			if p.head[dir].Exists() {
				replaced = file
			}
			p.held[replaced] = heldEdit{mixed: true}
		}
	}
}

// at returns what stands at some paths, nothing too.
func (f files) at(paths []string) files {
	some := make(files, len(paths))
	for _, file := range paths {
		some[file] = f[file]
	}
	return some
}

func (p *replay) set(file string, node gitstore.Node) {
	delete(p.held, file)
	if p.tip[file] != node {
		p.tip[file] = node
		p.changed[file] = node
	}
}

func (p *replay) record(change change) {
	next := draft{text: change.Text, steps: []Step{change.Step}, changed: p.changed}
	if change.isMerge {
		next.merges = []string{change.Merged}
	}
	p.drafts = append(p.drafts, next)
}

func (p *replay) apply(ctx context.Context, change change) error {
	moved := p.movedFromUncommitted(change.edits)
	for _, edit := range change.edits {
		switch {
		case p.taken[edit.Path]:
			p.set(edit.Path, edit.To)
		case p.settled[edit.Path] && !change.isMerge:
		case moved[edit.Path]:
			p.held[edit.Path] = heldEdit{Edit: edit, mixed: true}
		default:
			if err := p.edit(ctx, edit); err != nil {
				return err
			}
		}
	}
	if change.Merged == "" {
		return nil
	}
	return p.join(ctx, change)
}

// movedFromUncommitted returns the new files that are uncommitted ones under another path.
func (p *replay) movedFromUncommitted(edits []gitstore.Edit) pathSet {
	ids, names := gitstore.Set{}, map[string]bool{}
	for _, edit := range edits {
		committed := edit.From.ID == p.tip[edit.Path].ID || edit.From.ID == p.origin[edit.Path].ID
		if !edit.To.Exists() && !committed {
			ids[edit.From.ID] = true
			names[path.Base(edit.Path)] = true
		}
	}
	moved := pathSet{}
	for _, edit := range edits {
		isNew := !edit.From.Exists() && edit.To != p.tip[edit.Path]
		moved[edit.Path] = isNew && (ids[edit.To.ID] || names[path.Base(edit.Path)])
	}
	return moved
}

func (p *replay) edit(ctx context.Context, edit gitstore.Edit) error {
	// What starts from committed content has nothing else of the user's in it.
	if edit.From == p.base[edit.Path] && !p.joined(edit.Path) {
		p.set(edit.Path, edit.To)
		return nil
	}
	next := heldEdit{Edit: edit}
	if earlier, is := p.held[edit.Path]; is && edit.From != p.tip[edit.Path] {
		next.From = earlier.From
		next.mixed = earlier.mixed || earlier.To != edit.From
	}
	return p.try(ctx, next)
}

// joined reports whether a merge has changed a file since the base.
func (p *replay) joined(file string) bool {
	return slices.ContainsFunc(p.drafts, func(earlier draft) bool {
		_, changed := earlier.changed[file]
		return changed && len(earlier.merges) > 0
	})
}

// try applies an edit, or holds it.
func (p *replay) try(ctx context.Context, edit heldEdit) error {
	p.held[edit.Path] = edit
	if edit.mixed && edit.To != p.tip[edit.Path] {
		return nil
	}
	node, ok, err := p.merge(ctx, p.tip[edit.Path], edit.Edit)
	if ok {
		p.set(edit.Path, node)
	}
	return err
}

// join brings in what a merged commit has and the goal's trees do not show: what lies outside them, and what they
// held before it was committed.
func (p *replay) join(ctx context.Context, change change) error {
	for _, edit := range change.incoming {
		after, shown := change.after[edit.Path]
		if shown && after == p.tip[edit.Path] {
			continue
		}
		node, ok, err := p.merge(ctx, p.tip[edit.Path], edit)
		if err != nil {
			return err
		}
		if ok && node != p.tip[edit.Path] { // a conflict is one that the goal has resolved
			p.tip[edit.Path] = node
			p.changed[edit.Path] = node
		}
	}
	for file, edit := range p.held {
		if !edit.mixed && edit.From == p.origin[file] && p.tip[file] == change.merged[file] {
			p.set(file, edit.To) // the goal's merge of the two
		} else if err := p.try(ctx, edit); err != nil {
			return err
		}
	}
	return nil
}

// merge applies an edit to another version of its file, by lines, and reports whether it could.
func (d *delivery) merge(ctx context.Context, ours gitstore.Node, edit gitstore.Edit) (gitstore.Node, bool, error) {
	from, to := edit.From, edit.To
	switch {
	case ours == from:
		return to, true, nil
	case ours == to || from == to:
		return ours, true, nil
	case !ours.Mode.IsRegular() || !from.Mode.IsRegular() || !to.Mode.IsRegular():
		return ours, false, nil
	}
	merged := ours
	if from.Mode != to.Mode {
		merged.Mode = to.Mode
	}
	if ours.ID == from.ID {
		merged.ID = to.ID
	}
	if ours.ID == from.ID || ours.ID == to.ID || from.ID == to.ID {
		return merged, true, nil
	}
	if err := d.converter.fetch(ctx, ours, from, to); err != nil {
		return ours, false, err
	}
	id, err := d.store.MergeText(ctx, from.ID, ours.ID, to.ID)
	if err != nil {
		return ours, false, fmt.Errorf("merge %q: %w", edit.Path, err)
	}
	merged.ID = id
	return merged, !id.IsZero(), nil
}

// commits returns the drafts that are worth writing. A step that changes nothing goes into its neighbour's.
func (p *replay) commits() (commits []draft) {
	var idle []Step
	isMerge := func(each draft) bool { return len(each.merges) > 0 }
	for _, each := range p.drafts {
		if len(each.changed) == 0 && !isMerge(each) {
			idle = append(idle, each.steps...)
			continue
		}
		each.steps = append(idle, each.steps...)
		idle = nil
		commits = append(commits, each)
	}
	if len(commits) == 0 {
		return nil
	}
	last := &commits[len(commits)-1]
	last.steps = append(last.steps, idle...)
	if !p.Squash {
		return commits
	}
	all := draft{changed: files{}}
	var texts []string
	for _, each := range commits {
		texts = append(texts, each.text)
		all.steps = append(all.steps, each.steps...)
		all.merges = append(all.merges, each.merges...)
		maps.Copy(all.changed, each.changed)
	}
	all.text = squashedText(p.Title, texts)
	return []draft{all}
}

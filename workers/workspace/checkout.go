package workspace

import (
	"context"
	"maps"
	"strings"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// checkOut returns the project's tree as a checkout of these committed files would have it. A file that git takes
// for the goal's own version keeps that one's bytes, so that a tree which has passed is known again.
func (d *delivery) checkOut(ctx context.Context, committed files) (gitstore.ID, error) {
	project := maps.Clone(committed)
	maps.DeleteFunc(project, func(file string, _ gitstore.Node) bool { return !strings.HasPrefix(file, d.prefix) })
	edits := differences(d.head, project)
	for i := range edits {
		edits[i].Path = strings.TrimPrefix(edits[i].Path, d.prefix)
	}
	im := importer{store: d.store, user: d.user, prefix: d.prefix, head: d.headID}
	edits, err := im.checkedOut(ctx, edits)
	if err != nil {
		return gitstore.ID{}, err
	}
	ours := files{}
	for _, edit := range edits {
		if edit.To.Mode.IsRegular() && !d.exact {
			ours[d.prefix+edit.Path] = edit.From
		}
	}
	ours, err = d.asCommitted(ctx, ours)
	if err != nil {
		return gitstore.ID{}, err
	}
	differing := files{}
	var submodules []gitstore.Edit
	for _, edit := range edits {
		file := d.prefix + edit.Path
		switch {
		case edit.To.Mode == gitstore.Opaque:
			submodules = append(submodules, edit)
		case edit.To.Exists() && ours[file] == edit.To:
		case !edit.From.Exists() && tooLarge(d.user.Top+"/"+file): // it reaches a copy like an ignored file
		default:
			differing[file] = edit.To
		}
	}
	differing, err = d.converter.smudge(ctx, differing)
	if err != nil {
		return gitstore.ID{}, err
	}
	tree, err := d.store.Apply(d.headID, differing.edits(d.prefix))
	if err != nil {
		return gitstore.ID{}, err
	}
	return withSubmodules(ctx, im, tree, submodules)
}

func tooLarge(file string) bool { return disk.StampAt(file).Size > maxFile }

// withSubmodules adds the committed files of those submodules that the user has checked out.
func withSubmodules(ctx context.Context, im importer, tree gitstore.ID, links []gitstore.Edit) (gitstore.ID, error) {
	for _, link := range links {
		ours, err := im.store.Lookup(im.head, link.Path)
		if err != nil {
			return tree, err
		}
		inside, err := im.submoduleFiles(ctx, gitstore.Edit{Path: link.Path, To: link.To}, ours)
		if err != nil {
			return tree, err
		}
		tree, err = im.store.Apply(tree, inside)
		if err != nil {
			return tree, err
		}
	}
	return tree, nil
}

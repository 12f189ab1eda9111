package workspace

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"loopx/workers/protect"
	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// work is what commands did to a copy, judged by the ignore rules that they left.
type work struct {
	// edits are changes to the copy's tree, and to protected files outside it.
	edits []fileEdit
	// unkept names what else changed, from the project.
	unkept []string

	copy      *Copy
	view      *view
	protected []string
	// unread are the project's files that may have changed.
	unread []*changedFile
}

type changedFile struct {
	path string // from the top
	edit gitstore.Edit
	// fit is set once the file has been stored.
	fit bool
}

// work lists the copy and stores what has changed. protected holds entries as in Rules.
func (c *Copy) work(ctx context.Context, protected []string) (*work, error) {
	if err := c.list(ctx); err != nil {
		return nil, err
	}
	w := &work{copy: c, view: c.survey.view(ctx, c.top)}
	for _, entry := range protected {
		glob, _ := protect.Split(entry)
		w.protected = append(w.protected, path.Clean(glob))
	}
	disk.Compare("", c.start, c.left, w.visit)
	if err := w.view.err(); err != nil {
		return nil, err
	}
	if err := inParallel(ctx, w.unread, w.read); err != nil {
		return nil, err
	}
	for _, file := range w.unread {
		afterSetup, bySetup := c.bySetup[file.edit.Path]
		switch {
		case !file.fit:
			w.leave(file.path, file.edit.From)
		case file.edit.From != file.edit.To && (!bySetup || afterSetup.To != file.edit.To):
			w.edits = append(w.edits, fileEdit{Edit: file.edit})
		}
	}
	slices.Sort(w.unkept)
	w.unkept = slices.Compact(w.unkept)
	return w, nil
}

func (w *work) visit(file string, before, after *disk.Entry) (enter bool) {
	if w.view.skips(file) {
		return false
	}
	if isFile(before) || isFile(after) {
		w.visitFile(file, before, after)
	}
	if after.Folder() && after.Closed {
		w.unkept = append(w.unkept, w.view.fromProject(file)+"/")
		return false
	}
	folder := after
	if !after.Folder() {
		folder = before
	}
	return folder.Folder() && !w.setAside(file, folder)
}

func isFile(e *disk.Entry) bool { return e != nil && e.GitMode() != 0 }

// setAside reports whether a folder holds only dependencies or what was built, so that nobody need hear of it.
func (w *work) setAside(file string, folder *disk.Entry) bool {
	dir, _ := path.Split(file)
	if wanted := w.copy.wanted.Find(file); wanted.Folder() && !wanted.Extra {
		return false
	}
	if !isGenerated(strings.TrimPrefix(dir, w.view.prefix), folder) || !w.view.barren(file+"/") {
		return false
	}
	inside := w.view.fromProject(file)
	return !slices.ContainsFunc(w.protected, func(glob string) bool {
		return within(inside, fixedPart(glob)) || within(fixedPart(glob), inside) && w.ignoresRoot(glob)
	})
}

func (w *work) visitFile(file string, before, after *disk.Entry) {
	dir, _ := path.Split(file)
	changed := &changedFile{path: file, edit: gitstore.Edit{Path: w.view.fromProject(file)}}
	wanted := w.copy.wanted.Find(file)
	if isFile(wanted) && !wanted.Extra {
		changed.edit.From = nodeOf(wanted)
	}
	if isFile(after) {
		changed.edit.To.Mode = after.GitMode()
	}
	tracked := changed.edit.From.Exists()
	switch {
	case !tracked && w.untouched(file, before, after):
	case tracked || isFile(after) && w.view.counts(w.view.folder(dir), file):
		w.unread = append(w.unread, changed)
	case isFile(after) || before.Extra:
		w.leave(file, gitstore.Node{})
	}
}

// untouched reports whether an extra was only written anew as it was.
func (w *work) untouched(file string, before, after *disk.Entry) bool {
	return isFile(before) && isFile(after) && before.Extra && before.Size == after.Size && before.Mode == after.Mode &&
		sameContent(w.view.top+"/"+file, w.copy.top+"/"+file)
}

func (w *work) read(file *changedFile) (err error) {
	if to := &file.edit.To; to.Exists() {
		to.ID, err = storeFile(w.copy.trees.store, w.copy.top+"/"+file.path, to.Mode)
	}
	if errors.Is(err, errUnfit) {
		return nil
	}
	file.fit = true
	return err
}

// leave notes a changed file that no tree takes. An ignored folder, or one beside the project, is named as a whole.
func (w *work) leave(file string, from gitstore.Node) {
	dir, _ := path.Split(file)
	inside := w.view.fromProject(file)
	name := inside
	if !strings.HasPrefix(file, w.view.prefix) {
		rest := strings.TrimLeft(inside, "./")
		if folder, _, deeper := strings.Cut(rest, "/"); deeper {
			name = inside[:len(inside)-len(rest)] + folder + "/"
		}
		w.unkept = append(w.unkept, name)
		return
	}
	if at := w.view.folder(dir).ignoredAt; at != "" && !from.Exists() {
		name = w.view.fromProject(at)
	}
	if path.Base(file) != ".DS_Store" {
		w.unkept = append(w.unkept, name)
	}
	if from.Exists() || w.singlesOut(inside) {
		edit := gitstore.Edit{Path: inside, From: from, To: gitstore.Node{Mode: gitstore.Opaque}}
		w.edits = append(w.edits, fileEdit{Edit: edit, unkept: true})
	}
}

// singlesOut reports whether a protected glob means an ignored file. "tests" and "tests/**" do not
// mean the logs and caches that running the tests leaves there, unless that folder is itself ignored.
func (w *work) singlesOut(file string) bool {
	return slices.ContainsFunc(w.protected, func(glob string) bool {
		named := strings.Trim(path.Base(glob), "*") != ""
		byName := named && (glob == file || doublestar.MatchUnvalidated(glob, file))
		return covers(glob, file) && (byName || w.ignoresRoot(glob))
	})
}

func (w *work) ignoresRoot(glob string) bool {
	root := fixedPart(glob)
	return root != "." && w.view.folder(w.view.prefix+root+"/").ignoredAt != ""
}

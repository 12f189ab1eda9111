package workspace

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"loopx/events"
	"loopx/workers/protect"
	"loopx/workers/workspace/gitstore"
)

// fileEdit is a changed file, and what kind of file it is.
type fileEdit struct {
	gitstore.Edit
	// ignored files are not the project's: they are outside its scope, count and patch.
	ignored bool
	// singledOut is set for an ignored file that is protected all the same.
	singledOut bool
	// private files look like secrets and are not tracked, so git could not bring them back.
	private bool
}

func (v *view) classify(edit gitstore.Edit) fileEdit {
	ignored := v.ignored(edit.Path)
	return fileEdit{edit, ignored, ignored && v.singlesOut(edit.Path), v.private(edit.Path)}
}

// violations returns every edit to base that breaks a rule, each under the gravest rule that it breaks.
func (r Rules) violations(store gitstore.Store, base gitstore.ID, edits []fileEdit) ([]events.Violation, error) {
	changed := make([]gitstore.Edit, len(edits))
	for i, edit := range edits {
		changed[i] = edit.Edit
	}
	// inTree applies protect.MayCreate and protect.Follow, so every judgement must start with it.
	r, err := r.inTree(store, base, changed)
	if err != nil {
		return nil, err
	}
	r, err = r.throughLinks(store, base)
	if err != nil {
		return nil, err
	}
	before := gitstore.Set{}
	for _, edit := range edits {
		before[edit.From.ID] = before[edit.From.ID] || !edit.ignored && !edit.private
	}
	var found []events.Violation
	for _, edit := range edits {
		rule, err := r.broken(store, edit, before[edit.To.ID])
		if err != nil {
			return nil, err
		} else if rule != "" {
			found = append(found, events.Violation{Path: edit.Path, Rule: rule})
		}
	}
	return found, nil
}

// broken returns the rule that an edit breaks, if any. moved means that the project held its content before.
func (r Rules) broken(store gitstore.Store, edit fileEdit, moved bool) (events.Rule, error) {
	if edit.private && edit.From.Exists() && edit.From.ID != edit.To.ID {
		return events.RuleSecretLost, nil
	}
	if edit.ignored && !edit.singledOut {
		return "", nil
	}
	if !edit.ignored && !moved {
		if name, err := r.leaked(store, edit.Edit); name != "" || err != nil {
			return events.RuleSecretLeak, err
		}
	}
	if touched, err := r.touchesProtected(store, edit.Edit); touched || err != nil {
		return events.RuleProtected, err
	}
	inScope := len(r.WriteScope) == 0 || slices.ContainsFunc(r.WriteScope, func(glob string) bool { return covers(glob, edit.Path) })
	switch {
	case edit.ignored:
	case r.ReadOnly:
		return events.RuleReadOnly, nil
	case !inScope:
		return events.RuleOutOfScope, nil
	}
	return "", nil
}

// leaked returns the name of a secret that the edit newly writes, in the file or as its name, or "".
func (r Rules) leaked(store gitstore.Store, edit gitstore.Edit) (string, error) {
	if len(r.Secrets) == 0 || !edit.To.Exists() {
		return "", nil
	}
	before, after, err := contents(store, edit)
	for _, secret := range r.Secrets {
		value := []byte(secret.Value)
		inName := len(value) > 0 && !edit.From.Exists() && strings.Contains(edit.Path, secret.Value)
		if inName || bytes.Contains(after, value) && !bytes.Contains(before, value) {
			return cmp.Or(secret.Name, "a secret"), err
		}
	}
	return "", err
}

func (r Rules) touchesProtected(store gitstore.Store, edit gitstore.Edit) (bool, error) {
	if slices.ContainsFunc(r.Unprotected, func(glob string) bool { return covers(glob, edit.Path) }) {
		return false, nil
	}
	for _, entry := range r.Protected {
		glob, section := protect.Split(entry)
		// A symlink in place of a protected path's folder decides what that path holds.
		if edit.To.Mode == gitstore.Symlink && strings.HasPrefix(fixedPart(path.Clean(glob)), edit.Path+"/") {
			return true, nil
		}
		if !covers(glob, edit.Path) {
			continue
		}
		plain := func(n gitstore.Node) bool { return !n.Exists() || n.Mode.IsRegular() }
		if section == "" || !plain(edit.From) || !plain(edit.To) {
			return true, nil
		}
		before, after, err := contents(store, edit)
		if err != nil || sectionDiffers(edit.Path, section, before, after) {
			return true, err
		}
	}
	return false, nil
}

// sectionDiffers counts a file that cannot be parsed as changed.
func sectionDiffers(file, section string, before, after []byte) bool {
	was, errBefore := protect.Section(file, section, before)
	is, errAfter := protect.Section(file, section, after)
	return was != is || errBefore != nil || errAfter != nil
}

// contents returns both sides of an edit. A side that is absent or opaque is empty.
func contents(store gitstore.Store, edit gitstore.Edit) (before, after []byte, err error) {
	if edit.From.Mode != gitstore.Opaque {
		before, err = store.Read(gitstore.Blob, edit.From.ID)
	}
	if err == nil && edit.To.Mode != gitstore.Opaque {
		after, err = store.Read(gitstore.Blob, edit.To.ID)
	}
	return before, after, err
}

// describe sums edits up for an event.
func describe(store gitstore.Store, tree events.Tree, edits []fileEdit, violations []events.Violation) (Change, error) {
	var project []gitstore.Edit
	var tests, others []events.FileChange
	for _, edit := range edits {
		if edit.ignored {
			continue
		}
		project = append(project, edit.Edit)
		file := events.FileChange{Path: edit.Path, Status: events.FileModified}
		if !edit.From.Exists() {
			file.Status = events.FileAdded
		} else if !edit.To.Exists() {
			file.Status = events.FileDeleted
		}
		if file.ExistingTest = edit.From.Exists() && looksLikeTest(edit.Path); file.ExistingTest {
			tests = append(tests, file)
		} else {
			others = append(others, file)
		}
	}
	patch, err := writePatch(store, project)
	files := slices.Concat(tests, others)
	return Change{events.Change{
		Tree: tree, Files: files[:min(len(files), events.MaxListed)], FileCount: len(files), Violations: gravest(violations),
	}, patch}, err
}

// gravest cuts violations down to what an event holds, so that a flood of stray files cannot hide a worse one.
func gravest(violations []events.Violation) []events.Violation {
	order := []events.Rule{events.RuleSecretLeak, events.RuleSecretLost, events.RuleRefLost, events.RuleProtected, events.RuleReadOnly, events.RuleOutOfScope}
	slices.SortStableFunc(violations, func(a, b events.Violation) int { return slices.Index(order, a.Rule) - slices.Index(order, b.Rule) })
	return violations[:min(len(violations), events.MaxListed)]
}

func looksLikeTest(file string) bool {
	dir, name := path.Split(file)
	for folder := range strings.SplitSeq(strings.ToLower(dir), "/") {
		if slices.Contains([]string{"test", "tests", "__tests__", "spec", "specs", "testdata", "__snapshots__", "e2e"}, folder) {
			return true
		}
	}
	stem := strings.TrimSuffix(name, path.Ext(name))
	return stem == "test" || stem == "tests" || stem == "conftest" || strings.HasPrefix(stem, "test_") ||
		slices.ContainsFunc([]string{"_test", "-test", ".test", "_spec", ".spec", "Test", "Tests"},
			func(suffix string) bool { return strings.HasSuffix(stem, suffix) })
}

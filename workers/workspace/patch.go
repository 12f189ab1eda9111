package workspace

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"loopx/workers/privacy"
	"loopx/workers/workspace/gitstore"
)

// writePatch writes edits as git would, up to maxPatch bytes.
func writePatch(store gitstore.Store, edits []gitstore.Edit) ([]byte, error) {
	var patch []byte
	for i, edit := range edits {
		parts := []gitstore.Edit{edit}
		retyped := (edit.From.Mode == gitstore.Symlink) != (edit.To.Mode == gitstore.Symlink)
		if edit.From.Exists() && edit.To.Exists() && retyped {
			parts = []gitstore.Edit{{Path: edit.Path, From: edit.From}, {Path: edit.Path, To: edit.To}}
		}
		for _, part := range parts {
			text, err := filePatch(store, part)
			if err != nil {
				return nil, err
			}
			if len(patch)+len(text) > maxPatch {
				const cut = "The patch is cut at %d MiB: %d more files are not shown.\n"
				return fmt.Appendf(patch, cut, maxPatch>>20, len(edits)-i), nil
			}
			patch = append(patch, text...)
		}
	}
	return patch, nil
}

func filePatch(store gitstore.Store, edit gitstore.Edit) ([]byte, error) {
	oldName, newName := quote("a/"+edit.Path), quote("b/"+edit.Path)
	text := fmt.Appendf(nil, "diff --git %s %s\n", oldName, newName)
	switch {
	case edit.From.Mode == gitstore.Opaque || edit.To.Mode == gitstore.Opaque:
		return append(text, "Content not kept: the file is too large or cannot be read.\n"...), nil
	case !edit.From.Exists():
		text, oldName = fmt.Appendf(text, "new file mode %o\n", edit.To.Mode.Canonical()), "/dev/null"
	case !edit.To.Exists():
		text, newName = fmt.Appendf(text, "deleted file mode %o\n", edit.From.Mode.Canonical()), "/dev/null"
	case edit.From.Mode != edit.To.Mode:
		text = fmt.Appendf(text, "old mode %o\nnew mode %o\n", edit.From.Mode, edit.To.Mode)
	}
	if edit.From.ID == edit.To.ID {
		return text, nil
	}
	if privacy.SecretFile(edit.Path) {
		return append(text, "Content not shown: the file looks like a secret.\n"...), nil
	}
	before, after, whole, err := heads(store, edit, maxPatch/2)
	switch {
	case err != nil:
		return nil, err
	case binaryContent(before) || binaryContent(after):
		return fmt.Appendf(text, "Binary files %s and %s differ\n", oldName, newName), nil
	case !whole:
		return append(text, "Content not shown: the file is too large.\n"...), nil
	}
	_, hunks, _ := bytes.Cut(diff.Diff(label(oldName), before, label(newName), after), []byte("\n"))
	return append(text, hunks...), nil
}

// binaryContent is git's test.
func binaryContent(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), 8000)], 0) >= 0
}

// label ends a name that has spaces with a tab, as patch programs expect.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quote writes a name as git does with core.quotePath off.
func quote(name string) string {
	var quoted []byte
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c == 0x7f:
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	if len(quoted) == len(name) {
		return name
	}
	return `"` + string(quoted) + `"`
}

package workspace

import (
	"path"
	"slices"

	"loopx/workers/protect"
	"loopx/workers/workspace/gitstore"
)

// inTree returns the rules as they apply to edits of base. Protection extends to the npm scripts that
// protected ones call, and is lifted from a new file that the check cannot run without.
func (r Rules) inTree(store gitstore.Store, base gitstore.ID, edits []gitstore.Edit) (Rules, error) {
	var created []string
	scripts := false
	for _, edit := range edits {
		if !edit.From.Exists() && edit.To.Mode.IsRegular() && protect.MayCreate(edit.Path, r.Needed, nil) {
			created = append(created, edit.Path)
		}
		scripts = scripts || path.Base(edit.Path) == protect.Manifest
	}
	if !scripts && len(created) == 0 {
		return r, nil
	}
	var files []string
	manifests := map[string][]byte{}
	err := store.Walk(base, func(file string, node gitstore.Node) (enter bool, err error) {
		files = append(files, file)
		if path.Base(file) == protect.Manifest && node.Mode.IsRegular() {
			manifests[file], err = store.Read(gitstore.Blob, node.ID)
		}
		return true, err
	})
	if err != nil {
		return r, err
	}
	r.Protected = protect.Follow(r.Protected, manifests)
	r.Unprotected = slices.Clone(r.Unprotected)
	for _, file := range created {
		if protect.MayCreate(file, r.Needed, files) {
			r.Unprotected = append(r.Unprotected, protect.Escape(file))
		}
	}
	return r, nil
}
